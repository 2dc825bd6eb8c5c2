//! Random genomes: lengths, kinds and genes are all drawn uniformly.

use rand::prelude::*;

use super::Habitat;
use super::habitat::ATTEMPTS;
use crate::genome::{Genome, GenomeError, Interval, Kind, Unit};

/// The whole genomes drawn before the space is taken to hold none that fits.
const GENOME_ATTEMPTS: usize = 20_000;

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
    found.ok_or_else(|| GenomeError(why_none_fits(habitat, rng)))
}

/// Names each limit that a typical network of the space is over.
fn why_none_fits(habitat: &Habitat, rng: &mut impl Rng) -> String {
    let Habitat { space, task, batch_size, .. } = habitat;
    let drawn =
        (0..101).filter_map(|_| Genome::try_from(random_units(habitat, rng)).ok()?.blueprint(*task).ok());
    let sizes: Vec<_> =
        drawn.map(|it| [it.parameters(), it.macs(), it.training_bytes(*batch_size)]).collect();
    let limits =
        [("max_params", space.max_params), ("max_macs", space.max_macs), ("max_memory", space.max_memory)];
    let exceeded = limits.iter().enumerate().filter_map(|(index, (key, limit))| {
        let mut column: Vec<u64> = sizes.iter().map(|size| size[index]).collect();
        column.sort_unstable();
        let (typical, most) = (*column.get(column.len() / 2)?, limit.0?);
        (typical > most).then(|| format!("space.{key} is {most}, and a typical network needs {typical}; "))
    });
    format!(
        "none of {GENOME_ATTEMPTS} random networks fits an input of {}: {}raise the limits with --set, \
         change --image-size, or allow fewer or smaller units in [space]",
        task.input,
        exceeded.collect::<String>()
    )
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
