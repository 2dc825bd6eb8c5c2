//! Designs convolutional networks by evolution, after Sun, Xue, Zhang and Yen (EvoCNN).
//!
//! A [`Runner`] searches, trains and resumes; a [`Predictor`] labels images; [`export`] writes ONNX and source code.
//!
//! ```no_run
//! use evocnn::config::Settings;
//! use evocnn::data::ImageFile;
//! use evocnn::{Predictor, Runner};
//!
//! let settings = Settings::new("default", &["data.dataset=photos/", "budget.time=5m"])?;
//! let outcome = Runner::new().evolve(settings)?;
//! let predictor = Predictor::open(outcome.folder.model())?;
//! for prediction in predictor.predict_files(&ImageFile::list("new/".as_ref())?)? {
//!     println!("{}", predictor.label(&prediction?));
//! }
//! # Ok::<(), evocnn::Error>(())
//! ```
//!
//! [`evolution::Operators`] replaces fitness, selection, crossover, mutation or survival. `docs/library.md` says
//! which items are meant to stay as they are, and `docs/architecture.md` how the modules build on each other.

mod auto;
pub mod config;
pub mod data;
mod error;
pub mod evolution;
pub mod export;
pub mod genome;
#[cfg(feature = "gpu")]
pub mod gpu;
pub mod kernels;
pub mod network;
mod predictor;
pub mod report;
mod runner;
pub mod search;
mod stored;
pub mod text;
mod threads;
pub mod training;

pub use auto::Auto;
pub use error::{Error, Result};
pub use predictor::{Prediction, Predictor, open_model};
pub use runner::{Design, Runner};
pub use threads::with_threads;

const VERSION: &str = env!("CARGO_PKG_VERSION");
