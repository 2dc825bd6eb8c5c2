//! Trains one genome at length, and keeps the model.

use std::time::Instant;

use super::augment::TRIALS_SHARE;
use super::budget::most_epochs;
use super::executor::run_alone;
use super::{Event, Run, RunFolder};
use crate::config::TimeLimit;
use crate::genome::Genome;
use crate::network::{Model, ModelInfo};
use crate::stored::Version;
use crate::training::{Epoch, Length, Recipe, SCORING_WORK, train};
use crate::{Error, Result};

/// Trials take no longer than the training that they prepare, but for this much: a few seconds.
const FREE_WORK: f64 = 5e11;
/// With fewer steps the clock cannot end a training on time.
const FEWEST_TIMED_STEPS: f64 = 10.0;
/// Under a time limit, the most of it that one validation may take.
const VALIDATION_SHARE: f64 = 0.25;

/// How a model was trained.
#[derive(Clone, Debug)]
pub struct Summary {
    pub examples: usize,
    /// Never empty.
    pub history: Vec<Epoch>,
}

/// What to train at length.
#[derive(Clone, Copy)]
pub(super) struct Job<'g> {
    pub genome: &'g Genome,
    /// The same or a narrower network, to try augmentation on.
    pub stand_in: &'g Genome,
    pub includes_validation: bool,
}

impl Run<'_> {
    /// Trains `genome` with the validation images held out. Writes the model and its epochs into `folder`.
    pub fn train(
        &mut self,
        genome: &Genome,
        folder: &RunFolder,
        report: &(dyn Fn(Event) + Sync),
    ) -> Result<Summary> {
        if self.budget.deadline.is_some() {
            self.measure_speed(genome)?;
            self.check_steps_fit(FEWEST_TIMED_STEPS, self.work(genome)?)?;
        }
        self.train_at_length(Job { genome, stand_in: genome, includes_validation: false }, folder, report)
    }

    pub(super) fn train_at_length(
        &mut self,
        job @ Job { genome, includes_validation, .. }: Job,
        folder: &RunFolder,
        report: &(dyn Fn(Event) + Sync),
    ) -> Result<Summary> {
        let (length, data) = (self.decide_training(job, folder, report)?, self.data);
        // Before the training, since recording large data takes time that the clock must count.
        let info = ModelInfo {
            version: Version::CURRENT,
            genome: genome.clone(),
            input: data.shape(),
            classes: data.classes.clone(),
            normalization: data.normalization.clone(),
            data: data.record(),
            trained_on_validation: includes_validation,
        };
        let deadline = self.budget.time_left().map(|time| Instant::now() + time);
        let mut recipe = Recipe { includes_validation, deadline, ..self.settings.recipe(length) };
        // An optimiser that steers by validation would not repeat its course on other images.
        if deadline.is_some() && !recipe.optimizer.name.needs_validation() {
            let images = self.budget.at_speed(self.budget.speed).work / self.work(genome)?;
            recipe.most_validation = (VALIDATION_SHARE * images / SCORING_WORK).ceil() as usize;
        }
        let trained =
            run_alone(|| train(genome, data, &recipe, self.engine, &mut |it| report(Event::Training(it))))?;
        folder.write_history(&trained.history)?;
        if trained.diverged {
            return Err(Error::Training(format!(
                "training diverged in epoch {}: its loss is not finite; lower optimizer.learning_rate, which is {}, \
                 or the size of the first weights",
                trained.history.len() + 1,
                recipe.optimizer.learning_rate
            )));
        }
        if let Some(paced) = trained.paced {
            self.settings.decide(|it| (it.training.epochs, it.budget.time) = (paced.into(), TimeLimit(None)));
            folder.write_config(&self.settings)?;
        }
        Model { info, network: trained.network }.save(&folder.model())?;
        Ok(Summary { examples: trained.examples, history: trained.history })
    }

    /// Decides the augmentation and the length, which under a time limit is only the most.
    fn decide_training(
        &mut self,
        job @ Job { genome, includes_validation, .. }: Job,
        folder: &RunFolder,
        report: &(dyn Fn(Event) + Sync),
    ) -> Result<Length> {
        let examples = self.examples(includes_validation);
        let is_timed = self.budget.deadline.is_some();
        let share = if is_timed { 1.0 } else { self.budget.winner_share() };
        let (spare, an_epoch) =
            (self.budget.at_speed(self.budget.speed).work_alone(share), examples as f64 * self.work(genome)?);
        let is_choosing = self.settings.training.augment.0.is_none();
        let affordable = spare / an_epoch / if is_choosing { 1.0 + TRIALS_SHARE } else { 1.0 };
        let counted = affordable.round().clamp(1.0, most_epochs(examples));

        let asked = self.settings.training.epochs.0.clone();
        let length = asked.unwrap_or(Length::Epochs(if is_timed { 1e6 } else { counted }));
        if is_choosing {
            let epochs = self.images(&length, examples) / examples as f64;
            let epochs = if is_timed { epochs.min(counted) } else { epochs };
            let work = (TRIALS_SHARE * spare).min(epochs * an_epoch + FREE_WORK);
            let chosen = self.choose_augmentation(job, epochs, work, folder, report)?;
            report(Event::Augmentation(&chosen));
            self.settings.decide(|it| it.training.augment = chosen.into());
        }
        if !is_timed {
            self.settings.decide(|it| it.training.epochs = length.clone().into());
        }
        folder.write_config(&self.settings)?;
        Ok(length)
    }
}
