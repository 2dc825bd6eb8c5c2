//! The generational loop, without the scoring.

use std::collections::HashSet;

use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::habitat::ATTEMPTS;
use super::initialization::random_genome;
use super::shaped::shaped_genome;
use super::{Context, EvoCnn, EvolutionSettings, Habitat, Individual, Initialization, Operators, Strategy};
use crate::genome::{Genome, GenomeError};

/// A step in the making of a genome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operator {
    /// It is one of `start_from`.
    Given,
    Random,
    Crossover,
    Add,
    Delete,
    Modify,
    /// It is the winner, made as large as the limits allow.
    Widen,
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
pub struct Population<'a> {
    operators: &'a dyn Operators,
    habitat: Habitat,
    settings: EvolutionSettings,
    rng: Xoshiro256PlusPlus,
    /// What is still to go into the first generation.
    seeds: Vec<Genome>,
    members: Vec<Individual>,
    proposed: usize,
    /// The architectures that have been proposed.
    seen: HashSet<String>,
}

impl<'a> Population<'a> {
    /// The first generation begins with `seeds`. Fails if one is over a limit.
    pub fn new(
        mut habitat: Habitat,
        settings: EvolutionSettings,
        seeds: Vec<Genome>,
        seed: u64,
    ) -> Result<Self, GenomeError> {
        seeds.iter().try_for_each(|genome| habitat.make_room_for(genome))?;
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        Ok(Self {
            operators: &EvoCnn,
            habitat,
            settings,
            rng,
            seeds,
            members: Vec::new(),
            proposed: 0,
            seen: HashSet::new(),
        })
    }

    pub fn with_operators(self, operators: &'a dyn Operators) -> Self {
        Self { operators, ..self }
    }

    /// Makes the next proposals count from `id`.
    pub fn number_from(&mut self, id: usize) {
        self.proposed = id;
    }

    pub fn members(&self) -> &[Individual] {
        &self.members
    }

    /// The next generation's genomes: random ones at first, then offspring.
    pub fn propose(&mut self) -> Result<Vec<Proposal>, GenomeError> {
        let draws = self.members.is_empty() || self.settings.strategy == Strategy::Random;
        let mut proposals = if draws { self.draw()? } else { self.breed() };
        for proposal in &mut proposals {
            if self.settings.novel_offspring {
                self.make_novel(proposal);
            }
            proposal.id = self.proposed;
            self.proposed += 1;
        }
        Ok(proposals)
    }

    /// Takes the last proposals, scored.
    pub fn accept(&mut self, scored: Vec<Individual>) {
        self.members.extend(scored);
        if self.members.len() > self.settings.population {
            let Self { operators, habitat, settings, rng, members, .. } = self;
            *members = operators.survive(std::mem::take(members), &mut Context { habitat, settings, rng });
        }
    }

    fn draw(&mut self) -> Result<Vec<Proposal>, GenomeError> {
        let proposal =
            |genome, operator| Proposal { id: 0, genome, parents: Vec::new(), operators: vec![operator] };
        let mut proposals: Vec<_> =
            self.seeds.drain(..).map(|seed| proposal(seed, Operator::Given)).collect();
        while proposals.len() < self.settings.population {
            let genome = match self.settings.initialization {
                Initialization::Uniform => random_genome(&self.habitat, &mut self.rng)?,
                Initialization::Shaped => shaped_genome(&self.habitat, &mut self.rng)?,
            };
            proposals.push(proposal(genome, Operator::Random));
        }
        Ok(proposals)
    }

    /// Mutates a genome whose architecture has been proposed before, since training it again would show only noise.
    fn make_novel(&mut self, Proposal { genome, operators, .. }: &mut Proposal) {
        for _ in 0..ATTEMPTS {
            if self.seen.insert(genome.architecture().to_string()) {
                break;
            }
            let mut mutant = genome.clone();
            let context =
                &mut Context { habitat: &self.habitat, settings: &self.settings, rng: &mut self.rng };
            let applied = self.operators.mutate(&mut mutant, context);
            if context.habitat.holds(&mutant) {
                *genome = mutant;
                operators.extend(applied);
            }
        }
    }

    fn breed(&mut self) -> Vec<Proposal> {
        let Self { operators, habitat, settings, rng, members, .. } = self;
        let (mut offspring, context) = (Vec::new(), &mut Context { habitat, settings, rng });
        // Tournaments are independent, so pairing their winners as they come pairs the mating pool at random.
        while offspring.len() < settings.population {
            let parents = [(); 2].map(|()| operators.select(members, context));
            let genomes = parents.map(|parent| &parent.genome);
            let crosses = context.rng.random_bool(settings.crossover_probability);
            let crossed = crosses.then(|| operators.cross(genomes, context)).flatten();
            let shared = Vec::from_iter(crossed.is_some().then_some(Operator::Crossover));
            for (own, mut genome) in
                crossed.unwrap_or_else(|| genomes.map(Genome::clone)).into_iter().enumerate()
            {
                let mut operators = [shared.clone(), operators.mutate(&mut genome, context)].concat();
                if !habitat.holds(&genome) {
                    (genome, operators) = (genomes[own].clone(), Vec::new());
                }
                let parents = [parents[own].id, parents[1 - own].id][..1 + shared.len()].to_vec();
                offspring.push(Proposal { id: 0, genome, parents, operators });
            }
        }
        offspring.truncate(settings.population);
        offspring
    }
}
