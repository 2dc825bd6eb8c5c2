//! The training images, batch by batch.

use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Recipe;
use crate::data::{Augmentation, Dataset, ImageShape};
use crate::kernels::{Pass, Targets};

pub(super) struct Batches<'a> {
    examples: Vec<(&'a [u8], u32)>,
    pub batch_size: usize,
    class_weights: Option<Vec<f32>>,
    smoothing: f32,
    augmentation: Augmentation,
    shape: ImageShape,
    /// The pixels of a batch, once augmented.
    augmented: Vec<u8>,
}

impl<'a> Batches<'a> {
    pub fn new(data: &'a Dataset, recipe: &Recipe) -> Self {
        let splits = [Some(&data.train), recipe.includes_validation.then_some(&data.validation)];
        let examples: Vec<_> =
            splits.into_iter().flatten().flat_map(|split| split.up_to(recipe.most_examples)).collect();
        Self {
            batch_size: recipe.batch_size.min(examples.len()),
            examples,
            class_weights: data.class_weights(),
            smoothing: recipe.label_smoothing as f32,
            augmentation: recipe.augmentation.clone(),
            shape: data.shape(),
            augmented: Vec::new(),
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
    pub fn with<R>(&mut self, batch: usize, momentum: f32, seed: u32, body: impl FnOnce(Pass) -> R) -> R {
        let examples = self.examples[batch * self.batch_size..].iter().take(self.batch_size);
        let (mut images, labels): (Vec<_>, Vec<_>) = examples.copied().unzip();
        if !self.augmentation.is_none() {
            let (values, mut rng) = (self.shape.values(), Xoshiro256PlusPlus::seed_from_u64(seed.into()));
            self.augmented.resize(images.len() * values, 0);
            for (image, changed) in images.iter_mut().zip(self.augmented.chunks_exact_mut(values)) {
                self.augmentation.apply(self.shape, image, changed, &mut rng);
                *image = changed;
            }
        }
        let targets = Targets {
            labels: &labels,
            class_weights: self.class_weights.as_deref(),
            smoothing: self.smoothing,
        };
        body(Pass { images: &images, targets, momentum, seed })
    }
}
