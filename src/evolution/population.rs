//! The generational loop, without the scoring.

use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::crossover::crossover;
use super::initialization::random_genome;
use super::mutation::mutate;
use super::survival::survivors;
use super::tournament::tournament;
use super::{EvolutionSettings, Habitat, Individual};
use crate::genome::{Genome, GenomeError};

/// A step in the making of a genome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operator {
    Random,
    Crossover,
    Add,
    Delete,
    Modify,
}

/// A genome that awaits its fitness.
#[derive(Clone, Debug, PartialEq)]
pub struct Proposal {
    pub id: usize,
    pub genome: Genome,
    /// The parent whose layout it has comes first.
    pub parents: Vec<usize>,
    pub operators: Vec<Operator>,
}

/// Alternate [`Self::propose`] and [`Self::accept`]. The same seed and scores give the same genomes.
pub struct Population {
    habitat: Habitat,
    settings: EvolutionSettings,
    rng: Xoshiro256PlusPlus,
    members: Vec<Individual>,
    proposed: usize,
}

impl Population {
    pub fn new(habitat: Habitat, settings: EvolutionSettings, seed: u64) -> Self {
        Self {
            habitat,
            settings,
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            members: Vec::new(),
            proposed: 0,
        }
    }

    pub fn members(&self) -> &[Individual] {
        &self.members
    }

    /// The next generation's genomes: random ones at first, then offspring.
    pub fn propose(&mut self) -> Result<Vec<Proposal>, GenomeError> {
        let mut proposals = if self.members.is_empty() { self.draw()? } else { self.breed() };
        for proposal in &mut proposals {
            proposal.id = self.proposed;
            self.proposed += 1;
        }
        Ok(proposals)
    }

    /// Takes the last proposals, scored.
    pub fn accept(&mut self, scored: Vec<Individual>) {
        self.members.extend(scored);
        if self.members.len() > self.settings.population {
            self.members = survivors(std::mem::take(&mut self.members), &self.settings, &mut self.rng);
        }
    }

    fn draw(&mut self) -> Result<Vec<Proposal>, GenomeError> {
        let genomes = (0..self.settings.population).map(|_| random_genome(&self.habitat, &mut self.rng));
        genomes
            .map(|genome| {
                Ok(Proposal {
                    id: 0,
                    genome: genome?,
                    parents: Vec::new(),
                    operators: vec![Operator::Random],
                })
            })
            .collect()
    }

    fn breed(&mut self) -> Vec<Proposal> {
        let Self { habitat, settings, rng, members, .. } = self;
        let mut offspring = Vec::new();
        // Tournaments are independent, so pairing their winners as they come pairs the mating pool at random.
        while offspring.len() < settings.population {
            let parents = [(); 2].map(|()| tournament(members, settings, rng));
            let genomes = parents.map(|parent| &parent.genome);
            let crosses = rng.random_bool(settings.crossover_probability);
            let crossed =
                crosses.then(|| crossover(habitat, genomes, settings.crossover_index, rng)).flatten();
            let shared = Vec::from_iter(crossed.is_some().then_some(Operator::Crossover));
            for (own, mut genome) in
                crossed.unwrap_or_else(|| genomes.map(Genome::clone)).into_iter().enumerate()
            {
                let operators = [shared.clone(), mutate(habitat, &mut genome, settings, rng)].concat();
                let parents = [parents[own].id, parents[1 - own].id][..1 + shared.len()].to_vec();
                offspring.push(Proposal { id: 0, genome, parents, operators });
            }
        }
        offspring.truncate(settings.population);
        offspring
    }
}
