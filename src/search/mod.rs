//! Runs: a search and the training of its winner, or one manual training, each recorded in a folder.
//!
//! A score is a pure function of genome, data and settings. So the journal of scored candidates, replayed through the
//! same evolution, is the search's checkpoint, and it does not matter which thread or node did a training.

mod augment;
mod budget;
mod candidate;
mod event;
mod evolve;
mod executor;
mod extension;
mod genome_file;
mod journal;
mod ledger;
mod model;
mod open_run;
mod order;
mod outcome;
mod record;
mod regularization;
mod run;
mod run_folder;
mod sizing;
mod state;

pub use candidate::{Candidate, Trial};
pub use event::{Event, Generation, Plan, Start};
pub use executor::{cancel_jobs, run_task};
pub use extension::Extension;
pub use genome_file::GenomeFile;
pub use outcome::{Outcome, SearchSummary};
pub use run_folder::RunFolder;
pub use sizing::sample;
pub(crate) use {open_run::Host, open_run::OpenRun, record::Record, run::Run};
