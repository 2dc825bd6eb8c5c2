//! The `[evolution]` table of a config.

use serde::{Deserialize, Serialize};

use super::{Measure, Seed};
use crate::Auto;

/// Where the generations after the first come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Strategy {
    /// They are bred.
    Evocnn,
    /// They are drawn as the first is.
    Random,
}

/// How genomes are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Initialization {
    Uniform,
    Shaped,
}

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
    pub strategy: Strategy,
    pub population: usize,
    pub generations: Auto<usize>,
    pub initialization: Initialization,
    pub start_from: Vec<Seed>,
    pub novel_offspring: bool,
    pub rank_by: Measure,
    pub survival: Survival,
    pub elite_fraction: f64,
    pub alpha: f64,
    pub beta: u64,
    pub crossover_probability: f64,
    pub crossover_index: f64,
    pub mutation_probability: f64,
    pub mutation_index: f64,
}
