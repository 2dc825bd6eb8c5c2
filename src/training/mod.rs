//! One training loop for fitness, final and manual training; its optimisers; and scoring.

mod batches;
mod checkpoint;
mod learning;
mod metrics;
pub mod optimizer;
mod pace;
mod recipe;
mod schedule;
mod session;
mod whole_loss;

pub use checkpoint::Checkpoint;
pub use metrics::Scores;
pub use pace::Length;
pub use recipe::Recipe;
pub use schedule::Schedule;
pub use session::{Epoch, Progress, SCORING_WORK, Trained, train};
