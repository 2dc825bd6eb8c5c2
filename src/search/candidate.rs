//! The lines of `candidates.jsonl` and `trials.jsonl`.

use serde::{Deserialize, Serialize};

use super::journal::Entry;
use super::order::{Order, Score};
use crate::data::Augmentation;
use crate::evolution::{Fitness, Individual, Operator, Proposal};
use crate::genome::{Blueprint, Genome};
use crate::stored::Version;
use crate::training::Epoch;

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
    /// Empty unless it was trained.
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
            parameters: blueprint.parameters(),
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

impl Entry for Candidate {
    type Key = usize;

    fn key(&self) -> usize {
        self.id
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
    /// Of the genome and the recipe.
    key: String,
    /// Of each validation image, in a trial of augmentation.
    pub(super) soft_errors: Vec<f32>,
}

impl Trial {
    pub(super) fn new(
        finalist: Option<usize>,
        order: &Order,
        Score { fitness, soft_errors, .. }: Score,
    ) -> Self {
        let (arch, augment) = (order.genome.architecture().to_string(), order.recipe.augmentation.clone());
        Self { version: Version::CURRENT, finalist, arch, augment, fitness, key: order.key(), soft_errors }
    }
}

impl Entry for Trial {
    type Key = String;

    fn key(&self) -> String {
        self.key.clone()
    }
}
