//! Finds out which transforms help, by short trainings with each and with none.
//!
//! A transform pays only once a network has begun to learn its images by heart. So a trial keeps to many epochs,
//! and saves its work on the number of images.

use super::model::Job;
use super::{Event, Run, RunFolder, Trial};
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

impl Run<'_> {
    /// The transforms that help a training of so many `epochs`, as far as trials of so much work show.
    pub(super) fn choose_augmentation(
        &self,
        job: Job,
        epochs: f64,
        trials_work: f64,
        folder: &RunFolder,
        report: &(dyn Fn(Event) + Sync),
    ) -> Result<Augmentation> {
        let options: Vec<Augmentation> = [None]
            .into_iter()
            .chain(Transform::ALL.iter().copied().map(Some))
            .map(Augmentation::from_iter)
            .collect();
        let (train, work) = (self.data.train.len(), self.work(job.stand_in)?);
        let images = trials_work / work / options.len() as f64;
        let most_validation = self.data.validation.len().min(images as usize / 2);
        let images = images - SCORING_WORK * most_validation as f64;
        // A narrower network learns fewer images by heart.
        let alike = (work / self.work(job.genome)?).sqrt().max(LEAST_SHARE);
        let share = alike.min(images / epochs.min(TRIAL_EPOCHS) / train as f64);
        let most_examples = (share * train as f64).ceil() as usize;
        if epochs < FEWEST_EPOCHS || share < LEAST_SHARE {
            return Ok(Augmentation::default());
        }
        report(Event::Trials(options.len()));
        let recipe = |augmentation: &Augmentation| Recipe {
            augmentation: augmentation.clone(),
            most_examples,
            most_validation,
            ..self.settings.short_recipe(Length::Epochs(epochs.min(images / most_examples as f64)))
        };
        let recipes: Vec<_> = options.iter().map(recipe).collect();
        let jobs: Vec<_> = recipes.iter().map(|recipe| (job.stand_in, recipe)).collect();
        let scores = self.score_all(&jobs, &|| ())?;
        folder.append_trials(
            jobs.iter().zip(&scores).map(|(job, score)| Trial::new(None, job.0, job.1, score)),
        )?;

        let soft_errors =
            |index: usize| Some(scores[index].validation.as_ref()?.soft_errors(self.is_balanced()));
        let helps = |index: usize| {
            soft_errors(0).zip(soft_errors(index + 1)).is_some_and(|(plain, with)| is_lower(&with, &plain))
        };
        Ok(Transform::ALL.iter().enumerate().filter(|(index, _)| helps(*index)).map(|(_, it)| *it).collect())
    }
}

/// Whether `errors` are below `others`, image by image, by more than the standard error of their difference.
fn is_lower(errors: &[f64], others: &[f64]) -> bool {
    let (count, gains) =
        (errors.len() as f64, || others.iter().zip(errors).map(|(other, error)| other - error));
    let mean = gains().sum::<f64>() / count;
    mean > gains().map(|gain| (gain - mean).powi(2)).sum::<f64>().sqrt() / count
}
