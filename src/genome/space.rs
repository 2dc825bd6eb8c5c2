//! The genomes that a search may visit: the `[space]` table of a config.

use serde::{Deserialize, Serialize};

use super::unit::MOST_UNITS;
use super::{
    Blueprint, Domain, Form, Gene, GenomeError, Interval, Kind, Limit, Numbers, Padding, PoolingKind, Unit,
};
use crate::Auto;

/// `configs/default.toml` describes each key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Space {
    pub max_params: Limit,
    pub max_macs: Auto<Limit>,
    pub max_memory: Limit,
    pub square: bool,
    pub global_pool: Vec<bool>,
    pub max_flattened: Limit,
    pub weight_mean: Interval,
    pub weight_std: Interval,
    pub conv: ConvSpace,
    pub pool: PoolSpace,
    pub dense: DenseSpace,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConvSpace {
    pub count: Interval<usize>,
    pub forms: Vec<Form>,
    pub maps: Numbers,
    pub size: Numbers,
    pub stride: Numbers,
    pub dilation: Numbers,
    pub padding: Vec<Padding>,
    pub skip: Numbers,
    pub dropout: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PoolSpace {
    pub count: Interval<usize>,
    pub kinds: Vec<PoolingKind>,
    pub size: Numbers,
    /// Empty for a stride equal to the size.
    pub stride: Numbers,
    pub dropout: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DenseSpace {
    pub count: Interval<usize>,
    pub neurons: Numbers,
    pub dropout: Vec<f64>,
}

/// Of a network, given its batch size.
type Size = fn(&Blueprint, usize) -> u64;

/// One limit on size.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    /// Its key in `[space]`.
    pub key: &'static str,
    pub unit: &'static str,
    pub most: u64,
    measure: Size,
    batch_size: usize,
}

impl Bound {
    /// The size that it limits.
    pub fn size(&self, blueprint: &Blueprint) -> u64 {
        (self.measure)(blueprint, self.batch_size)
    }
}

impl Space {
    /// How many units of `kind` a genome may have.
    pub fn count(&self, kind: Kind) -> Interval<usize> {
        match kind {
            Kind::Conv => self.conv.count,
            Kind::Pool => self.pool.count,
            Kind::Dense => self.dense.count,
            Kind::Output => Interval { min: 1, max: 1 },
        }
    }

    /// The gene that `gene` is a copy of, if it does not evolve by itself.
    fn tied_to(&self, kind: Kind, gene: Gene) -> Option<Gene> {
        let strides_by_size = kind == Kind::Pool && self.pool.stride == Numbers::List(Vec::new());
        match gene {
            Gene::StrideHeight if strides_by_size => Some(Gene::Height),
            Gene::StrideWidth if strides_by_size => Some(Gene::Width),
            Gene::Width if self.square => Some(Gene::Height),
            Gene::StrideWidth if self.square => Some(Gene::StrideHeight),
            _ => None,
        }
    }

    /// The config key that rules a gene, and the values it allows.
    fn domain(&self, kind: Kind, gene: Gene) -> (&'static str, Domain) {
        let percents = |rates: &[f64]| Domain::of(rates.iter().map(|rate| 100.0 * rate));
        let (conv, pool) = (&self.conv, &self.pool);
        match (kind, gene) {
            (Kind::Pool, Gene::Height | Gene::Width) => ("pool.size", (&pool.size).into()),
            (Kind::Pool, Gene::StrideHeight | Gene::StrideWidth) => ("pool.stride", (&pool.stride).into()),
            (Kind::Pool, Gene::Dropout) => ("pool.dropout", percents(&pool.dropout)),
            (Kind::Conv, Gene::Dropout) => ("conv.dropout", percents(&conv.dropout)),
            (_, Gene::Dropout) => ("dense.dropout", percents(&self.dense.dropout)),
            (_, Gene::Height | Gene::Width) => ("conv.size", (&conv.size).into()),
            (_, Gene::StrideHeight | Gene::StrideWidth) => ("conv.stride", (&conv.stride).into()),
            (_, Gene::Maps) => ("conv.maps", (&conv.maps).into()),
            (_, Gene::Dilation) => ("conv.dilation", (&conv.dilation).into()),
            (_, Gene::Skip) => ("conv.skip", (&conv.skip).into()),
            (_, Gene::Padding) => {
                ("conv.padding", Domain::of(conv.padding.iter().map(|it| f64::from(*it as u8))))
            }
            (_, Gene::Form) => ("conv.forms", Domain::of(conv.forms.iter().map(|it| f64::from(*it as u8)))),
            (_, Gene::Pooling) => {
                ("pool.kinds", Domain::of(pool.kinds.iter().map(|it| f64::from(*it as u8))))
            }
            (_, Gene::Neurons) => ("dense.neurons", (&self.dense.neurons).into()),
            (_, Gene::GlobalPool) => {
                ("global_pool", Domain::of(self.global_pool.iter().map(|it| f64::from(*it))))
            }
            (_, Gene::Mean) => ("weight_mean", Domain::Reals(self.weight_mean)),
            (_, Gene::Std) => ("weight_std", Domain::Reals(self.weight_std)),
        }
    }

    /// The genes of `kind` that evolve by themselves, with their values.
    pub fn free_genes(&self, kind: Kind) -> Vec<(Gene, Domain)> {
        let free = kind.genes().iter().filter(|gene| self.tied_to(kind, **gene).is_none());
        free.map(|&gene| (gene, self.domain(kind, gene).1)).collect()
    }

    /// Sets the genes that copy another.
    pub fn tie(&self, unit: &mut Unit) {
        for &gene in unit.kind.genes() {
            if let Some(source) = self.tied_to(unit.kind, gene) {
                unit.genes.insert(gene, unit.genes[&source]);
            }
        }
    }

    /// The limits that there are on the size of a network that trains in batches of `batch_size`.
    pub fn bounds(&self, batch_size: usize) -> impl Iterator<Item = Bound> {
        let all: [(_, _, _, Size); 3] = [
            ("max_params", "parameters", self.max_params, |it, _| it.parameters()),
            ("max_macs", "MACs", self.max_macs.0.unwrap_or(Limit(None)), |it, _| it.macs()),
            ("max_memory", "bytes", self.max_memory, Blueprint::training_bytes),
        ];
        let bound = move |(key, unit, limit, measure): (_, _, Limit, _)| {
            Some(Bound { key, unit, most: limit.0?, measure, batch_size })
        };
        all.into_iter().filter_map(bound)
    }

    /// Names the first key that allows no value, or one out of bounds.
    pub fn check(&self) -> Result<(), GenomeError> {
        const MOST: usize = (MOST_UNITS - 1) / 3;
        for kind in [Kind::Conv, Kind::Pool, Kind::Dense, Kind::Output] {
            let (Interval { min, max }, least) = (self.count(kind), usize::from(kind == Kind::Conv));
            if min < least || min > max || max > MOST {
                return Err(GenomeError(format!(
                    "space.{kind}.count is {min} to {max}; expected {least} <= min <= max <= {MOST}"
                )));
            }
            for (gene, domain) in self.free_genes(kind) {
                let key = self.domain(kind, gene).0;
                domain.check(gene).map_err(|problem| GenomeError(format!("space.{key}: {problem}")))?;
            }
        }
        Ok(())
    }
}
