//! The values that a search may give one gene.

use serde::{Deserialize, Serialize};

use super::Gene;

/// A closed range of reals.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interval<T = f64> {
    pub min: T,
    pub max: T,
}

/// Whole numbers, as a config writes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "expected a whole number, a list such as [3, 5], or a range such as { min = 8, max = 64, step = 8 }"
)]
pub enum Numbers {
    One(u32),
    List(Vec<u32>),
    Range { min: u32, max: u32, step: Option<std::num::NonZeroUsize> },
}

/// A gene's values, laid along an interval of *positions* on which the real-valued operators work.
#[derive(Clone, Debug, PartialEq)]
pub enum Domain {
    /// Each value is its own position.
    Reals(Interval),
    /// Ascending whole numbers. Each has a stretch of length 1, and the gene keeps its offset within that.
    Wholes(Vec<f64>),
}

/// Just under a half, so that every offset rounds back to its own whole number.
const LARGEST_OFFSET: f64 = 0.499;

impl Domain {
    pub(super) fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().map(f64::round).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        Self::Wholes(values)
    }

    /// The range of positions.
    pub fn positions(&self) -> Interval {
        match self {
            Self::Reals(interval) => *interval,
            Self::Wholes(values) if values.len() == 1 => Interval { min: 0.0, max: 0.0 },
            Self::Wholes(values) => Interval { min: -0.5, max: values.len() as f64 - 0.5 },
        }
    }

    /// The position of `value`, or of the nearest value that is allowed.
    pub fn position_of(&self, value: f64) -> f64 {
        let position = match self {
            Self::Reals(_) => value,
            Self::Wholes(values) => {
                let index = values.partition_point(|allowed| *allowed < value.round()).min(values.len() - 1);
                let index = if index > 0 && value - values[index - 1] < values[index] - value {
                    index - 1
                } else {
                    index
                };
                index as f64 + (value - value.round())
            }
        };
        position.clamp(self.positions().min, self.positions().max)
    }

    pub fn value_at(&self, position: f64) -> f64 {
        match self {
            Self::Reals(_) => position,
            Self::Wholes(values) => {
                let index = position.round().clamp(0.0, values.len() as f64 - 1.0);
                values[index as usize] + (position - index).clamp(-LARGEST_OFFSET, LARGEST_OFFSET)
            }
        }
    }

    pub(super) fn check(&self, gene: Gene) -> Result<(), String> {
        let ends = match self {
            Self::Reals(Interval { min, max }) => (min <= max).then_some([min, max]),
            Self::Wholes(values) => values.first().zip(values.last()).map(Into::into),
        };
        let ends = ends.ok_or("it allows no value; expected at least one, and min at most max")?;
        ends.into_iter().try_for_each(|value| gene.check(*value))
    }
}

impl From<&Numbers> for Domain {
    fn from(numbers: &Numbers) -> Self {
        match numbers {
            Numbers::One(value) => Self::of([f64::from(*value)]),
            Numbers::List(values) => Self::of(values.iter().copied().map(f64::from)),
            Numbers::Range { min, max, step } => {
                // A longer range than this is out of every gene's bounds, and refused as such.
                let values = (*min..=*max).step_by(step.map_or(1, usize::from)).take(1 << 17);
                Self::of(values.map(f64::from))
            }
        }
    }
}
