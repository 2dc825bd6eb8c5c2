//! What all stored formats share: a version, and writes that never leave half a file.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Result};

/// The most bytes of a genome or a config.
const LARGEST_TEXT: u64 = 16 << 20;
/// Ends the name of a file that is still being written.
const PARTIAL: &str = "evocnn-partial";

/// The version of the stored formats. Reading any other is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Version(u32);

impl Version {
    pub const CURRENT: Self = Self(1);
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (found, current) = (u32::deserialize(deserializer)?, Self::CURRENT.0);
        if found == current {
            return Ok(Self::CURRENT);
        }
        let advice = if found > current { "; upgrade evocnn" } else { "" };
        Err(D::Error::custom(format!(
            "the format is version {found}, and this evocnn reads version {current}{advice}"
        )))
    }
}

pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = |file| {
        DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build(file)
            .take(LARGEST_TEXT)
            .read_to_string(&mut text)
    };
    match File::open(path).and_then(read) {
        Ok(length) if length as u64 == LARGEST_TEXT => {
            Err(Error::file(path, "is over 16 MiB; expected a small text file"))
        }
        Ok(_) => Ok(text),
        Err(cause) => Err(Error::unreadable(path, cause)),
    }
}

/// Parses a JSON object with a `version`. The message names the key at fault.
pub fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    #[derive(Deserialize)]
    #[serde(expecting = "a JSON object")]
    struct Versioned {
        #[serde(rename = "version")]
        _version: Version,
    }
    // The version first: a newer file may differ in anything else.
    serde_json::from_str::<Versioned>(text).map_err(|cause| cause.to_string())?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
        .map_err(|cause| cause.to_string())
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data")
}

/// Reads a JSON file with a `version` that only evocnn writes.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = fs::read_to_string(path).map_err(|cause| Error::unreadable(path, cause))?;
    parse_json(&text).map_err(|problem| Error::file(path, problem))
}

/// Lets `write` fill a file beside `path`, which then takes its place.
pub fn replace(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    // On a cluster, a task that was given up for lost may write the same file as its successor.
    let partial = path.with_added_extension(format!("{:08x}.{PARTIAL}", rand::random::<u32>()));
    let written = write(&partial)
        .and_then(|()| File::options().write(true).open(&partial)?.sync_all())
        .and_then(|()| fs::rename(&partial, path));
    written.map(|()| sync_name(path)).map_err(|cause| {
        let _ = fs::remove_file(&partial);
        Error::unwritable(path, cause)
    })
}

/// Makes a new file's name outlast a power cut, on the systems that can sync a folder.
pub fn sync_name(path: &Path) {
    let _ = File::open(path.with_file_name(".")).and_then(|folder| folder.sync_all());
}

/// Leaves a file alone that has this text already.
pub fn write_text(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes()) {
        return Ok(());
    }
    replace(path, |partial| fs::write(partial, text))
}

/// Whether this is what a process left that was killed in [`replace`].
pub fn is_partial(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == PARTIAL)
}
