//! Random genomes in the shape that designers have settled on: stages of small convolutions, each followed by
//! pooling and wider than the last, as large as the limits allow.

use rand::prelude::*;

use super::Habitat;
use super::habitat::ATTEMPTS;
use super::initialization::{random_genome, random_unit};
use crate::genome::{Gene, Genome, GenomeError, Interval, Kind, Unit};

/// How often a gene takes its usual value. Otherwise it is drawn uniformly, so that all of the space can appear.
const USUALLY: f64 = 0.85;
/// Only so many of the last stages have several convolutions. The maps of earlier ones are too large for that.
const DEEP_STAGES: usize = 4;

/// A genome that `habitat` admits; drawn uniformly if its space has nothing of this shape.
pub fn shaped_genome(habitat: &Habitat, rng: &mut impl Rng) -> Result<Genome, GenomeError> {
    (0..ATTEMPTS).find_map(|_| attempt(habitat, rng)).map_or_else(|| random_genome(habitat, rng), Ok)
}

fn attempt(habitat: &Habitat, rng: &mut impl Rng) -> Option<Genome> {
    let mut units = layout(habitat, rng);
    habitat.pool_large_maps(&mut units);
    let (growth, fill): (f64, f64) = (rng.random_range(1.15..2.0), rng.random_range(0.7..1.0));
    let mut width = 256.0;
    while width >= 1.0 {
        let mut maps = width;
        for unit in &mut units {
            match unit.kind {
                Kind::Conv => habitat.set_nearest(unit, Gene::Maps, maps),
                Kind::Dense => habitat.set_nearest(unit, Gene::Neurons, maps * growth),
                _ => maps *= growth,
            }
        }
        if habitat.load(&units)? <= fill {
            break;
        }
        width *= 0.95;
    }
    habitat.admit(units)
}

/// The units, with all genes but their widths.
fn layout(habitat: &Habitat, rng: &mut impl Rng) -> Vec<Unit> {
    let allowed = |kind, count: usize| {
        let Interval { min, max } = habitat.space.count(kind);
        count.clamp(min, max)
    };
    let side = habitat.task.input.height.min(habitat.task.input.width);
    // Halvings down to maps of 3 to 5, or one fewer.
    let stops_early = rng.random_bool(0.5);
    let pools = allowed(Kind::Pool, ((side / 3).max(1).ilog2() as usize).saturating_sub(stops_early.into()));
    let convolutions = allowed(Kind::Conv, rng.random_range(pools + 4..=2 * pools + 4));
    let mut depths: Vec<usize> = (0..=pools).map(|stage| usize::from(stage < convolutions)).collect();
    for _ in pools + 1..convolutions {
        depths[rng.random_range((pools + 1).saturating_sub(DEEP_STAGES)..=pools)] += 1;
    }
    let mut kinds = Vec::new();
    for depth in depths {
        kinds.extend(std::iter::repeat_n(Kind::Conv, depth).chain([Kind::Pool]));
    }
    kinds.pop();
    kinds.extend(std::iter::repeat_n(Kind::Dense, allowed(Kind::Dense, usize::from(rng.random_bool(0.2)))));
    let mut units: Vec<_> =
        kinds.into_iter().chain([Kind::Output]).map(|kind| usual_unit(habitat, kind, rng)).collect();

    // Which kind of pooling is better depends on the data, and shows best if all of a network's are alike.
    let (pooling, ends_coarsely) = (f64::from(rng.random_bool(0.5)), stops_early && rng.random_bool(0.5));
    for (from_end, unit) in units.iter_mut().rev().filter(|unit| unit.kind == Kind::Pool).enumerate() {
        if rng.random_bool(USUALLY) {
            habitat.set_nearest(unit, Gene::Pooling, pooling);
        }
        if ends_coarsely && from_end == 0 {
            for gene in [Gene::Height, Gene::Width, Gene::StrideHeight, Gene::StrideWidth] {
                habitat.set_nearest(unit, gene, 3.0);
            }
        }
    }
    units
}

pub(super) fn usual_unit(habitat: &Habitat, kind: Kind, rng: &mut impl Rng) -> Unit {
    let mut unit = random_unit(habitat, kind, rng);
    for &(gene, _) in habitat.free_genes(kind) {
        let usual = match (kind, gene) {
            (Kind::Pool, Gene::Height | Gene::Width | Gene::StrideHeight | Gene::StrideWidth) => 2.0,
            (_, Gene::Height | Gene::Width) => 3.0,
            (_, Gene::StrideHeight | Gene::StrideWidth | Gene::Dilation) => 1.0,
            (_, Gene::Padding | Gene::Form | Gene::Pooling | Gene::Dropout) => 0.0,
            _ => continue,
        };
        if rng.random_bool(USUALLY) {
            habitat.set_nearest(&mut unit, gene, usual);
        }
    }
    unit
}
