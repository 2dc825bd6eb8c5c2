//! Runs: a search and the training of its winner, or one manual training, each recorded in a folder.

mod augment;
mod budget;
mod candidate;
mod evolve;
mod executor;
mod genome_file;
mod model;
mod run;
mod run_folder;
mod sizing;

pub use candidate::{Candidate, Trial};
pub use evolve::{Event, Generation, Outcome, Search};
pub use genome_file::GenomeFile;
pub use model::Summary;
pub use run::Run;
pub use run_folder::RunFolder;
