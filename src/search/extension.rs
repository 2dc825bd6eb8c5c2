//! Takes up a stored run: checks that it is still the same run, and makes room for a longer search.

use std::fs;
use std::time::{Duration, Instant};

use super::Record;
use super::state::{Closing, State, Subject};
use crate::config::{Layer, Settings, TimeLimit};
use crate::{Auto, Error, Result, stored};

/// How much further a search is to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    /// So many in all.
    Generations(usize),
    /// So much more, for further generations and a new model.
    Time(Duration),
}

impl Record {
    /// The run's settings under `changes`, which may only say where it computes and where its data is.
    pub(crate) fn settings(&self, changes: &Layer) -> Result<Settings> {
        let (own, config) = (self.folder.settings()?, self.folder.config());
        let (now, foundation) = (own.foundation(), self.read(|state| state.foundation.clone()));
        if let Some((key, value)) = foundation.iter().find(|(key, value)| now.get(*key) != Some(value)) {
            let problem =
                format!("{key} has changed, and the scores so far depend on it; set it back to {value}");
            return Err(Error::file(&config, problem));
        }
        let settings = Settings::from_layers([Layer::read(&config)?, changes.clone()])?;
        match own.first_difference(&settings) {
            Some(key) => Err(Error::Setting(format!(
                "{key} cannot change when a run resumes; only data.dataset, [compute] and [slurm] can"
            ))),
            None => Ok(settings),
        }
    }

    /// Refuses an `extension` that cannot be made.
    pub(crate) fn check_extension(&self, extension: Extension) -> Result<()> {
        let State { subject, generations, generation_seconds, .. } = self.read(State::clone);
        Err(Error::Setting(match (subject, extension) {
            (Subject::Training(_), _) => {
                "this run is no search; for a longer training use `evocnn train RUN`".to_owned()
            }
            (_, Extension::Generations(count)) if count < generations => {
                format!("--generations counts all generations, and this run has {generations} already")
            }
            (_, Extension::Time(time)) if time.as_secs_f64() < 2.0 * generation_seconds => format!(
                "another generation and a new model need a --time of at least {:.0}s",
                (2.0 * generation_seconds).ceil()
            ),
            _ => return Ok(()),
        }))
    }

    /// Whether the run has already been told to go so far.
    pub(crate) fn covers(&self, extension: Extension) -> bool {
        self.read(|state| state.closing.has_begun && extension == Extension::Generations(state.generations))
    }

    /// Takes back what was decided after the last generation, and returns the settings to go on with.
    pub(crate) fn extend(
        &self,
        extension: Extension,
        settings: &Settings,
        started: Instant,
    ) -> Result<Settings> {
        let (folder, State { mut budget, seconds, closing, .. }) = (&self.folder, self.read(State::clone));
        let mut settings = settings.reopened()?;
        let before = settings.budget.time.0.unwrap_or(Duration::from_secs(seconds as u64));
        let (generations, time) = match extension {
            Extension::Generations(count) => (Some(count), None),
            Extension::Time(time) => (None, Some(time)),
        };
        settings.evolution.generations = Auto(generations);
        settings.budget.time = TimeLimit(time.map(|time| before + time));
        let settings = Settings::from_layers([settings.to_layer()])?;
        let unspent = budget.deadline.filter(|_| closing.end.is_none());
        budget.renew(time.map(|time| unspent.unwrap_or(started) + time));
        // The new model may turn out worse.
        if folder.model().exists() {
            stored::replace(&folder.previous_model(), |partial| fs::copy(folder.model(), partial).map(drop))?;
        }
        if closing.has_begun {
            self.cancel_jobs();
        }
        let _ = fs::remove_file(folder.report());
        self.update(&budget, |state| {
            state.generations += usize::from(closing.has_begun);
            (state.closing, state.pending_config) = (Closing::default(), Some(settings.to_toml()));
        })?;
        self.settle_config().map(|()| settings)
    }
}
