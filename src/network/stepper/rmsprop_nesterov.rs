//! RMSProp with Nesterov momentum (*Deep Learning*, algorithm 8.6).
//!
//! The book takes each gradient at `weights + momentum * velocity`. As in PyTorch's Nesterov SGD, that
//! look-ahead point is what is stored here, so the gradient is an ordinary one.

use burn::Tensor;
use burn::optim::{AdaptiveMomentumState, Optimizer};
use burn::tensor::Device;

#[derive(Clone)]
pub(super) struct RmsPropNesterov {
    pub rho: f32,
    pub momentum: f32,
    pub epsilon: f32,
}

impl Optimizer for RmsPropNesterov {
    /// The velocity, and the mean square of the gradient.
    type State<const D: usize> = AdaptiveMomentumState<D>;

    fn step<const D: usize>(
        &self,
        rate: f64,
        weights: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<Self::State<D>>,
    ) -> (Tensor<D>, Option<Self::State<D>>) {
        let state = state
            .unwrap_or_else(|| AdaptiveMomentumState::new(0, weights.zeros_like(), weights.zeros_like()));
        let squares = state.moment_2 * self.rho + gradient.clone().square() * (1.0 - self.rho);
        let change = gradient * -rate / (squares.clone().sqrt() + self.epsilon);
        let velocity = state.moment_1 * self.momentum + change.clone();
        let weights = weights + velocity.clone() * self.momentum + change;
        (weights, Some(AdaptiveMomentumState::new(state.time + 1, velocity, squares)))
    }

    fn to_device<const D: usize>(state: Self::State<D>, device: &Device) -> Self::State<D> {
        state.to_device(device)
    }
}
