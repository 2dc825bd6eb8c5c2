//! Settings: the built-in configs, a user's file and flags, laid over each other and checked.

mod budget;
mod compute;
mod layers;
mod request;
mod settings;

pub use budget::{BudgetSettings, TimeLimit};
pub use compute::{ComputeSettings, Precision};
pub use layers::Layer;
pub use settings::{FitnessSettings, Settings, TrainingSettings};
