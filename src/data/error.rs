//! What can be wrong with data, in words for the user.

use std::fmt::Display;

/// Its `Display` is the whole message: the file, the cause and the form expected.
#[derive(Debug, thiserror::Error)]
pub enum DataError {
    #[error("{0}")]
    Setting(String),
    #[error("{file}: {problem}")]
    File { file: String, problem: String },
    #[error(
        "{place}: {value} does not fit the other pixel values; expected all of them in 0..1, in 0..255 or in -1..1"
    )]
    PixelRange { place: String, value: f32 },
    #[error(
        "cannot download {address}: {cause}. Download it some other way and save it as {destination}, \
         or set EVOCNN_MIRROR to an address that has it"
    )]
    Download { address: String, cause: String, destination: String },
}

impl DataError {
    pub(super) fn file(file: impl Display, problem: impl Display) -> Self {
        Self::File { file: file.to_string(), problem: problem.to_string() }
    }
}

pub(super) type Result<T> = std::result::Result<T, DataError>;

/// Attaches the name of a file to a library's error.
pub(super) trait InFile<T> {
    fn in_file(self, file: impl Display) -> Result<T>;
}

impl<T, E: Display> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, file: impl Display) -> Result<T> {
        self.map_err(|cause| DataError::file(file, cause))
    }
}

/// The first few of `items`, and how many more there are.
pub(super) fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// "1 image", "2 images".
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
