//! The paper's three-part fitness.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::genome::Genome;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fitness {
    /// The mean of the validation batches' error rates.
    pub error: f64,
    /// Their standard deviation.
    pub error_std: f64,
    pub parameters: u64,
    /// Whether training reached a loss that is not finite.
    pub diverged: bool,
}

impl Fitness {
    pub fn diverged(parameters: u64) -> Self {
        Self { error: 1.0, error_std: 0.0, parameters, diverged: true }
    }

    /// Best first: by error, then by size. A diverged candidate comes after all others.
    pub fn rank(&self, other: &Self) -> Ordering {
        (self.diverged.cmp(&other.diverged))
            .then(self.error.total_cmp(&other.error))
            .then(self.parameters.cmp(&other.parameters))
    }

    /// Whether this is better in error or size, and worse in neither. Anything that trained dominates
    /// what diverged.
    pub fn dominates(&self, other: &Self) -> bool {
        self.rank(other).is_lt() && (self.diverged != other.diverged || self.parameters <= other.parameters)
    }
}

/// A scored genome.
#[derive(Clone, Debug, PartialEq)]
pub struct Individual {
    /// Counts the candidates of a search from 0.
    pub id: usize,
    pub genome: Genome,
    pub fitness: Fitness,
}
