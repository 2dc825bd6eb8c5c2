//! Trains one genome at length, and keeps the model.

use super::augment::TRIALS_SHARE;
use super::budget::most_epochs;
use super::executor::run_alone;
use super::order::{Order, Purpose};
use super::state::End;
use super::{Event, GenomeFile, OpenRun, SearchSummary};
use crate::config::TimeLimit;
use crate::genome::Genome;
use crate::network::{Model, ModelInfo};
use crate::stored::Version;
use crate::training::{Checkpoint, Length, Progress, Recipe, SCORING_WORK, Trained, train};
use crate::{Error, Result};

/// Trials take no longer than the training that they prepare, but for this much: a few seconds.
const FREE_WORK: f64 = 5e11;
/// Under a time limit, the most of it that one validation may take.
const VALIDATION_SHARE: f64 = 0.25;

/// What to train at length.
#[derive(Clone, Copy)]
pub(super) struct Job<'g> {
    pub genome: &'g Genome,
    /// The same or a narrower network, to try augmentation on.
    pub stand_in: &'g Genome,
    pub includes_validation: bool,
}

impl OpenRun<'_> {
    /// Trains `genome` with the validation images held out.
    pub(super) fn train_given(&mut self, genome: &Genome) -> Result<()> {
        let job = Job { genome, stand_in: genome, includes_validation: false };
        self.train_at_length(job, &GenomeFile::new(genome, self.run.data, None)?, None)
    }

    /// Ends the run with a model of `best`.
    pub(super) fn train_at_length(
        &mut self,
        job: Job,
        best: &GenomeFile,
        search: Option<SearchSummary>,
    ) -> Result<()> {
        let (folder, data) = (self.record.folder.clone(), self.run.data);
        folder.offer_best(best)?;
        // Before the training, since recording large data takes time that the clock must count.
        let info = ModelInfo {
            version: Version::CURRENT,
            genome: job.genome.clone(),
            input: data.shape(),
            classes: data.classes.clone(),
            normalization: data.normalization.clone(),
            data: data.record(),
            trained_on_validation: job.includes_validation,
        };
        let mut recipe = match self.record.read(|state| state.closing.recipe.clone()) {
            Some(recipe) => recipe,
            None => self.decide_recipe(job)?,
        };
        // Dropout has no weights, so the model is one of the genome as it was.
        let genome = job.genome.with_dropout(self.run.settings.training.dropout.0.unwrap_or(0.0));
        let Trained { network, examples, paced, history, diverged, .. } = self.train(&genome, &recipe)?;
        if diverged {
            folder.write_history(&history)?;
            return Err(Error::Training(format!(
                "training diverged in epoch {}: its loss is not finite; lower optimizer.learning_rate, which is {}, \
                 or the size of the first weights",
                history.len() + 1,
                recipe.optimizer.learning_rate
            )));
        }
        Model { info, network }.save(&folder.model())?;
        // An export of the model before must not pass for one of this.
        let _ = std::fs::rename(
            folder.model().with_extension("onnx"),
            folder.previous_model().with_extension("onnx"),
        );
        best.write(&folder.best())?;
        folder.write_history(&history)?;
        if let Some(paced) = paced {
            (recipe.length, recipe.time) = (paced.clone(), None);
            self.run
                .settings
                .decide(|it| (it.training.epochs, it.budget.time) = (paced.into(), TimeLimit(None)));
            folder.write_config(&self.run.settings)?;
        }
        self.update(|state| {
            (state.closing.recipe, state.closing.end) = (Some(recipe), Some(End { search, examples }))
        })?;
        folder.remove_scaffolding();
        Ok(())
    }

    fn train(&mut self, genome: &Genome, recipe: &Recipe) -> Result<Trained> {
        let (path, data) = (self.record.folder.checkpoint(), self.run.data);
        let checkpoint = Checkpoint { path: &path, includes_end: false };
        let Some(engine) = self.run.engine else {
            let order = Order { genome: genome.clone(), recipe: recipe.clone(), purpose: Purpose::Model };
            self.fulfil(&[order], &|_, _| Ok(()))?;
            let trained = Trained::read(genome, data, recipe, checkpoint)?;
            return trained
                .ok_or_else(|| Error::file(&path, "lacks the end of the training that its task reported"));
        };
        let report = |progress| {
            if let Progress::Epoch(..) = progress {
                // A disk that is full will say so at the next checkpoint.
                let _ = self.record.tick(&self.run.budget);
            }
            (self.host.report)(Event::Training(progress));
        };
        run_alone(engine, || {
            train(genome, data, recipe, engine, Some(checkpoint), &mut |progress| report(progress))
        })
    }

    fn decide_recipe(&mut self, job: Job) -> Result<Recipe> {
        let (length, run) = (self.decide_training(job)?, &self.run);
        let (includes_validation, time) = (job.includes_validation, run.budget.time_left());
        let mut recipe = Recipe { includes_validation, time, ..run.settings.recipe(length) };
        // An optimiser that steers by validation would not repeat its course on other images.
        if time.is_some() && !recipe.optimizer.name.needs_validation() {
            let images = run.budget.at_speed(run.budget.speed).work / run.work(job.genome)?;
            recipe.most_validation = (VALIDATION_SHARE * images / SCORING_WORK).ceil() as usize;
        }
        self.record.folder.write_config(&run.settings)?;
        self.update(|state| state.closing.recipe = Some(recipe.clone())).map(|()| recipe)
    }

    /// Decides the augmentation, the regularisation and the length, which under a time limit is only the most.
    fn decide_training(&mut self, job: Job) -> Result<Length> {
        let (run, budget) = (&self.run, self.run.budget);
        let (examples, is_timed) = (run.examples(job.includes_validation), budget.deadline.is_some());
        let spare =
            budget.at_speed(budget.speed).work_alone(if is_timed { 1.0 } else { budget.winner_share() });
        let an_epoch = examples as f64 * run.work(job.genome)?;
        let is_choosing = run.settings.training.augment.0.is_none();
        let affordable = spare / an_epoch / if is_choosing { 1.0 + TRIALS_SHARE } else { 1.0 };
        let counted = affordable.round().clamp(1.0, most_epochs(examples));

        let asked = run.settings.training.epochs.0.clone();
        let length = asked.unwrap_or(Length::Epochs(if is_timed { 1e6 } else { counted }));
        let epochs = run.settings.recipe(length.clone()).images(examples) / examples as f64;
        let epochs = if is_timed { epochs.min(counted) } else { epochs };
        if is_choosing {
            let mut size = [epochs, (TRIALS_SHARE * spare).min(epochs * an_epoch + FREE_WORK)];
            self.update(|state| size = *state.closing.trials.get_or_insert(size))?;
            let chosen = self.choose_augmentation(job, size)?;
            (self.host.report)(Event::Augmentation(&chosen));
            self.run.settings.decide(|it| it.training.augment = chosen.into());
        }
        self.decide_regularization(job, examples, epochs)?;
        if !is_timed {
            self.run.settings.decide(|it| it.training.epochs = length.clone().into());
        }
        Ok(length)
    }

    fn decide_regularization(&mut self, job: Job, examples: usize, epochs: f64) -> Result<()> {
        if self.run.settings.long_decay().is_none() {
            let decay = self.run.decay_for(examples, epochs);
            self.run.settings.decide(|it| it.training.weight_decay = decay.into());
        }
        if self.run.settings.training.dropout.0.is_none() {
            let rate = self.run.dropout_for(job.genome, examples, epochs)?;
            self.run.settings.decide(|it| it.training.dropout = rate.into());
            if rate > 0.0 {
                (self.host.report)(Event::Dropout(rate));
            }
        }
        Ok(())
    }
}
