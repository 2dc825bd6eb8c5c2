//! Finds out which transforms help, by short trainings with each and with none.
//!
//! A transform pays only once a network has begun to learn its images by heart. So a trial keeps to many epochs,
//! and saves its work on the number of images.

use super::model::Job;
use super::order::{Order, Purpose};
use super::{Event, OpenRun, Trial};
use crate::Result;
use crate::data::{Augmentation, Transform};
use crate::training::{Length, Recipe, SCORING_WORK};

/// The work of all trials, as a share of what the budget has for the training which they prepare.
pub(super) const TRIALS_SHARE: f64 = 0.25;
/// A shorter training is too busy with the images as they are.
const FEWEST_EPOCHS: f64 = 20.0;
/// More than this are not worth giving up images for.
const TRIAL_EPOCHS: f64 = 15.0;
/// Trials keep at least this share of the images. With much fewer, even a transform that changes the class helps.
const LEAST_SHARE: f64 = 0.3;

impl OpenRun<'_> {
    /// The transforms that help a training of so many `epochs`, as far as trials of so much work show.
    pub(super) fn choose_augmentation(
        &mut self,
        job: Job,
        [epochs, trials_work]: [f64; 2],
    ) -> Result<Augmentation> {
        let run = &self.run;
        let options: Vec<Augmentation> = [None]
            .into_iter()
            .chain(Transform::ALL.iter().copied().map(Some))
            .map(Augmentation::from_iter)
            .collect();
        let (train, work) = (run.data.train.len(), run.work(job.stand_in)?);
        let images = trials_work / work / options.len() as f64;
        let most_validation = run.data.validation.len().min(images as usize / 2);
        let images = images - SCORING_WORK * most_validation as f64;
        // A narrower network learns fewer images by heart.
        let alike = (work / run.work(job.genome)?).sqrt().max(LEAST_SHARE);
        let share = alike.min(images / epochs.min(TRIAL_EPOCHS) / train as f64);
        let most_examples = (share * train as f64).ceil() as usize;
        if epochs < FEWEST_EPOCHS || share < LEAST_SHARE {
            return Ok(Augmentation::default());
        }
        (self.host.report)(Event::Trials(options.len()));
        let recipe = |augmentation: &Augmentation| Recipe {
            augmentation: augmentation.clone(),
            most_examples,
            most_validation,
            ..run.settings.short_recipe(Length::Epochs(epochs.min(images / most_examples as f64)))
        };
        let order =
            |it| Order { genome: job.stand_in.clone(), recipe: recipe(it), purpose: Purpose::Comparison };
        let orders = options.iter().map(|option| (None, order(option))).collect();
        let trials = self.try_out(orders)?;
        let helpful =
            Transform::ALL.iter().zip(&trials[1..]).filter(|(_, trial)| is_better(trial, &trials[0]));
        Ok(helpful.map(|(transform, _)| *transform).collect())
    }
}

/// Whether its soft errors are below the `other`'s, image by image, by more than the standard error of the difference.
fn is_better(trial: &Trial, other: &Trial) -> bool {
    let pairs = other.soft_errors.iter().zip(&trial.soft_errors);
    let gains: Vec<_> = pairs.map(|(other, own)| f64::from(other - own)).collect();
    let count = gains.len().max(1) as f64;
    let mean = gains.iter().sum::<f64>() / count;
    mean > gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>().sqrt() / count
}
