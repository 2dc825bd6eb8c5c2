//! Add, delete or modify a unit.

use rand::prelude::*;

use super::habitat::{ATTEMPTS, HIDDEN_KINDS, WIDTHS};
use super::initialization::random_unit;
use super::polynomial::polynomial;
use super::shaped::usual_unit;
use super::{EvolutionSettings, Habitat, Initialization, Operator};
use crate::genome::{Gene, Genome, Kind, Unit};

/// A shaped unit's width mutates within so many times itself. A step over all of the space would be several times
/// a narrow candidate's whole width.
const WIDTH_RANGE: f64 = 4.0;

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
                Operator::Add => add(habitat, &mut units, position, settings, rng),
                Operator::Delete => drop(units.remove(position)),
                _ => modify(habitat, &mut units[position], settings, rng),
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

/// Inserts a random unit at the place nearest to `position` where its kind is legal. It is drawn as those of the
/// first generation are, and a shaped one takes its width from the convolution before it.
fn add(
    habitat: &Habitat,
    units: &mut Vec<Unit>,
    position: usize,
    settings: &EvolutionSettings,
    rng: &mut impl Rng,
) {
    let kind = HIDDEN_KINDS[rng.random_range(0..HIDDEN_KINDS.len())];
    let spatial = units.partition_point(|unit| unit.kind.is_spatial());
    let place = match kind {
        Kind::Conv => position.min(spatial),
        Kind::Pool => position.clamp(1, spatial),
        _ => position.max(spatial),
    };
    let unit = match settings.initialization {
        Initialization::Uniform => random_unit(habitat, kind, rng),
        Initialization::Shaped => {
            let mut unit = usual_unit(habitat, kind, rng);
            if let Some(maps) = units[..place.max(1)].iter().rev().find_map(|it| it.genes.get(&Gene::Maps)) {
                habitat.set_nearest(&mut unit, Gene::Maps, *maps);
                habitat.set_nearest(&mut unit, Gene::Neurons, 2.0 * maps);
            }
            unit
        }
    };
    units.insert(place, unit);
}

fn modify(habitat: &Habitat, unit: &mut Unit, settings: &EvolutionSettings, rng: &mut impl Rng) {
    for (gene, domain) in habitat.free_genes(unit.kind) {
        let (value, mut bounds) = (unit.genes[gene], domain.positions());
        if settings.initialization == Initialization::Shaped && WIDTHS.contains(gene) {
            bounds.max = domain.position_of(WIDTH_RANGE * value).max(domain.position_of(value));
        }
        let position = polynomial(domain.position_of(value), bounds, settings.mutation_index, rng);
        unit.genes.insert(*gene, domain.value_at(position));
    }
}
