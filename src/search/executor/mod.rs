//! Where trainings are done: on this machine's threads, or as Slurm jobs.

mod local;
mod mailbox;
mod queue;
mod slurm;
mod task;
mod threads;

pub(super) use local::{check_memory, score_all, trainings_at_once};
pub(super) use mailbox::Mailbox;
pub use queue::cancel_jobs;
pub(super) use queue::{Claim, Queue};
pub(super) use slurm::{Cluster, Watch};
pub use task::run_task;
pub(super) use threads::{run_all, run_alone};
