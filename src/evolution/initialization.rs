//! Random genomes: lengths, kinds and genes are all drawn uniformly.

use rand::prelude::*;

use super::Habitat;
use super::habitat::ATTEMPTS;
use super::smallest::smallest;
use crate::genome::{Bound, Genome, GenomeError, Interval, Kind, Unit};

/// The whole genomes drawn before the limits are taken to leave room only for the smallest.
const GENOME_ATTEMPTS: usize = 500;

/// A unit with every gene drawn uniformly.
pub fn random_unit(habitat: &Habitat, kind: Kind, rng: &mut impl Rng) -> Unit {
    let genes = habitat.free_genes(kind).iter().map(|(gene, domain)| {
        let Interval { min, max } = domain.positions();
        (*gene, domain.value_at(rng.random_range(min..=max)))
    });
    let mut unit = Unit { kind, genes: genes.collect() };
    habitat.space.tie(&mut unit);
    unit
}

/// A genome that `habitat` admits.
pub fn random_genome(habitat: &Habitat, rng: &mut impl Rng) -> Result<Genome, GenomeError> {
    let found = (0..GENOME_ATTEMPTS).find_map(|_| habitat.admit(random_units(habitat, rng)));
    found.map_or_else(|| last_resort(habitat), Ok)
}

/// The smallest network by one of the limits, or else why there is none.
fn last_resort(habitat: &Habitat) -> Result<Genome, GenomeError> {
    let (input, mut problems) = (habitat.task.input, Vec::new());
    for bound @ Bound { key, unit, most, .. } in &habitat.bounds {
        let Some((least, genome)) = smallest(habitat, |blueprint| bound.size(blueprint)) else { break };
        if let Some(admitted) = habitat.admit(genome.units().to_vec()) {
            return Ok(admitted);
        }
        let arch = genome.architecture();
        problems.push((
            least > *most,
            format!("space.{key} is {most}, and the smallest network, {arch}, takes {least} {unit}"),
        ));
    }
    // If each limit can be met alone, all are to blame.
    let is_one_to_blame = problems.iter().any(|(is_too_low, _)| *is_too_low);
    let blamed = problems.iter().filter(|(is_too_low, _)| *is_too_low || !is_one_to_blame);
    Err(GenomeError(format!(
        "no network of the space fits an input of {input}: {}raise the limits, change --image-size, or allow \
         fewer or smaller units in [space]",
        blamed.map(|(_, problem)| format!("{problem}; ")).collect::<String>()
    )))
}

fn random_units(habitat: &Habitat, rng: &mut impl Rng) -> Vec<Unit> {
    let [conv, pool, dense] = super::habitat::HIDDEN_KINDS.map(|kind| habitat.space.count(kind));
    let mut units = vec![random_unit(habitat, Kind::Output, rng)];
    for position in 0..rng.random_range(conv.min + pool.min..=conv.max + pool.max) {
        // Drawing a unit again, and not the genome, keeps the lengths uniform as far as the input allows.
        let grown = (0..ATTEMPTS).find_map(|_| {
            let kind = if position == 0 || rng.random() { Kind::Conv } else { Kind::Pool };
            if units.iter().filter(|unit| unit.kind == kind).count() == habitat.space.count(kind).max {
                return None;
            }
            let mut grown = units.clone();
            grown.insert(position, random_unit(habitat, kind, rng));
            Genome::try_from(grown.clone()).ok()?.blueprint(habitat.task).is_ok().then_some(grown)
        });
        let Some(grown) = grown else { break };
        units = grown;
    }
    for _ in 0..rng.random_range(dense.min..=dense.max) {
        units.insert(units.len() - 1, random_unit(habitat, Kind::Dense, rng));
    }
    units
}
