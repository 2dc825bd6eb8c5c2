//! What evolves, and the network it stands for.
//!
//! A [`Genome`] of real-valued genes decodes to an [`Architecture`], which has a spelling. Placed on an
//! input, that gives a [`Blueprint`]: the one place that works out shapes, parameters, MACs and memory.
//! A [`Space`] says which genomes a search may visit.

mod architecture;
mod blueprint;
mod coding;
mod domain;
mod limit;
mod notation;
mod space;
mod unit;

pub use architecture::{Architecture, Convolution, Form, Layer, Padding, Pooling, PoolingKind};
pub use blueprint::{Blueprint, Placed, Shape, Task};
pub use domain::{Domain, Interval, Numbers};
pub use limit::{Count, Limit, parse_count};
pub use space::{Bound, Space};
pub use unit::{Gene, Genome, Kind, Unit};

/// Why a genome, a spelling or a space stands for no network.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct GenomeError(pub String);
