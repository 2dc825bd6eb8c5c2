//! The optimisers that step for each batch: the coefficients of each update. A [`Stepper`] applies them.
//!
//! [`Stepper`]: crate::network::Stepper

use serde::{Deserialize, Serialize};

use super::{OptimizerName, OptimizerSettings};
use crate::kernels::{Rule, Update};

#[derive(Clone, Serialize, Deserialize)]
pub struct Stochastic {
    settings: OptimizerSettings,
    updates: usize,
    lowest_loss: f64,
    epochs_since: usize,
}

impl Stochastic {
    pub(super) fn new(settings: OptimizerSettings) -> Self {
        Self { settings, updates: 0, lowest_loss: f64::MAX, epochs_since: 0 }
    }

    /// The next update, at the learning rate times `factor`.
    pub fn next_update(&mut self, factor: f64) -> Update {
        let OptimizerSettings { name, learning_rate, epsilon, .. } = self.settings;
        let decay = self.settings.decay() as f32;
        let (l2, decoupled_decay) = if name == OptimizerName::Adamw { (0.0, decay) } else { (decay, 0.0) };
        self.updates += 1;
        Update {
            rule: rule(&self.settings),
            number: self.updates,
            learning_rate: (learning_rate * factor) as f32,
            epsilon: epsilon as f32,
            l2,
            decoupled_decay,
        }
    }

    /// Takes an epoch's validation loss. `adam-sgd` starts again as SGD once that has stopped falling.
    pub fn observe_validation(&mut self, loss: f64) {
        self.epochs_since = if loss < self.lowest_loss { 0 } else { self.epochs_since + 1 };
        self.lowest_loss = self.lowest_loss.min(loss);
        if self.settings.name == OptimizerName::AdamSgd && self.epochs_since >= self.settings.patience {
            let (name, learning_rate) = (OptimizerName::Momentum, self.settings.sgd_learning_rate);
            *self = Self::new(OptimizerSettings { name, learning_rate, ..self.settings.clone() });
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
