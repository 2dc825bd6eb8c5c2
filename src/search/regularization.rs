//! Fits weight decay and dropout to the data. `docs/results.md` has the trainings that these rules come from.

use super::Run;
use crate::Result;
use crate::genome::Genome;
use crate::training::optimizer::USUAL_DECAY;

/// How many times over a long training's decay forgets its weights. With more, it cannot fit what it has seen.
const FORGETTINGS: f64 = 10.0;
/// The dropout of a long training with a parameter for each image.
const UNIT_DROPOUT: f64 = 0.055;
const MOST_DROPOUT: f64 = 0.2;
/// Dropout slows learning. It begins to pay after the first of these epochs, and in full after the second.
const DROPOUT_EPOCHS: [f64; 2] = [10.0, 40.0];

impl Run<'_> {
    /// The weight decay for a training of so many `epochs` of so many `examples`.
    pub(super) fn decay_for(&self, examples: usize, epochs: f64) -> f64 {
        let steps = epochs * examples.div_ceil(self.batch_size()) as f64;
        (FORGETTINGS / (self.settings.optimizer.learning_rate * steps)).min(USUAL_DECAY)
    }

    /// The dropout for a training of `genome` for so many `epochs` of so many `examples`.
    pub(super) fn dropout_for(&self, genome: &Genome, examples: usize, epochs: f64) -> Result<f64> {
        let parameters_an_image = genome.blueprint(self.task())?.parameters() as f64 / examples as f64;
        let [first, full] = DROPOUT_EPOCHS;
        let length = ((epochs - first) / (full - first)).clamp(0.0, 1.0);
        // Each transform does a part of the same job.
        let transforms = self.settings.training.augment.0.as_ref().map_or(0, |it| it.transforms().len());
        let rate =
            (UNIT_DROPOUT * parameters_an_image.sqrt()).min(MOST_DROPOUT) * length / (1 + transforms) as f64;
        Ok((100.0 * rate).round() / 100.0)
    }
}
