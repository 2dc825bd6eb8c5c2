//! The parts of the algorithm that a program may replace.

use rand_xoshiro::Xoshiro256PlusPlus;

use super::crossover::crossover;
use super::mutation::mutate;
use super::survival::survivors;
use super::tournament::tournament;
use super::{EvolutionSettings, Fitness, Habitat, Individual, Operator};
use crate::genome::{Blueprint, Genome};

/// What an operator works with.
pub struct Context<'a> {
    /// The search space. [`Habitat::admit`] makes a genome of changed units.
    pub habitat: &'a Habitat,
    pub settings: &'a EvolutionSettings,
    /// The search's own generator.
    pub rng: &'a mut Xoshiro256PlusPlus,
}

/// Fitness, selection, crossover, mutation and survival. Each is EvoCNN's unless it is overridden.
///
/// Resuming replays the search, so each must depend on its arguments alone and draw only from [`Context::rng`].
pub trait Operators: Sync {
    /// Stored with a run, which then resumes only under operators of that name.
    fn name(&self) -> &str;

    /// A fitness that needs no training. With `None` the candidate is trained.
    fn estimate(&self, _network: &Blueprint) -> Option<Fitness> {
        None
    }

    /// The fitness of a candidate, given what its training `measured`.
    fn judge(&self, _network: &Blueprint, measured: Fitness) -> Fitness {
        measured
    }

    /// One parent.
    fn select<'a>(&self, members: &'a [Individual], context: &mut Context) -> &'a Individual {
        tournament(members, context.settings, context.rng)
    }

    /// Two children, or none to leave the parents as they are.
    fn cross(&self, parents: [&Genome; 2], context: &mut Context) -> Option<[Genome; 2]> {
        crossover(context.habitat, parents, context.settings.crossover_index, context.rng)
    }

    /// Changes a child, and says what was done. One that ends up over a limit gives way to its parent.
    fn mutate(&self, genome: &mut Genome, context: &mut Context) -> Vec<Operator> {
        mutate(context.habitat, genome, context.settings, context.rng)
    }

    /// The next population, out of parents and offspring. If there is none, the next generation is drawn.
    fn survive(&self, pool: Vec<Individual>, context: &mut Context) -> Vec<Individual> {
        survivors(pool, context.settings, context.rng)
    }
}

/// The paper's operators.
#[derive(Clone, Copy, Debug, Default)]
pub struct EvoCnn;

impl Operators for EvoCnn {
    fn name(&self) -> &str {
        "evocnn"
    }
}
