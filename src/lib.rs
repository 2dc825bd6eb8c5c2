//! Designs convolutional networks by evolution, after Sun, Xue, Zhang and Yen (EvoCNN).
//!
//! `docs/architecture.md` describes the layers of the crate; each module uses only those that come before it
//! there.

mod auto;
pub mod config;
pub mod data;
mod error;
pub mod evolution;
pub mod genome;
pub mod kernels;
pub mod network;
pub mod search;
mod stored;
pub mod training;

pub use auto::Auto;
pub use error::{Error, Result};
