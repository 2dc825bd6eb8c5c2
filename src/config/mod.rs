//! Settings: the built-in configs, a user's file and flags, laid over each other and checked.

mod budget;
mod compute;
mod device;
mod layers;
mod request;
mod settings;
mod slurm;

pub use budget::{BudgetSettings, TimeLimit};
pub use compute::{ComputeSettings, Executor, Precision};
pub use device::Device;
pub use layers::Layer;
pub use settings::{FitnessSettings, Settings, TrainingSettings};
pub use slurm::SlurmSettings;
