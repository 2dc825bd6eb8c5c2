//! How the learning rate changes over a training.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    #[default]
    Constant,
    /// A tenth from half way on, and a hundredth for the last quarter.
    Step,
    /// Half a cosine, down to zero.
    Cosine,
    /// PyTorch's `OneCycleLR` with its defaults, without cycling the momentum: up from a 25th for 30% of the
    /// steps, then down to almost zero, both along cosines.
    OneCycle,
}

impl Schedule {
    /// What multiplies the learning rate at `step` of `steps`, counted from 0.
    pub fn factor(self, step: usize, steps: usize) -> f64 {
        let (step, steps) = (step as f64, steps as f64);
        let cosine = |from: f64, to: f64, done: f64| to + (from - to) * (1.0 + (PI * done).cos()) / 2.0;
        let peak = (0.3 * steps - 1.0).max(0.0);
        match self {
            Self::Constant => 1.0,
            Self::Step => 0.1_f64.powi(i32::from(step >= 0.5 * steps) + i32::from(step >= 0.75 * steps)),
            Self::Cosine => cosine(1.0, 0.0, step / steps),
            Self::OneCycle if step < peak => cosine(0.04, 1.0, step / peak),
            Self::OneCycle => cosine(1.0, 4e-6, (step - peak) / (steps - 1.0 - peak).max(1.0)),
        }
    }
}
