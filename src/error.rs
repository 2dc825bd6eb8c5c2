//! The library's errors. Each displays as a whole message.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::data::DataError;
use crate::genome::GenomeError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting or flag that cannot be used.
    #[error("{0}")]
    Setting(String),
    /// A file that cannot be read, written or understood.
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error(transparent)]
    Genome(#[from] GenomeError),
    #[error(transparent)]
    Data(#[from] DataError),
    /// A training that gave no usable network.
    #[error("{0}")]
    Training(String),
    /// A GPU that is missing, full or lost.
    #[error("{0}")]
    Device(String),
    /// Slurm refused a job, or its tasks keep failing.
    #[error("{0}")]
    Cluster(String),
}

impl Error {
    pub(crate) fn file(path: &Path, problem: impl Display) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::file(path, format!("cannot be read: {cause}"))
    }

    pub(crate) fn unwritable(path: &Path, cause: impl Display) -> Self {
        Self::file(path, format!("cannot be written: {cause}"))
    }
}
