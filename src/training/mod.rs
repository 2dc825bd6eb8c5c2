//! One training loop for fitness, final and manual training; its optimisers; and scoring.

mod batches;
mod metrics;
pub mod optimizer;
mod schedule;
mod session;

pub use metrics::Scores;
pub use schedule::Schedule;
pub use session::{Epoch, Progress, Recipe, Trained, train};
