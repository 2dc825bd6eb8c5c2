//! Adam and AdamW on our kernel, which passes over memory once where Burn's passes a dozen times.

use burn::Tensor;
use burn::optim::{AdaptiveMomentumState, Optimizer};
use burn::tensor::Device;

use super::stochastic::Decay;
use crate::kernels::{AdamStep, Cpu};
use crate::network::flex;

#[derive(Clone)]
pub(super) struct OnePassAdam {
    pub cpu: Cpu,
    pub betas: [f32; 2],
    pub epsilon: f32,
    pub decay: Decay,
}

impl Optimizer for OnePassAdam {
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
        let step = AdamStep {
            number,
            learning_rate: rate as f32,
            betas: self.betas,
            epsilon: self.epsilon,
            l2: decay.l2 as f32,
            decoupled_decay: decay.decoupled as f32,
        };
        let (mut weights, gradient) = (flex::unwrap(weights), flex::unwrap(gradient));
        self.cpu.adam(
            step,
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
