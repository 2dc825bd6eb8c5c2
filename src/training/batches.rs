//! The training images, batch by batch.

use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Recipe;
use crate::data::{Augmentation, Batch, Dataset, Examples};
use crate::kernels::Targets;
use crate::network::Lesson;

pub(super) struct Batches<'a> {
    pools: [&'a Examples; 2],
    examples: Vec<u32>,
    pub batch_size: usize,
    class_weights: Option<Vec<f32>>,
    smoothing: f32,
    augmentation: Augmentation,
}

impl<'a> Batches<'a> {
    pub fn new(data: &'a Dataset, recipe: &Recipe) -> Self {
        let more =
            data.validation.indices_up_to(if recipe.includes_validation { recipe.most_examples } else { 0 });
        let indices =
            data.train.indices_up_to(recipe.most_examples).chain(more.map(|index| data.train.len() + index));
        let examples: Vec<_> = indices.map(|index| index as u32).collect();
        Self {
            pools: [&data.train, &data.validation],
            batch_size: recipe.batch_size.min(examples.len()),
            examples,
            class_weights: data.class_weights(),
            smoothing: recipe.label_smoothing as f32,
            augmentation: recipe.augmentation.clone(),
        }
    }

    pub fn examples(&self) -> usize {
        self.examples.len()
    }

    /// The batches of an epoch. A last batch of one image has no statistics to normalise by, and is left out.
    pub fn count(&self) -> usize {
        self.examples.len().div_ceil(self.batch_size)
            - usize::from(self.examples.len() % self.batch_size == 1)
    }

    pub fn shuffle(&mut self, rng: &mut impl Rng) {
        self.examples.shuffle(rng);
    }

    /// Lends one batch to `body`.
    pub fn with<R>(&self, batch: usize, momentum: f32, seed: u32, body: impl FnOnce(Lesson) -> R) -> R {
        let picks = self.examples.chunks(self.batch_size).nth(batch).expect("a batch of the epoch");
        let (shape, mut rng) = (self.pools[0].shape(), Xoshiro256PlusPlus::seed_from_u64(seed.into()));
        let changed = if self.augmentation.is_none() { 0 } else { picks.len() };
        let changes: Vec<_> = (0..changed).map(|_| self.augmentation.draw(shape, &mut rng)).collect();
        let batch = Batch { pools: self.pools, picks, changes: &changes };
        let targets = Targets {
            labels: &batch.labels(),
            class_weights: self.class_weights.as_deref(),
            smoothing: self.smoothing,
        };
        body(Lesson { batch, targets, momentum, seed })
    }
}
