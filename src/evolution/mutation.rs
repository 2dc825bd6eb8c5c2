//! Add, delete or modify a unit.

use rand::prelude::*;

use super::habitat::{ATTEMPTS, HIDDEN_KINDS};
use super::initialization::random_unit;
use super::polynomial::polynomial;
use super::{EvolutionSettings, Habitat, Operator};
use crate::genome::{Genome, Kind, Unit};

/// Mutates each position with the settings' probability. Returns what was done. A mutation that gives no
/// network that `habitat` admits is drawn again.
pub fn mutate(
    habitat: &Habitat,
    genome: &mut Genome,
    settings: &EvolutionSettings,
    rng: &mut impl Rng,
) -> Vec<Operator> {
    let mut applied = Vec::new();
    // From the end, so that a deletion moves no position that is still to come.
    for position in (0..genome.units().len()).rev() {
        if !rng.random_bool(settings.mutation_probability) {
            continue;
        }
        let mutated = (0..ATTEMPTS).find_map(|_| {
            let mut units = genome.units().to_vec();
            let operator = [Operator::Add, Operator::Delete, Operator::Modify][rng.random_range(0..3)];
            match operator {
                Operator::Add => add(habitat, &mut units, position, rng),
                Operator::Delete => drop(units.remove(position)),
                _ => modify(habitat, &mut units[position], settings.mutation_index, rng),
            }
            Some((habitat.admit(units)?, operator))
        });
        if let Some((mutant, operator)) = mutated {
            *genome = mutant;
            applied.push(operator);
        }
    }
    applied
}

/// Inserts a random unit at the place nearest to `position` where its kind is legal.
fn add(habitat: &Habitat, units: &mut Vec<Unit>, position: usize, rng: &mut impl Rng) {
    let kind = HIDDEN_KINDS[rng.random_range(0..HIDDEN_KINDS.len())];
    let spatial = units.partition_point(|unit| unit.kind.is_spatial());
    let place = match kind {
        Kind::Conv => position.min(spatial),
        Kind::Pool => position.clamp(1, spatial),
        _ => position.max(spatial),
    };
    units.insert(place, random_unit(habitat, kind, rng));
}

fn modify(habitat: &Habitat, unit: &mut Unit, index: f64, rng: &mut impl Rng) {
    for (gene, domain) in habitat.free_genes(unit.kind) {
        let position = polynomial(domain.position_of(unit.genes[gene]), domain.positions(), index, rng);
        unit.genes.insert(*gene, domain.value_at(position));
    }
}
