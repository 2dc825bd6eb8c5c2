//! The paper's three-part fitness.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::genome::Genome;

/// The kind of error that candidates are ranked by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    Error,
    SoftError,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fitness {
    /// The mean of the validation batches' error rates.
    pub error: f64,
    /// Their standard deviation.
    pub error_std: f64,
    /// The error with close calls counted in part, which varies less by chance.
    pub soft_error: f64,
    pub parameters: u64,
    /// Whether training reached a loss that is not finite.
    pub diverged: bool,
}

impl Fitness {
    pub fn diverged(parameters: u64) -> Self {
        Self { error: 1.0, error_std: 0.0, soft_error: 1.0, parameters, diverged: true }
    }

    /// Itself, unless one of its numbers is not finite.
    pub(crate) fn or_diverged(self) -> Self {
        if (self.error + self.error_std + self.soft_error).is_finite() {
            self
        } else {
            Self::diverged(self.parameters)
        }
    }

    pub fn by(&self, measure: Measure) -> f64 {
        match measure {
            Measure::Error => self.error,
            Measure::SoftError => self.soft_error,
        }
    }

    /// Best first: by error, then by size. A diverged candidate comes after all others.
    pub fn rank(&self, other: &Self, measure: Measure) -> Ordering {
        (self.diverged.cmp(&other.diverged))
            .then(self.by(measure).total_cmp(&other.by(measure)))
            .then(self.parameters.cmp(&other.parameters))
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
