//! Steps from Burn's plain operations and autodiff.

use std::borrow::Cow;
use std::{mem, vec};

use burn::Tensor;
use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::{Device, Gradients, TensorData};

use super::{Lesson, Stepper, decays};
use crate::Result;
use crate::kernels::{Loss, Rule, Update};
use crate::network::{Network, plain};

type Moments = [Tensor<1>; 2];

pub struct OnBurn {
    network: Network,
    moments: Vec<Moments>,
    loss: Loss,
}

impl OnBurn {
    pub fn new(mut network: Network, moments: Vec<[Vec<f32>; 2]>) -> Self {
        let device = network.weights.device();
        network.weights.track();
        let tensor = |values: Vec<f32>| Tensor::from_data(TensorData::from(&values[..]), &device);
        Self {
            network,
            moments: moments.into_iter().map(|pair| pair.map(tensor)).collect(),
            loss: Loss::default(),
        }
    }
}

impl Stepper for OnBurn {
    fn step(&mut self, lesson: Lesson, update: Update) -> Result<bool> {
        let (mean, loss) = lesson.with_pass(&mut Vec::new(), |pass| plain::loss(&mut self.network, pass));
        let mut before = mem::take(&mut self.moments);
        before.retain(|_| update.number > 1);
        let mut descent = Descent {
            update,
            gradients: mean.backward(),
            before: before.into_iter(),
            after: &mut self.moments,
        };
        self.network.weights = self.network.weights.take().map(&mut descent);
        self.loss += loss;
        Ok(self.loss.sum.is_finite())
    }

    fn take_loss(&mut self) -> Result<Loss> {
        Ok(mem::take(&mut self.loss))
    }

    fn network(&mut self) -> Result<Network> {
        Ok(self.network.on(&Device::flex()))
    }

    fn moments(&self) -> Result<Vec<Cow<'_, [f32]>>> {
        Ok(self.moments.iter().flatten().map(|moment| moment.to_data().iter::<f32>().collect()).collect())
    }
}

struct Descent<'a> {
    update: Update,
    gradients: Gradients,
    before: vec::IntoIter<Moments>,
    after: &'a mut Vec<Moments>,
}

impl ModuleMapper for Descent<'_> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let gradient = param.val().grad(&self.gradients).expect("every parameter reaches the loss");
        let [weights, gradient] = [param.val().inner(), gradient].map(|tensor| tensor.reshape([-1]));
        let update = if decays(D) { self.update } else { self.update.without_decay() };
        let moments = self.before.next().unwrap_or_else(|| [weights.zeros_like(), weights.zeros_like()]);
        let (weights, moments) = updated(update, weights, gradient, moments);
        self.after.push(moments);
        Param::from_tensor(Tensor::from_inner(weights.reshape(param.dims())))
    }
}

/// Weights and their moments after one update.
///
/// Burn's own optimisers would also decay BatchNorm's parameters, and keep their moments where no checkpoint
/// that another device wrote could go.
pub fn updated(
    update: Update,
    weights: Tensor<1>,
    gradient: Tensor<1>,
    moments: Moments,
) -> (Tensor<1>, Moments) {
    let (Update { learning_rate: rate, epsilon, .. }, [mut first, mut second]) = (update, moments);
    let gradient = gradient + weights.clone() * update.l2;
    let mut damping = |kept: f32, added: f32, unbias: f32| {
        second = second.clone() * kept + gradient.clone().square() * added;
        second.clone().sqrt() * unbias + epsilon
    };
    let mut gather = |kept: f32, addend: Tensor<1>| {
        first = first.clone() * kept + addend;
        first.clone()
    };
    let plain = gradient.clone();
    let step = match update.rule {
        Rule::Sgd => plain * rate,
        Rule::Momentum { momentum, nesterov: false } => gather(momentum, plain) * rate,
        Rule::Momentum { momentum, nesterov: true } => {
            (gather(momentum, plain.clone()) * momentum + plain) * rate
        }
        Rule::Adagrad => plain * rate / damping(1.0, 1.0, 1.0),
        Rule::RmsProp { rho } => plain * rate / damping(rho, 1.0 - rho, 1.0),
        Rule::RmsPropNesterov { rho, momentum } => {
            let step = plain * rate / damping(rho, 1.0 - rho, 1.0);
            gather(momentum, step.clone()) * momentum + step
        }
        Rule::Adam { betas: betas @ [beta_1, beta_2] } => {
            let [rate, unbias] = update.corrected(betas);
            gather(beta_1, plain * (1.0 - beta_1)) * rate / damping(beta_2, 1.0 - beta_2, unbias)
        }
    };
    (weights * (1.0 - rate * update.decoupled_decay) - step, [first, second])
}
