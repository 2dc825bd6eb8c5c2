//! The `[optimizer]` table of a config.

use serde::{Deserialize, Serialize};

use super::{ConjugateGradient, Descent, Formula, GradientDescent, Newton, Stochastic};
use crate::Auto;
use crate::training::Schedule;

/// What a weight decay of `"auto"` is, unless a run lowers it for a long training.
pub(crate) const USUAL_DECAY: f64 = 0.4;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum OptimizerName {
    Gd,
    Sgd,
    Momentum,
    Nesterov,
    Adagrad,
    Rmsprop,
    RmspropNesterov,
    Adam,
    #[default]
    Adamw,
    AdamSgd,
    Newton,
    Cg,
}

impl OptimizerName {
    /// Whether the optimiser steers by the validation loss.
    pub fn needs_validation(self) -> bool {
        self == Self::AdamSgd
    }

    /// Whether a step is a pass over all training images, and so an epoch.
    pub fn steps_by_epoch(self) -> bool {
        matches!(self, Self::Gd | Self::Newton | Self::Cg)
    }

    /// Whether the optimiser works with small differences of gradients, which bf16 would drown.
    pub fn needs_f32(self) -> bool {
        matches!(self, Self::Newton | Self::Cg)
    }
}

/// `configs/optimizers.toml` says which keys each optimiser has, and their defaults. The others are unused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OptimizerSettings {
    pub name: OptimizerName,
    pub learning_rate: f64,
    pub schedule: Schedule,
    pub weight_decay: Auto<f64>,
    pub momentum: f64,
    pub beta1: f64,
    pub beta2: f64,
    pub rho: f64,
    pub epsilon: f64,
    pub patience: usize,
    pub sgd_learning_rate: f64,
    pub damping: f64,
    pub iterations: usize,
    pub difference: f64,
    pub formula: Formula,
}

/// An optimiser at the start of a training.
pub enum Method {
    Stochastic(Stochastic),
    Whole(Box<dyn Descent>),
}

impl OptimizerSettings {
    pub(crate) fn decay(&self) -> f64 {
        self.weight_decay.0.unwrap_or(USUAL_DECAY)
    }

    pub fn method(&self) -> Method {
        let Self { learning_rate, damping, iterations, difference, formula, .. } = *self;
        match self.name {
            OptimizerName::Gd => Method::Whole(Box::new(GradientDescent { learning_rate })),
            OptimizerName::Newton => {
                Method::Whole(Box::new(Newton { learning_rate, damping, iterations, difference }))
            }
            OptimizerName::Cg => {
                Method::Whole(Box::new(ConjugateGradient::new(formula, learning_rate, iterations)))
            }
            _ => Method::Stochastic(Stochastic::new(self.clone())),
        }
    }
}
