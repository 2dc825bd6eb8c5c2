//! GPU arithmetic, launched through Burn's wgpu backend.
//!
//! A search meets new shapes all the time, and each network is too small to fill a card. So there is **one shader**,
//! which reads its shapes from a table of operations. A training is a stream of *levels*, whose operations are
//! independent, and each launch takes the next level of every training at once. No operation depends on what it
//! is launched with, so that changes no result.

mod adapters;
mod device;
mod op;
mod program;
mod region;
mod runs;
mod worker;

pub use adapters::{Adapter, adapters};
pub use device::Gpu;
pub(crate) use runs::Training;
