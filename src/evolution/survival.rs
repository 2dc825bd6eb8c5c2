//! Environmental selection: which of parents and offspring form the next population.

use rand::prelude::*;

use super::pareto::{crowding, split_front};
use super::tournament::tournament;
use super::{EvolutionSettings, Individual, Measure, Survival};

/// Chooses the settings' population size out of `pool`, which has at least that many.
pub fn survivors(pool: Vec<Individual>, settings: &EvolutionSettings, rng: &mut impl Rng) -> Vec<Individual> {
    match settings.survival {
        Survival::Elite => by_elite(pool, settings, rng),
        Survival::Pareto => by_dominance(pool, settings.population, settings.rank_by),
    }
}

/// The most accurate survive; tournaments among the rest, with replacement, fill the other places.
fn by_elite(mut pool: Vec<Individual>, settings: &EvolutionSettings, rng: &mut impl Rng) -> Vec<Individual> {
    pool.sort_by(|left, right| left.fitness.rank(&right.fitness, settings.rank_by));
    let elites = (settings.elite_fraction * settings.population as f64).round() as usize;
    let rest = pool.split_off(elites.max(usize::from(settings.elite_fraction > 0.0)));
    pool.resize_with(settings.population, || tournament(&rest, settings, rng).clone());
    pool
}

/// Whole fronts survive in turn, and of the one that does not fit, its least crowded members.
fn by_dominance(mut pool: Vec<Individual>, places: usize, measure: Measure) -> Vec<Individual> {
    let mut survivors = Vec::new();
    while survivors.len() < places && !pool.is_empty() {
        let front;
        (front, pool) = split_front(pool, measure);
        let mut spaced: Vec<_> = crowding(&front, measure).into_iter().zip(front).collect();
        spaced.sort_by(|left, right| right.0.total_cmp(&left.0));
        survivors.extend(spaced.into_iter().map(|(_, individual)| individual));
    }
    survivors.truncate(places);
    survivors
}
