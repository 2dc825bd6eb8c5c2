//! The smallest network of a space, which says whether a limit can be met.

use std::collections::{BTreeMap, HashSet};

use super::Habitat;
use crate::genome::{Blueprint, Domain, Gene, Genome, Kind, Layer, Unit};

/// A gene with more values than this is tried at its first ones and its last.
const MOST_VALUES: usize = 24;

/// The genome with the least `size`, whatever the limits; `None` if no genome fits the input.
///
/// Dijkstra's search over the spatial units: of all beginnings with equal counts and output, only the smallest
/// can lead to the smallest whole. Filters and windows are taken to be square.
pub fn smallest(habitat: &Habitat, size: impl Fn(&Blueprint) -> u64) -> Option<(u64, Genome)> {
    let [convolutions, pools, denses, outputs] =
        [Kind::Conv, Kind::Pool, Kind::Dense, Kind::Output].map(|kind| narrowest_units(habitat, kind));
    let mut pooled = outputs[0].clone();
    pooled.genes.insert(Gene::GlobalPool, 1.0);
    let place = |units: Vec<Unit>| {
        let genome = Genome::try_from(units).ok()?;
        Some((genome.blueprint(habitat.task).ok()?, genome))
    };
    let (mut open, mut seen) = (BTreeMap::from([((0, 0), (Vec::new(), [0; 4]))]), HashSet::new());
    let (mut best, mut order): (Option<(u64, Genome)>, usize) = (None, 0);
    while let Some(((least, _), (units, state))) = open.pop_first() {
        if best.as_ref().is_some_and(|(size, _)| least >= *size) {
            break;
        }
        if !seen.insert(state) {
            continue;
        }
        let [conv_count, pool_count, ..] = state;
        let dense = habitat.space.count(Kind::Dense);
        for (count, output) in
            (dense.min..=dense.max.min(dense.min + 1)).flat_map(|n| outputs.iter().map(move |it| (n, it)))
        {
            let whole = [&units[..], &vec![denses[0].clone(); count], std::slice::from_ref(output)].concat();
            if let Some((blueprint, genome)) = place(whole).filter(|(_, it)| habitat.has_allowed_counts(it))
                && best.as_ref().is_none_or(|(least, _)| size(&blueprint) < *least)
            {
                best = Some((size(&blueprint), genome));
            }
        }
        let can_pool = conv_count > 0 && pool_count < habitat.space.count(Kind::Pool).max;
        let can_convolve = conv_count < habitat.space.count(Kind::Conv).max;
        for unit in convolutions.iter().filter(|_| can_convolve).chain(pools.iter().filter(|_| can_pool)) {
            let longer = [&units[..], std::slice::from_ref(unit)].concat();
            // The cheapest ending makes this a lower bound for all.
            let Some((blueprint, genome)) = place([&longer[..], std::slice::from_ref(&pooled)].concat())
            else {
                continue;
            };
            let last = blueprint.layers.iter().rfind(|placed| placed.layer == Layer::GlobalPooling)?.input;
            order += 1;
            let state = [genome.count(Kind::Conv), genome.count(Kind::Pool), last.height, last.width];
            open.insert((size(&blueprint), order), (longer, state));
        }
    }
    best
}

/// The units of `kind` with the fewest maps or neurons, in each variety that changes a size.
fn narrowest_units(habitat: &Habitat, kind: Kind) -> Vec<Unit> {
    let mut units = vec![Unit { kind, genes: BTreeMap::new() }];
    for (gene, domain) in habitat.free_genes(kind) {
        let values = match (gene, domain) {
            (_, Domain::Reals(range)) => vec![range.min.midpoint(range.max)],
            (Gene::Maps | Gene::Neurons | Gene::Dropout | Gene::Skip, Domain::Wholes(values)) => {
                vec![values[0]]
            }
            (_, Domain::Wholes(values)) => {
                let is_tried = |index: &usize| *index < MOST_VALUES || index + 1 == values.len();
                (0..values.len()).filter(is_tried).map(|index| values[index]).collect()
            }
        };
        let square_side = match gene {
            Gene::Width => Some(Gene::Height),
            Gene::StrideWidth => Some(Gene::StrideHeight),
            _ => None,
        };
        let with_each_value = |unit: &Unit| {
            let values = square_side.map_or_else(|| values.clone(), |side| vec![unit.genes[&side]]);
            let mut variants = vec![unit.clone(); values.len()];
            for (unit, value) in variants.iter_mut().zip(values) {
                unit.genes.insert(*gene, value);
            }
            variants
        };
        units = units.iter().flat_map(with_each_value).collect();
    }
    units.iter_mut().for_each(|unit| habitat.space.tie(unit));
    units
}
