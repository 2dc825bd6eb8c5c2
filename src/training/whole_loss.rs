//! The loss over all training images as a fixed function of the weights: the batches, by which BatchNorm
//! normalises, the augmented images and the dropout masks stay the same from call to call.

use burn::module::Module;

use super::batches::Batches;
use super::optimizer::{Objective, Point};
use crate::kernels::{Loss, Rule, Update};
use crate::network::{Engine, Learner, Network, decays};
use crate::{Error, Result};

pub(super) struct WholeLoss<'b, 'a> {
    network: &'b mut Network,
    engine: Engine,
    learner: Option<Learner>,
    batches: &'b Batches<'a>,
    weight_decay: f32,
    /// The weights of the last call, at which the network now is, and their loss.
    last: Option<(Vec<f32>, Loss)>,
    /// Of a device. From then on the loss is not a number, which ends any descent.
    failure: Option<Error>,
}

impl<'b, 'a> WholeLoss<'b, 'a> {
    pub fn new(
        network: &'b mut Network,
        engine: Engine,
        batches: &'b Batches<'a>,
        weight_decay: f64,
    ) -> Self {
        Self {
            engine,
            learner: if let Engine::Kernels(cpu) = engine {
                Some(network.learner(cpu, batches.batch_size))
            } else {
                None
            },
            failure: None,
            network,
            batches,
            weight_decay: weight_decay as f32,
            last: None,
        }
    }

    /// Leaves the network at `weights`, with statistics that belong to them.
    pub fn settle(mut self, weights: &[f32]) -> Result<Loss> {
        let loss = match &self.last {
            Some((last, loss)) if last == weights => *loss,
            _ => self.pass(weights).0,
        };
        self.failure.map_or(Ok(loss), Err)
    }

    /// The loss, and the gradient of its mean.
    fn pass(&mut self, weights: &[f32]) -> (Loss, Vec<f32>) {
        self.network.weights.assign(weights);
        let summed = match &mut self.learner {
            Some(learner) => Ok(by_autodiff(self.network, learner, self.batches)),
            None => by_stepper(self.network, self.engine, self.batches),
        };
        let (total, mut sum) = summed.unwrap_or_else(|error| {
            self.failure = Some(error);
            (Loss { sum: f64::NAN, ..Loss::default() }, vec![0.0; weights.len()])
        });
        sum.iter_mut().for_each(|sum| *sum /= total.images as f32);
        self.last = Some((weights.to_vec(), total));
        (total, sum)
    }
}

/// BatchNorm's momentum, which makes its statistics the mean over the batches, and the seed of a batch.
fn constants(batch: usize) -> (f32, u32) {
    (1.0 / (batch + 1) as f32, (batch as u32) << 8)
}

/// The loss, and the gradient of its sum.
fn by_autodiff(network: &mut Network, learner: &mut Learner, batches: &Batches) -> (Loss, Vec<f32>) {
    let (mut total, mut sum, mut buffer) =
        (Loss::default(), vec![0.0; network.weights.num_params()], Vec::new());
    for batch in 0..batches.count() {
        let (momentum, seed) = constants(batch);
        let (mean, loss) = batches
            .with(batch, momentum, seed, |it| it.with_pass(&mut buffer, |pass| network.loss(learner, pass)));
        let gradient = network.weights.flatten_gradients(&mean.backward());
        sum.iter_mut().zip(gradient).for_each(|(sum, gradient)| *sum += gradient * loss.images as f32);
        total += loss;
    }
    (total, sum)
}

/// The same with nothing read back between batches: steps of no length gather the gradient in their momentum.
fn by_stepper(network: &mut Network, engine: Engine, batches: &Batches) -> Result<(Loss, Vec<f32>)> {
    let (mut stepper, mut images) =
        (network.clone().into_stepper(engine, batches.batch_size, Vec::new())?, 0.0);
    for batch in 0..batches.count() {
        let (momentum, seed) = constants(batch);
        batches.with(batch, momentum, seed, |lesson| {
            // The sum is kept in units of the latest batch.
            let before = std::mem::replace(&mut images, lesson.batch.picks.len() as f32);
            stepper.step(
                lesson,
                Update::still(Rule::Momentum { momentum: before / images, nesterov: false }, batch + 1),
            )
        })?;
    }
    let sum =
        stepper.moments()?.iter().step_by(2).flat_map(|first| first.iter()).map(|it| it * images).collect();
    *network = stepper.network()?;
    Ok((stepper.take_loss()?, sum))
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
