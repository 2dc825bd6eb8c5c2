//! Burn's own optimisers, set to follow PyTorch's definitions, which are not Burn's defaults.

use burn::Tensor;
use burn::optim::momentum::MomentumConfig;
use burn::optim::{AdaGradConfig, AdamConfig, ModuleOptimizer, Optimizer, RmsPropConfig, SgdConfig};
use burn::tensor::Device;

use super::rmsprop_nesterov::RmsPropNesterov;
use crate::kernels::{Rule, Update};

/// The optimiser that takes steps like this one.
pub fn burn_optimizer(Update { rule, epsilon, l2, decoupled_decay, .. }: Update) -> ModuleOptimizer {
    let decay = Decay { l2: l2.into(), decoupled: decoupled_decay.into() };
    match rule {
        Rule::Sgd => decay.around(SgdConfig::new().build()),
        Rule::Momentum { momentum, nesterov } => {
            let velocity = MomentumConfig { momentum: momentum.into(), dampening: 0.0, nesterov };
            decay.around(SgdConfig::new().with_momentum(Some(velocity)).build())
        }
        Rule::Adagrad => decay.around(AdaGradConfig::new().with_epsilon(epsilon).build()),
        Rule::RmsProp { rho } => decay
            .around(RmsPropConfig::new().with_alpha(rho).with_momentum(0.0).with_epsilon(epsilon).build()),
        Rule::RmsPropNesterov { rho, momentum } => decay.around(RmsPropNesterov { rho, momentum, epsilon }),
        Rule::Adam { betas: [first, second] } => decay
            .around(AdamConfig::new().with_beta_1(first).with_beta_2(second).with_epsilon(epsilon).build()),
    }
}

/// Weight decay: through the gradient, or apart from it as in AdamW.
#[derive(Clone, Copy)]
struct Decay {
    l2: f64,
    decoupled: f64,
}

impl Decay {
    fn around(self, optimizer: impl Optimizer) -> ModuleOptimizer {
        Decaying(self, optimizer).into()
    }
}

/// Burn's own decay would also shrink BatchNorm's parameters.
#[derive(Clone)]
struct Decaying<O>(Decay, O);

impl<O: Optimizer> Optimizer for Decaying<O> {
    type State<const D: usize> = O::State<D>;

    fn step<const D: usize>(
        &self,
        rate: f64,
        weights: Tensor<D>,
        gradient: Tensor<D>,
        state: Option<Self::State<D>>,
    ) -> (Tensor<D>, Option<Self::State<D>>) {
        let Decay { l2, decoupled } =
            if super::decays(D) { self.0 } else { Decay { l2: 0.0, decoupled: 0.0 } };
        let gradient = if l2 > 0.0 { weights.clone() * l2 + gradient } else { gradient };
        let weights = if decoupled > 0.0 { weights * (1.0 - rate * decoupled) } else { weights };
        self.1.step(rate, weights, gradient, state)
    }

    fn to_device<const D: usize>(state: Self::State<D>, device: &Device) -> Self::State<D> {
        O::to_device(state, device)
    }
}
