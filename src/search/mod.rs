//! Runs: a search and the training of its winner, or one manual training, each recorded in a folder.

mod candidate;
mod evolve;
mod executor;
mod genome_file;
mod model;
mod run_folder;

pub use candidate::Candidate;
pub use evolve::{Event, Generation, Outcome, Search, first_population};
pub use genome_file::GenomeFile;
pub use model::{Summary, check_memory, train_model};
pub use run_folder::RunFolder;
