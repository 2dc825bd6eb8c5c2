//! One training loop for fitness, final and manual training; its optimisers; and scoring.

mod batches;
mod metrics;
pub mod optimizer;
mod pace;
mod schedule;
mod session;
mod whole_loss;

pub use metrics::Scores;
pub use pace::Length;
pub use schedule::Schedule;
pub use session::{Epoch, Progress, Recipe, SCORING_WORK, Trained, train};
