//! Takes a network through its training images batch by batch.

use burn::module::Module;
use burn::tensor::Gradients;
use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Recipe;
use super::optimizer::{Objective, Point};
use crate::data::{Augmentation, Dataset, ImageShape};
use crate::kernels::{Loss, Pass, Targets};
use crate::network::{Engine, Learner, Network};

pub(super) struct Batches<'a> {
    pub network: Network,
    engine: Engine,
    learner: Option<Learner>,
    examples: Vec<(&'a [u8], u32)>,
    batch_size: usize,
    class_weights: Option<Vec<f32>>,
    smoothing: f32,
    augmentation: Augmentation,
    shape: ImageShape,
    /// The pixels of a batch, once augmented.
    augmented: Vec<u8>,
}

impl<'a> Batches<'a> {
    pub fn new(network: Network, engine: Engine, data: &'a Dataset, recipe: &Recipe) -> Self {
        let splits = [Some(&data.train), recipe.includes_validation.then_some(&data.validation)];
        let examples: Vec<_> =
            splits.into_iter().flatten().flat_map(|split| split.up_to(recipe.most_examples)).collect();
        Self {
            network,
            engine,
            learner: None,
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

    /// Frees the memory of training until the next batch.
    pub fn release(&mut self) {
        self.learner = None;
    }

    /// The loss of one batch, and the gradients of its mean.
    pub fn differentiate(&mut self, batch: usize, momentum: f32, seed: u32) -> (Loss, Gradients) {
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
        let learner = self.learner.get_or_insert_with(|| self.network.learner(self.engine, self.batch_size));
        let (mean, loss) = self.network.loss(learner, Pass { images: &images, targets, momentum, seed });
        (loss, mean.backward())
    }
}

/// The loss over all training images as a fixed function of the weights: the batches, by which BatchNorm
/// normalises, the augmented images and the dropout masks stay the same from call to call.
pub(super) struct WholeLoss<'b, 'a> {
    pub batches: &'b mut Batches<'a>,
    weight_decay: f32,
    /// The weights of the last call, at which the network now is, and their loss.
    last: Option<(Vec<f32>, Loss)>,
}

impl<'b, 'a> WholeLoss<'b, 'a> {
    pub fn new(batches: &'b mut Batches<'a>, weight_decay: f64) -> Self {
        Self { batches, weight_decay: weight_decay as f32, last: None }
    }

    /// Leaves the network at `weights`, with statistics that belong to them.
    pub fn settle(&mut self, weights: &[f32]) -> Loss {
        match &self.last {
            Some((last, loss)) if last == weights => *loss,
            _ => self.pass(weights).0,
        }
    }

    /// The loss, and the gradient of its mean.
    fn pass(&mut self, weights: &[f32]) -> (Loss, Vec<f32>) {
        self.batches.network.weights.assign(weights);
        let (mut total, mut sum) = (Loss::default(), vec![0.0; self.batches.network.weights.num_params()]);
        for batch in 0..self.batches.count() {
            let (loss, gradients) =
                self.batches.differentiate(batch, 1.0 / (batch + 1) as f32, (batch as u32) << 8);
            let gradient = self.batches.network.weights.flatten_gradients(&gradients);
            sum.iter_mut().zip(gradient).for_each(|(sum, gradient)| *sum += gradient * loss.images as f32);
            total += loss;
        }
        sum.iter_mut().for_each(|sum| *sum /= total.images as f32);
        self.last = Some((weights.to_vec(), total));
        (total, sum)
    }
}

impl Objective for WholeLoss<'_, '_> {
    fn evaluate(&mut self, weights: Vec<f32>) -> Point {
        let (total, mut gradient) = self.pass(&weights);
        let mut loss = total.sum / total.images as f64;
        let mut start = 0;
        for tensor in self.batches.network.weights.storage() {
            let range = start..start + tensor.storage::<f32>().len();
            start = range.end;
            if super::optimizer::decays(tensor.layout().shape().num_dims()) {
                for (weight, gradient) in weights[range.clone()].iter().zip(&mut gradient[range]) {
                    loss += f64::from(self.weight_decay * weight * weight) / 2.0;
                    *gradient += self.weight_decay * weight;
                }
            }
        }
        Point { weights, loss, gradient }
    }
}
