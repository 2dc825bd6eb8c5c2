//! The lines of `candidates.jsonl` and `trials.jsonl`.

use serde::{Deserialize, Serialize};

use super::run::Score;
use crate::data::Augmentation;
use crate::evolution::{Fitness, Individual, Operator, Proposal};
use crate::genome::{Blueprint, Genome};
use crate::stored::Version;
use crate::training::{Epoch, Recipe};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    version: Version,
    pub id: usize,
    /// Counts from 1, the random population.
    pub generation: usize,
    pub arch: String,
    pub parameters: u64,
    pub macs: u64,
    pub validation_error: f64,
    pub fitness: Fitness,
    /// Whether an equal genome had been trained already, so that this one was not.
    pub looked_up: bool,
    pub parents: Vec<usize>,
    pub operators: Vec<Operator>,
    pub history: Vec<Epoch>,
    pub genome: Genome,
}

impl Candidate {
    pub(super) fn new(
        proposal: Proposal,
        generation: usize,
        blueprint: &Blueprint,
        score: Score,
        looked_up: bool,
    ) -> Self {
        let (Proposal { id, genome, parents, operators }, Score { fitness, history, .. }) = (proposal, score);
        Self {
            version: Version::CURRENT,
            id,
            generation,
            arch: genome.architecture().to_string(),
            parameters: fitness.parameters,
            macs: blueprint.macs(),
            validation_error: fitness.error,
            fitness,
            looked_up,
            parents,
            operators,
            history,
            genome,
        }
    }

    pub fn individual(&self) -> Individual {
        Individual { id: self.id, genome: self.genome.clone(), fitness: self.fitness }
    }
}

/// A training of the play-off, or one that tries an augmentation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    version: Version,
    /// The id of the candidate, in the play-off.
    pub finalist: Option<usize>,
    pub arch: String,
    pub augment: Augmentation,
    pub fitness: Fitness,
}

impl Trial {
    pub(super) fn new(finalist: Option<usize>, genome: &Genome, recipe: &Recipe, score: &Score) -> Self {
        let (arch, augment) = (genome.architecture().to_string(), recipe.augmentation.clone());
        Self { version: Version::CURRENT, finalist, arch, augment, fitness: score.fitness }
    }
}
