//! The loss over all training images as a fixed function of the weights: the batches, by which BatchNorm
//! normalises, the augmented images and the dropout masks stay the same from call to call.

use burn::module::Module;

use super::batches::Batches;
use super::optimizer::{Objective, Point};
use crate::kernels::Loss;
use crate::network::{Engine, Learner, Network, decays};

pub(super) struct WholeLoss<'b, 'a> {
    network: &'b mut Network,
    learner: Learner,
    batches: &'b mut Batches<'a>,
    weight_decay: f32,
    /// The weights of the last call, at which the network now is, and their loss.
    last: Option<(Vec<f32>, Loss)>,
}

impl<'b, 'a> WholeLoss<'b, 'a> {
    pub fn new(
        network: &'b mut Network,
        engine: Engine,
        batches: &'b mut Batches<'a>,
        weight_decay: f64,
    ) -> Self {
        Self {
            learner: network.learner(engine, batches.batch_size),
            network,
            batches,
            weight_decay: weight_decay as f32,
            last: None,
        }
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
        self.network.weights.assign(weights);
        let (mut total, mut sum) = (Loss::default(), vec![0.0; self.network.weights.num_params()]);
        for batch in 0..self.batches.count() {
            let (momentum, seed) = (1.0 / (batch + 1) as f32, (batch as u32) << 8);
            let (mean, loss) =
                self.batches.with(batch, momentum, seed, |pass| self.network.loss(&mut self.learner, pass));
            let gradient = self.network.weights.flatten_gradients(&mean.backward());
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
        for tensor in self.network.weights.storage() {
            let range = start..start + tensor.storage::<f32>().len();
            start = range.end;
            if decays(tensor.layout().shape().num_dims()) {
                for (weight, gradient) in weights[range.clone()].iter().zip(&mut gradient[range]) {
                    loss += f64::from(self.weight_decay * weight * weight) / 2.0;
                    *gradient += self.weight_decay * weight;
                }
            }
        }
        Point { weights, loss, gradient }
    }
}
