//! The optimisers that step for each batch. They follow PyTorch's definitions, which are not Burn's defaults.

use burn::Tensor;
use burn::module::Module;
use burn::optim::momentum::MomentumConfig;
use burn::optim::{
    AdaGradConfig, AdamConfig, GradientsParams, ModuleOptimizer, Optimizer, RmsPropConfig, SgdConfig,
};
use burn::tensor::Device;

use super::adam::OnePassAdam;
use super::rmsprop_nesterov::RmsPropNesterov;
use super::{OptimizerName, OptimizerSettings, decays};
use crate::network::Engine;

pub struct Stochastic {
    optimizer: ModuleOptimizer,
    learning_rate: f64,
    switch: Option<Switch>,
}

/// `adam-sgd` before it has switched.
struct Switch {
    settings: OptimizerSettings,
    lowest_loss: f64,
    epochs_since: usize,
}

impl Stochastic {
    pub(super) fn new(settings: &OptimizerSettings, engine: Engine) -> Self {
        let OptimizerSettings { name, weight_decay, momentum, beta1, beta2, rho, epsilon, .. } = *settings;
        let (l2, decoupled) =
            if name == OptimizerName::Adamw { (0.0, weight_decay) } else { (weight_decay, 0.0) };
        let (decay, epsilon) = (Decay { l2, decoupled }, epsilon as f32);
        let optimizer = match (name, engine) {
            (OptimizerName::Adam | OptimizerName::Adamw | OptimizerName::AdamSgd, Engine::Kernels(cpu)) => {
                OnePassAdam { cpu, betas: [beta1 as f32, beta2 as f32], epsilon, decay }.into()
            }
            (OptimizerName::Adam | OptimizerName::Adamw | OptimizerName::AdamSgd, Engine::Plain) => decay
                .around(
                    AdamConfig::new()
                        .with_beta_1(beta1 as f32)
                        .with_beta_2(beta2 as f32)
                        .with_epsilon(epsilon)
                        .build(),
                ),
            (OptimizerName::Adagrad, _) => decay.around(AdaGradConfig::new().with_epsilon(epsilon).build()),
            (OptimizerName::Rmsprop, _) => decay.around(
                RmsPropConfig::new().with_alpha(rho as f32).with_momentum(0.0).with_epsilon(epsilon).build(),
            ),
            (OptimizerName::RmspropNesterov, _) => decay.around(RmsPropNesterov { rho, momentum, epsilon }),
            _ => {
                let velocity =
                    MomentumConfig { momentum, dampening: 0.0, nesterov: name == OptimizerName::Nesterov };
                decay.around(SgdConfig::new().with_momentum((momentum > 0.0).then_some(velocity)).build())
            }
        };
        let switch = Switch { settings: settings.clone(), lowest_loss: f64::INFINITY, epochs_since: 0 };
        Self {
            optimizer,
            learning_rate: settings.learning_rate,
            switch: name.needs_validation().then_some(switch),
        }
    }

    /// One update, at the learning rate times `factor`.
    pub fn step<M: Module>(&mut self, factor: f64, module: M, gradients: GradientsParams) -> M {
        self.optimizer.step(self.learning_rate * factor, module, gradients)
    }

    /// Takes an epoch's validation loss. `adam-sgd` turns to SGD once that has stopped falling.
    pub fn observe_validation(&mut self, loss: f64) {
        let Some(switch) = &mut self.switch else { return };
        switch.epochs_since = if loss < switch.lowest_loss { 0 } else { switch.epochs_since + 1 };
        switch.lowest_loss = switch.lowest_loss.min(loss);
        if switch.epochs_since >= switch.settings.patience {
            let learning_rate = switch.settings.sgd_learning_rate;
            let sgd =
                OptimizerSettings { name: OptimizerName::Momentum, learning_rate, ..switch.settings.clone() };
            *self = Self::new(&sgd, Engine::Plain);
        }
    }
}

/// Weight decay: through the gradient, or apart from it as in AdamW.
#[derive(Clone, Copy)]
pub(super) struct Decay {
    pub l2: f64,
    pub decoupled: f64,
}

impl Decay {
    /// The decay of a parameter of this rank.
    pub fn of_rank(self, rank: usize) -> Self {
        if decays(rank) { self } else { Self { l2: 0.0, decoupled: 0.0 } }
    }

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
        let Decay { l2, decoupled } = self.0.of_rank(D);
        let gradient = if l2 > 0.0 { weights.clone() * l2 + gradient } else { gradient };
        let weights = if decoupled > 0.0 { weights * (1.0 - rate * decoupled) } else { weights };
        self.1.step(rate, weights, gradient, state)
    }

    fn to_device<const D: usize>(state: Self::State<D>, device: &Device) -> Self::State<D> {
        O::to_device(state, device)
    }
}
