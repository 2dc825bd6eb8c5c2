//! A genome as a Burn module.
//!
//! The same network runs on our kernels, on our shader, or built from Burn's own operations, which are the reference
//! that the others are tested against.

mod engine;
pub(crate) mod flex;
mod fused;
mod init;
mod model_file;
mod module;
mod plain;
mod plan;
mod stepper;
mod tensor_file;

pub(crate) use engine::GPU_LANES;
pub use engine::{Backend, Engine};
pub use init::{InitSettings, Initializer};
pub use model_file::{Model, ModelInfo};
pub use module::{Learner, Network, Weights};
pub use plan::task_of;
pub(crate) use plan::{plan, weight_shape};
pub(crate) use stepper::decays;
pub use stepper::{Lesson, Stepper, updated};
pub(crate) use tensor_file::TensorFile;
