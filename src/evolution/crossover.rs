//! Collect, align, restore: crossover of genomes that differ in length.

use rand::prelude::*;

use super::Habitat;
use super::habitat::ATTEMPTS;
use super::sbx::simulated_binary;
use crate::genome::{Genome, Kind};

/// Pairs the parents' units of each kind from the head on, and crosses each pair gene by gene. Every unit
/// stays in its place. `None` if no pair of children was found that `habitat` admits.
pub fn crossover(
    habitat: &Habitat,
    parents: [&Genome; 2],
    index: f64,
    rng: &mut impl Rng,
) -> Option<[Genome; 2]> {
    (0..ATTEMPTS).find_map(|_| {
        let [mut left, mut right] = parents.map(|parent| parent.units().to_vec());
        for kind in [Kind::Conv, Kind::Pool, Kind::Dense, Kind::Output] {
            let [lefts, rights] =
                [&mut left, &mut right].map(|units| units.iter_mut().filter(move |unit| unit.kind == kind));
            for (left, right) in lefts.zip(rights) {
                for (gene, domain) in habitat.free_genes(kind) {
                    let positions =
                        [left.genes[gene], right.genes[gene]].map(|value| domain.position_of(value));
                    let [first, second] = simulated_binary(positions, domain.positions(), index, rng);
                    left.genes.insert(*gene, domain.value_at(first));
                    right.genes.insert(*gene, domain.value_at(second));
                }
            }
        }
        Some([habitat.admit(left)?, habitat.admit(right)?])
    })
}
