//! The optimisers that step for each batch. They follow PyTorch's definitions, which are not Burn's defaults.

use burn::Tensor;
use burn::module::Module;
use burn::optim::momentum::MomentumConfig;
use burn::optim::{
    AdaGradConfig, AdamConfig, GradientsParams, ModuleOptimizer, Optimizer, RmsPropConfig, SgdConfig,
};
use burn::tensor::Device;

use super::one_pass::OnePass;
use super::rmsprop_nesterov::RmsPropNesterov;
use super::{OptimizerName, OptimizerSettings, decays};
use crate::kernels::Rule;
use crate::network::Engine;

pub struct Stochastic {
    optimizer: ModuleOptimizer,
    learning_rate: f64,
    switch: Option<Switch>,
}

/// `adam-sgd` before it has switched.
struct Switch {
    settings: OptimizerSettings,
    engine: Engine,
    lowest_loss: f64,
    epochs_since: usize,
}

impl Stochastic {
    pub(super) fn new(settings: &OptimizerSettings, engine: Engine) -> Self {
        let OptimizerSettings { name, weight_decay, .. } = *settings;
        let (l2, decoupled) =
            if name == OptimizerName::Adamw { (0.0, weight_decay) } else { (weight_decay, 0.0) };
        let (rule, decay, epsilon) = (rule(settings), Decay { l2, decoupled }, settings.epsilon as f32);
        let optimizer = match engine {
            Engine::Kernels(cpu) => OnePass { cpu, rule, epsilon, decay }.into(),
            Engine::Plain => burns_own(rule, epsilon, decay),
        };
        let switch =
            Switch { settings: settings.clone(), engine, lowest_loss: f64::INFINITY, epochs_since: 0 };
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
            *self = Self::new(&sgd, switch.engine);
        }
    }
}

fn rule(settings: &OptimizerSettings) -> Rule {
    let (momentum, rho) = (settings.momentum as f32, settings.rho as f32);
    match settings.name {
        OptimizerName::Sgd => Rule::Sgd,
        OptimizerName::Momentum => Rule::Momentum { momentum, nesterov: false },
        OptimizerName::Nesterov => Rule::Momentum { momentum, nesterov: true },
        OptimizerName::Adagrad => Rule::Adagrad,
        OptimizerName::Rmsprop => Rule::RmsProp { rho },
        OptimizerName::RmspropNesterov => Rule::RmsPropNesterov { rho, momentum },
        OptimizerName::Adam | OptimizerName::Adamw | OptimizerName::AdamSgd => {
            Rule::Adam { betas: [settings.beta1 as f32, settings.beta2 as f32] }
        }
        OptimizerName::Gd | OptimizerName::Newton | OptimizerName::Cg => {
            unreachable!("these take whole passes")
        }
    }
}

/// The rule on Burn's plain operations.
fn burns_own(rule: Rule, epsilon: f32, decay: Decay) -> ModuleOptimizer {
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
