//! Scoring one genome, and the line of `candidates.jsonl` that records it.

use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::evolution::{Fitness, Individual, Operator, Proposal};
use crate::genome::{Blueprint, Genome, GenomeError};
use crate::network::Engine;
use crate::stored::Version;
use crate::training::{Epoch, Recipe, train};

/// What a candidate's training showed.
#[derive(Clone, Debug)]
pub(super) struct Score {
    fitness: Fitness,
    history: Vec<Epoch>,
}

/// A pure function of its arguments, whichever thread calls it and whenever.
pub(super) fn score(
    genome: &Genome,
    blueprint: &Blueprint,
    data: &Dataset,
    recipe: &Recipe,
    engine: Engine,
) -> Result<Score, GenomeError> {
    let trained = train(genome, data, recipe, engine, &mut |_| {})?;
    let parameters = blueprint.parameters();
    let fitness = match trained.validation.filter(|_| !trained.diverged) {
        Some(scores) => {
            let [error, error_std] = scores.batch_errors(recipe.batch_size, data.class_weights().is_some());
            Fitness { error, error_std, parameters, diverged: false }
        }
        None => Fitness::diverged(parameters),
    };
    Ok(Score { fitness, history: trained.history })
}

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
        let (Proposal { id, genome, parents, operators }, Score { fitness, history }) = (proposal, score);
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
