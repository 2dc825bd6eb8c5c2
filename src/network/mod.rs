//! A genome as a Burn module.
//!
//! On our kernels the whole network with its loss is one custom operation ([`fused`]); the same layers built from
//! Burn's own operations ([`plain`]) are the reference that it is tested against.

pub(crate) mod flex;
mod fused;
mod init;
mod model_file;
mod module;
mod plain;
mod plan;
mod stepper;

pub use init::{InitSettings, Initializer};
pub use model_file::{Model, ModelInfo};
pub use module::{Engine, Learner, Network, Weights};
pub use plan::task_of;
pub(crate) use stepper::decays;
pub use stepper::{Stepper, burn_optimizer};
