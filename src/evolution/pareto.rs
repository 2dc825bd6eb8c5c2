//! Dominance on error and parameters.

use super::{Fitness, Individual, Measure};

/// Splits `individuals` into those that no other dominates, most accurate first, and the rest.
/// Of several with equal error and size, only the first is on the front.
pub fn split_front(individuals: Vec<Individual>, measure: Measure) -> (Vec<Individual>, Vec<Individual>) {
    front_of(individuals, |individual| individual.fitness, measure)
}

/// The same for anything that has a fitness.
pub(crate) fn front_of<T>(
    mut all: Vec<T>,
    fitness: impl Fn(&T) -> Fitness,
    measure: Measure,
) -> (Vec<T>, Vec<T>) {
    all.sort_by(|left, right| fitness(left).rank(&fitness(right), measure));
    let all_diverged = all.first().is_some_and(|best| fitness(best).diverged);
    let mut smallest = u64::MAX;
    all.into_iter().partition(|member| {
        let fitness = fitness(member);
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
