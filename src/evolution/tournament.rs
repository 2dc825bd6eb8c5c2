//! The slack binary tournament.

use std::cmp::Ordering;

use rand::prelude::*;

use super::{EvolutionSettings, Fitness, Individual};

/// The winner of two different members of `pool`, drawn at random.
pub fn tournament<'a>(
    pool: &'a [Individual],
    settings: &EvolutionSettings,
    rng: &mut impl Rng,
) -> &'a Individual {
    let first = rng.random_range(0..pool.len());
    let second = (first + rng.random_range(1..pool.len().max(2))) % pool.len();
    let (first, second) = (&pool[first], &pool[second]);
    if beats(&first.fitness, &second.fitness, settings, rng) { first } else { second }
}

/// Error decides only if it differs by more than alpha, and size only if the more accurate one is larger by
/// more than beta. Otherwise the steadier one wins.
pub fn beats(first: &Fitness, second: &Fitness, settings: &EvolutionSettings, rng: &mut impl Rng) -> bool {
    let error = |fitness: &Fitness| fitness.by(settings.rank_by);
    // Of two equal errors the larger network counts as the more accurate, so that size can decide.
    let first_leads =
        error(first).total_cmp(&error(second)).then(second.parameters.cmp(&first.parameters)).is_le();
    let (leader, other) = if first_leads { (first, second) } else { (second, first) };
    let leader_wins = if leader.diverged != other.diverged {
        other.diverged
    } else if error(other) - error(leader) > settings.alpha {
        true
    } else if leader.parameters.saturating_sub(other.parameters) > settings.beta {
        false
    } else {
        match leader.error_std.total_cmp(&other.error_std) {
            Ordering::Equal => rng.random(),
            order => order.is_lt(),
        }
    };
    leader_wins == first_leads
}
