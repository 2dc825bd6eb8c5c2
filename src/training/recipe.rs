//! How to train.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Length;
use super::optimizer::OptimizerSettings;
use crate::data::Augmentation;
use crate::genome::Genome;
use crate::network::InitSettings;
use crate::stored;

/// All that decides a training, besides the genome and the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub length: Length,
    /// How long it may take. The schedule runs its whole course all the same.
    pub time: Option<Duration>,
    /// Use about so many of the training images, if there are more.
    pub most_examples: usize,
    /// The same for the validation images.
    pub most_validation: usize,
    pub augmentation: Augmentation,
    pub batch_size: usize,
    pub label_smoothing: f64,
    pub optimizer: OptimizerSettings,
    pub init: InitSettings,
    /// Decides the first weights, the order of the images, their augmentation and dropout.
    pub seed: u64,
    /// Train on the validation images too, which leaves nothing to validate on.
    pub includes_validation: bool,
    /// Otherwise only after the last.
    pub validates_each_epoch: bool,
}

impl Recipe {
    /// The images that it goes through, given so many `examples`.
    pub(crate) fn images(&self, examples: usize) -> f64 {
        let a_step =
            if self.optimizer.name.steps_by_epoch() { examples } else { self.batch_size.min(examples) };
        self.length.steps(examples.div_ceil(a_step)) as f64 * a_step as f64
    }

    /// Tells this training of `genome` from any other on the same data.
    pub(crate) fn key(&self, genome: &Genome) -> String {
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(stored::to_json(&(genome, self)).as_bytes()))
    }
}
