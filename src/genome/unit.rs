//! Genes, units and genomes.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::GenomeError;

/// The most units of a genome, the output included.
pub(super) const MOST_UNITS: usize = 64;

/// The kinds of unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Conv,
    Pool,
    Dense,
    /// The last layer, with one output for each class.
    Output,
}

/// Every gene is a real number. All but `Mean` and `Std` are rounded when decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Gene {
    Maps,
    Neurons,
    Height,
    Width,
    StrideHeight,
    StrideWidth,
    Dilation,
    /// 0 is SAME, 1 is VALID.
    Padding,
    /// 0 is standard, 1 is depthwise separable, 2 is transposed.
    Form,
    /// How many convolutions, ending with this one, a skip connection goes around.
    Skip,
    /// 0 is max, 1 is average.
    Pooling,
    /// 1 puts global average pooling before the fully connected layers.
    GlobalPool,
    /// In percent: of the unit's result, or for the output unit, of the global pooling's.
    Dropout,
    Mean,
    Std,
}

impl Kind {
    /// The genes that a unit of this kind has.
    pub fn genes(self) -> &'static [Gene] {
        use Gene::*;
        match self {
            Self::Conv => &[
                Maps,
                Height,
                Width,
                StrideHeight,
                StrideWidth,
                Dilation,
                Padding,
                Form,
                Skip,
                Dropout,
                Mean,
                Std,
            ],
            Self::Pool => &[Height, Width, StrideHeight, StrideWidth, Pooling, Dropout],
            Self::Dense => &[Neurons, Dropout, Mean, Std],
            Self::Output => &[GlobalPool, Dropout, Mean, Std],
        }
    }

    /// Whether units of this kind belong to the first part of a genome.
    pub fn is_spatial(self) -> bool {
        matches!(self, Self::Conv | Self::Pool)
    }
}

impl Gene {
    /// The decoded values that any network may have.
    pub fn bounds(self) -> RangeInclusive<f64> {
        match self {
            Self::Maps => 1.0..=4096.0,
            Self::Neurons => 1.0..=65536.0,
            Self::Height | Self::Width | Self::StrideHeight | Self::StrideWidth => 1.0..=256.0,
            Self::Dilation => 1.0..=64.0,
            Self::Padding | Self::Pooling | Self::GlobalPool => 0.0..=1.0,
            Self::Form => 0.0..=2.0,
            Self::Skip => 0.0..=8.0,
            Self::Dropout => 0.0..=95.0,
            Self::Mean => -100.0..=100.0,
            Self::Std => 0.0..=100.0,
        }
    }

    /// Says what is wrong with a decoded value, if anything is.
    pub(super) fn check(self, value: f64) -> Result<(), String> {
        let bounds = self.bounds();
        match bounds.contains(&value) {
            true => Ok(()),
            false => Err(format!("`{self}` is {value}; expected {} to {}", bounds.start(), bounds.end())),
        }
    }

    fn decode(self, value: f64) -> f64 {
        if matches!(self, Self::Mean | Self::Std) { value } else { value.round() }
    }
}

/// One layer's genes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unit {
    pub kind: Kind,
    /// Exactly [`Kind::genes`].
    pub genes: BTreeMap<Gene, f64>,
}

impl Unit {
    /// A gene as a whole number.
    pub fn whole(&self, gene: Gene) -> usize {
        self.genes[&gene].round() as usize
    }

    fn check(&self) -> Result<(), String> {
        let own = self.kind.genes();
        if let Some(gene) = own.iter().find(|gene| !self.genes.contains_key(gene)) {
            return Err(format!("the gene `{gene}` is missing"));
        }
        self.genes.iter().try_for_each(|(gene, value)| match own.contains(gene) {
            true => gene.check(gene.decode(*value)),
            false => Err(format!("this kind of unit has no gene `{gene}`")),
        })
    }
}

/// Convolution and pooling units, then fully connected units, then the output unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Unit>")]
pub struct Genome(Vec<Unit>);

impl Genome {
    pub fn units(&self) -> &[Unit] {
        &self.0
    }

    /// With dropout at this `rate`, from 0 to 0.95, after each pooling unit that has none.
    pub(crate) fn with_dropout(&self, rate: f64) -> Self {
        let mut units = self.0.clone();
        for unit in units.iter_mut().filter(|unit| unit.kind == Kind::Pool && unit.whole(Gene::Dropout) == 0)
        {
            unit.genes.insert(Gene::Dropout, 100.0 * rate);
        }
        Self(units)
    }

    /// How many units are of `kind`.
    pub fn count(&self, kind: Kind) -> usize {
        self.0.iter().filter(|unit| unit.kind == kind).count()
    }
}

impl TryFrom<Vec<Unit>> for Genome {
    type Error = GenomeError;

    fn try_from(units: Vec<Unit>) -> Result<Self, GenomeError> {
        if !(2..=MOST_UNITS).contains(&units.len()) {
            return Err(GenomeError(format!(
                "the network has {} units; expected 2 to {MOST_UNITS}",
                units.len()
            )));
        }
        for (index, unit) in units.iter().enumerate() {
            let misplaced = (unit.kind == Kind::Output) != (index + 1 == units.len())
                || (unit.kind.is_spatial() && index > 0 && !units[index - 1].kind.is_spatial());
            let order = "it is out of place; expected conv and pool units, then dense units, then one output";
            let checked = if misplaced { Err(order.to_owned()) } else { unit.check() };
            checked
                .map_err(|problem| GenomeError(format!("unit {} ({}): {problem}", index + 1, unit.kind)))?;
        }
        Ok(Self(units))
    }
}
