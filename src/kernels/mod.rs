//! CPU arithmetic on plain slices, and the only `unsafe` in the crate.
//!
//! **The batch lies in the vector lanes.** A *block* is 32 images, a *cell* is one value of each, and a
//! block is stored as `[row][column][channel]` cells. Weights are broadcast, so every channel count and
//! filter size fills the lanes. Weights are `[filter row][filter column][input channel][map]`.
//!
//! Work is cut into tasks whose sums are added in an order that depends on shapes alone, so the number
//! of threads never changes a result.
#![allow(unsafe_code)]
// Register tiles are arrays indexed in step, which compile best, and read best, as counted loops.
#![allow(clippy::needless_range_loop)]

mod arithmetic;
#[cfg(target_arch = "x86_64")]
mod bf16;
mod convolution;
mod cpu;
mod dense;
mod depthwise;
mod dropout;
mod input;
mod lanes;
mod loss;
mod maps;
mod norm;
mod pages;
mod panels;
mod parallel;
mod plan;
mod pool;
mod scorer;
mod tile;
mod trainer;
mod update;
mod weight_gradient;
mod window;
mod winograd;

#[cfg(test)]
mod tests;

pub use cpu::{Cpu, Instructions};
pub use dropout::Dropout;
pub use loss::{Loss, Targets};
pub use norm::{NORM_EPSILON, SINGLE_VALUE_MOMENTUM};
pub use pages::zeros;
pub use parallel::Helpers;
pub use plan::{Extent, Operation, Plan, Stage};
pub use trainer::{Pass, Trainer};
pub use update::{Rule, Update};
pub use window::{Axis, Window};
