//! The download cache. A file enters it only whole and with the right checksum.

use crate::data::error::{DataError, InFile, Result};
use crate::data::source::{DataEvent, Report};
use flate2::read::MultiGzDecoder;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, sync::Arc, thread};

const ATTEMPTS: u32 = 3;
/// Several times the largest file, packed or unpacked: a server cannot fill the disk.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub(super) struct Remote {
    pub base: &'static str,
    pub name: &'static str,
    pub checksum: Checksum,
}

#[derive(Clone, Copy)]
pub(super) enum Checksum {
    Sha1(&'static str),
    Sha256(&'static str),
    /// Of the content of a gzip file, since copies of it are packed differently.
    UnpackedSha256(&'static str),
}

impl Checksum {
    fn verify(self, file: &mut File) -> io::Result<()> {
        file.rewind()?;
        let (found, expected) = match self {
            Self::Sha1(expected) => (digest::<Sha1>(file), expected),
            Self::Sha256(expected) => (digest::<Sha256>(file), expected),
            Self::UnpackedSha256(expected) => (digest::<Sha256>(MultiGzDecoder::new(file)), expected),
        };
        match found {
            Ok(found) if found == expected => Ok(()),
            Ok(found) => Err(io::Error::other(format!("its checksum is {found}, expected {expected}"))),
            Err(cause) => Err(io::Error::other(format!("its checksum cannot be taken ({cause})"))),
        }
    }
}

fn digest<D: Digest>(content: impl Read) -> io::Result<String> {
    let mut hasher = D::new();
    for_each_block(content.take(MAX_BYTES), |block| {
        hasher.update(block);
        Ok(())
    })?;
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

fn for_each_block(
    mut content: impl Read,
    mut consume: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match content.read(&mut buffer)? {
            0 => return Ok(()),
            count => consume(&buffer[..count])?,
        }
    }
}

/// Where downloads are kept, and where they come from.
#[derive(Clone, Debug)]
pub struct Cache {
    pub folder: PathBuf,
    /// A base address that replaces every download's own.
    pub mirror: Option<String>,
    /// How long a server may stay silent.
    pub timeout: Duration,
}

impl Cache {
    /// The folder that `EVOCNN_DATA_DIR` names, or else the platform's cache, and the mirror `EVOCNN_MIRROR`.
    pub fn from_environment() -> Self {
        let named = env::var_os("EVOCNN_DATA_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Self {
            folder: named
                .unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(|| ".cache".into()).join("evocnn")),
            mirror: env::var("EVOCNN_MIRROR").ok().filter(|address| !address.is_empty()),
            timeout: Duration::from_secs(15),
        }
    }

    pub(super) fn has(&self, remote: &Remote) -> bool {
        self.folder.join(remote.name).is_file()
    }

    pub(super) fn fetch(&self, remote: &Remote, report: Report) -> Result<PathBuf> {
        let path = self.folder.join(remote.name);
        if self.has(remote) {
            // Users put files here by hand, so each use checks them.
            match remote.checksum.verify(&mut File::open(&path).in_file(path.display())?) {
                Ok(()) => return Ok(path),
                Err(cause) => report(DataEvent::Note(format!(
                    "{} is damaged: {cause}; downloading it again",
                    path.display()
                ))),
            }
        }
        let unwritable = |cause| {
            DataError::file(
                self.folder.display(),
                format!("cannot keep downloads here: {cause}; set EVOCNN_DATA_DIR to another folder"),
            )
        };
        fs::create_dir_all(&self.folder).map_err(unwritable)?;
        let address = format!(
            "{}/{}",
            self.mirror.as_deref().unwrap_or(remote.base).trim_end_matches('/'),
            remote.name
        );
        let mut attempt = 1;
        loop {
            // A file without a name vanishes even if the process is killed.
            let mut file = tempfile::tempfile_in(&self.folder).map_err(unwritable)?;
            match self.download(remote, &address, &mut file, report) {
                Ok(()) => return self.keep(file, &path).map(|()| path).map_err(unwritable),
                Err(cause)
                    if attempt < ATTEMPTS && !matches!(cause, ureq::Error::StatusCode(403 | 404 | 410)) =>
                {
                    report(DataEvent::Note(format!("{address}: {cause}; trying again")));
                    thread::sleep(Duration::from_millis(400) * attempt);
                    attempt += 1;
                }
                Err(cause) => {
                    let destination = path.display().to_string();
                    return Err(DataError::Download { address, cause: cause.to_string(), destination });
                }
            }
        }
    }

    fn download(
        &self,
        remote: &Remote,
        address: &str,
        file: &mut File,
        report: Report,
    ) -> std::result::Result<(), ureq::Error> {
        #[allow(
            deprecated,
            reason = "ring lacks only post-quantum key exchange, which public, checksummed files do not need"
        )]
        let cryptography = Arc::new(rustls::crypto::ring::default_provider());
        let agent = ureq::Agent::config_builder()
            .tls_config(
                ureq::tls::TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography).build(),
            )
            .timeout_resolve(Some(self.timeout))
            .timeout_connect(Some(self.timeout))
            .timeout_per_read(Some(self.timeout))
            .build()
            .new_agent();
        let body = agent.get(address).call()?.into_body();
        let progress =
            |done, total| report(DataEvent::Downloading { file: remote.name.to_owned(), done, total });
        let (mut done, total) = (0, body.content_length());
        for_each_block(body.into_reader().take(MAX_BYTES), |block| {
            progress(done, total);
            done += block.len() as u64;
            file.write_all(block)
        })?;
        progress(done, Some(done));
        Ok(remote.checksum.verify(file)?)
    }

    /// Gives the file its name in one step, so that no other process sees a part of it.
    fn keep(&self, mut file: File, path: &Path) -> io::Result<()> {
        // `File::create_new` gives the usual permissions; a cache may be shared between users.
        let mut named = tempfile::Builder::new().make_in(&self.folder, |path| File::create_new(path))?;
        file.rewind()?;
        io::copy(&mut file, &mut named)?;
        named.persist(path)?;
        Ok(())
    }
}

#[cfg(test)]
#[path = "download_tests.rs"]
mod tests;
