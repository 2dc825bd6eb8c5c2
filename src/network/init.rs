//! How weights start: the `[init]` table of a config.

use rand::prelude::*;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Initializer {
    /// A Gaussian with the unit's mean and std genes.
    Evolved,
    /// Uniform within `sqrt(6 / (fan in + fan out))`.
    Xavier,
    /// A Gaussian with std `sqrt(2 / fan in)`.
    He,
    /// Uniform within `bound`.
    Uniform,
    /// A Gaussian with `mean` and `std`.
    Gaussian,
    /// Every weight is `value`.
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InitSettings {
    pub name: Initializer,
    pub mean: f64,
    pub std: f64,
    pub bound: f64,
    pub value: f64,
}

impl InitSettings {
    /// Draws one layer's `weights`, given its `[mean, std]` genes and its `[fan in, fan out]`.
    pub fn fill(
        &self,
        weights: &mut [f32],
        genes: [f64; 2],
        [fan_in, fan_out]: [usize; 2],
        rng: &mut impl Rng,
    ) {
        let ([center, spread], is_gaussian) = match self.name {
            Initializer::Evolved => (genes, true),
            Initializer::Xavier => ([0.0, (6.0 / (fan_in + fan_out) as f64).sqrt()], false),
            Initializer::He => ([0.0, (2.0 / fan_in as f64).sqrt()], true),
            Initializer::Uniform => ([0.0, self.bound], false),
            Initializer::Gaussian => ([self.mean, self.std], true),
            Initializer::Constant => ([self.value, 0.0], false),
        };
        for weight in weights {
            let draw: f64 =
                if is_gaussian { rng.sample(StandardNormal) } else { 2.0 * rng.random::<f64>() - 1.0 };
            *weight = (center + spread * draw) as f32;
        }
    }
}
