//! A Burn optimiser on our kernel, which passes over memory once where Burn's own pass up to a dozen times.

use burn::Tensor;
use burn::optim::{AdaptiveMomentumState, Optimizer};
use burn::tensor::Device;

use super::stochastic::Decay;
use crate::kernels::{Cpu, Rule, Update};
use crate::network::flex;

#[derive(Clone)]
pub(super) struct OnePass {
    pub cpu: Cpu,
    pub rule: Rule,
    pub epsilon: f32,
    pub decay: Decay,
}

impl Optimizer for OnePass {
    type State<const D: usize> = AdaptiveMomentumState<D>;

    fn step<const D: usize>(
        &self,
        rate: f64,
        weights: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<Self::State<D>>,
    ) -> (Tensor<D>, Option<Self::State<D>>) {
        let (number, mut first, mut second) = match state {
            Some(state) => (state.time + 1, flex::unwrap(state.moment_1), flex::unwrap(state.moment_2)),
            None => (1, flex::zeros(weights.shape()), flex::zeros(weights.shape())),
        };
        let decay = self.decay.of_rank(D);
        let update = Update {
            rule: self.rule,
            number,
            learning_rate: rate as f32,
            epsilon: self.epsilon,
            l2: decay.l2 as f32,
            decoupled_decay: decay.decoupled as f32,
        };
        let (mut weights, gradient) = (flex::unwrap(weights), flex::unwrap(gradient));
        self.cpu.update(
            update,
            weights.storage_mut(),
            gradient.storage(),
            [first.storage_mut(), second.storage_mut()],
        );
        (flex::wrap(weights), Some(AdaptiveMomentumState::new(number, flex::wrap(first), flex::wrap(second))))
    }

    fn to_device<const D: usize>(state: Self::State<D>, device: &Device) -> Self::State<D> {
        state.to_device(device)
    }
}
