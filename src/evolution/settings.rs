//! The `[evolution]` table of a config.

use serde::{Deserialize, Serialize};

/// How a generation's survivors are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Survival {
    /// The paper's 80/20 rule.
    Elite,
    /// Dominance on error and parameters.
    Pareto,
}

/// `configs/default.toml` describes each key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvolutionSettings {
    pub population: usize,
    pub generations: usize,
    pub survival: Survival,
    pub elite_fraction: f64,
    pub alpha: f64,
    pub beta: u64,
    pub crossover_probability: f64,
    pub crossover_index: f64,
    pub mutation_probability: f64,
    pub mutation_index: f64,
}
