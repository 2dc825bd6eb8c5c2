//! Dominance on error and parameters.

use super::{Individual, Measure};

/// Splits `individuals` into those that no other dominates, most accurate first, and the rest.
/// Of several with equal error and size, only the first is on the front.
pub fn split_front(mut individuals: Vec<Individual>, measure: Measure) -> (Vec<Individual>, Vec<Individual>) {
    individuals.sort_by(|left, right| left.fitness.rank(&right.fitness, measure));
    let all_diverged = individuals.first().is_some_and(|best| best.fitness.diverged);
    let mut smallest = u64::MAX;
    individuals.into_iter().partition(|Individual { fitness, .. }| {
        let on_front = fitness.parameters < smallest && fitness.diverged == all_diverged;
        smallest = smallest.min(fitness.parameters);
        on_front
    })
}

/// NSGA-II's crowding distance of each member of a front, over error and the logarithm of size.
pub(super) fn crowding(front: &[Individual], measure: Measure) -> Vec<f64> {
    let point =
        |index: usize| [front[index].fitness.by(measure), (front[index].fitness.parameters as f64).ln()];
    let last = front.len() - 1;
    let gap = |index: usize, axis: usize| {
        (point(index + 1)[axis] - point(index - 1)[axis]) / (point(last)[axis] - point(0)[axis])
    };
    (0..=last)
        .map(|index| if index == 0 || index == last { f64::INFINITY } else { gap(index, 0) + gap(index, 1) })
        .collect()
}
