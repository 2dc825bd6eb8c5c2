//! One view of the files in a folder, a zip or tar archive, or a single file.

use super::error::{DataError, InFile, Result};
use super::limits;
use flate2::read::MultiGzDecoder;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use walkdir::WalkDir;
use zip::ZipArchive;

/// Deflate cannot shrink anything more than this, whatever a header claims.
const MAX_DEFLATE_RATIO: u64 = 1032;

pub(super) struct Entry {
    /// The path inside the folder or archive, with `/` between its parts.
    pub name: String,
    /// The path to show in a message.
    pub shown: String,
    pub size: u64,
    place: Place,
}

enum Place {
    Disk(PathBuf),
    Zip(Arc<ZipArchive<SharedFile>>, usize),
    Tar(SharedFile),
}

impl Entry {
    pub fn on_disk(path: &Path, name: String) -> Self {
        // A file that cannot be examined fails later, when and if it is read.
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        Self { name, shown: path.display().to_string(), size, place: Place::Disk(path.to_owned()) }
    }

    pub fn path_on_disk(&self) -> Option<&Path> {
        if let Place::Disk(path) = &self.place { Some(path) } else { None }
    }

    pub fn folder(&self) -> &str {
        self.name.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// The file's name in lower case and without `.gz`, as the part before its extension and the extension.
    pub fn stem_and_extension(&self) -> (String, String) {
        let name = self.file_name().to_lowercase();
        let name = name.strip_suffix(".gz").unwrap_or(&name);
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        (stem.to_owned(), extension.to_owned())
    }

    pub fn stem(&self) -> String {
        self.stem_and_extension().0
    }

    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        extensions.contains(&self.stem_and_extension().1.as_str())
    }

    pub fn is_archive(&self) -> bool {
        self.has_extension(&["zip", "npz", "tar", "tgz"])
    }

    fn is_gzipped(&self) -> bool {
        let name = self.name.to_lowercase();
        name.ends_with(".gz") || name.ends_with(".tgz")
    }

    /// The most bytes that [`Self::read`] can give, against which to hold what a header claims.
    pub fn most_bytes(&self) -> u64 {
        if self.is_gzipped() { self.size.saturating_mul(MAX_DEFLATE_RATIO) } else { self.size }
    }

    /// Gives `consume` the file's content, unpacked if its name ends in `.gz`.
    pub fn read<T>(&self, consume: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        let mut archive;
        let stored: Box<dyn Read> = match &self.place {
            Place::Disk(path) => Box::new(File::open(path).in_file(&self.shown)?),
            Place::Zip(shared, index) => {
                archive = ZipArchive::clone(shared);
                Box::new(archive.by_index(*index).in_file(&self.shown)?)
            }
            Place::Tar(file) => Box::new(file.clone().take(self.size)),
        };
        let content: Box<dyn Read> =
            if self.is_gzipped() { Box::new(MultiGzDecoder::new(stored)) } else { stored };
        consume(&mut content.take(limits::MAX_UNPACKED_BYTES))
    }

    /// The first `limit` bytes.
    pub fn bytes(&self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.size.min(limit).min(1 << 26) as usize);
        self.read(|content| content.take(limit).read_to_end(&mut bytes).in_file(&self.shown))?;
        Ok(bytes)
    }
}

/// Whether a path is something that an operating system, an editor or a file server left behind.
fn is_clutter(name: &str) -> bool {
    const NAMES: [&str; 7] =
        ["__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"];
    name.split('/').any(|part| {
        part.starts_with('.')
            || part.starts_with("~$")
            || part.ends_with('~')
            || NAMES.contains(&&*part.to_lowercase())
    })
}

/// The files of a folder or an archive, or the one file that `path` is, sorted by name and without clutter.
pub(super) fn list(path: &Path) -> Result<Vec<Entry>> {
    if path.is_dir() {
        return list_folder(path, usize::MAX);
    }
    let file = Entry::on_disk(path, path.file_name().unwrap_or_default().to_string_lossy().into_owned());
    if !file.is_archive() {
        return Ok(vec![file]);
    }
    let members = if file.has_extension(&["zip", "npz"]) { list_zip(path)? } else { list_tar(&file)? };
    let entry = |(name, size, place): Member| {
        let name = name.replace('\\', "/").trim_start_matches("./").trim_start_matches('/').to_owned();
        Entry { shown: format!("{}/{name}", file.shown), name, size, place }
    };
    let mut entries: Vec<Entry> =
        members.into_iter().map(entry).filter(|entry| !is_clutter(&entry.name)).collect();
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

pub(super) fn list_folder(root: &Path, depth: usize) -> Result<Vec<Entry>> {
    let wanted =
        |found: &walkdir::DirEntry| found.depth() == 0 || !is_clutter(&found.file_name().to_string_lossy());
    let mut entries = Vec::new();
    for found in WalkDir::new(root).follow_links(true).max_depth(depth).into_iter().filter_entry(wanted) {
        let path = match found {
            Ok(found) if found.file_type().is_file() => found.into_path(),
            Ok(_) => continue,
            Err(error) if error.loop_ancestor().is_some() => continue,
            // A link to nothing is listed, so that it is named and skipped like any unreadable file.
            Err(error) => match error.path().filter(|path| !path.exists() && *path != root) {
                Some(path) => path.to_owned(),
                None => return Err(error).in_file(root.display()),
            },
        };
        let parts: Vec<_> =
            path.strip_prefix(root).unwrap_or(&path).iter().map(|part| part.to_string_lossy()).collect();
        entries.push(Entry::on_disk(&path, parts.join("/")));
        limits::check_count(root.display(), entries.len() as u64)?;
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

type Member = (String, u64, Place);

fn list_zip(path: &Path) -> Result<Vec<Member>> {
    let damaged = |cause| {
        DataError::file(path.display(), format!("not a whole zip archive; it may be truncated ({cause})"))
    };
    let file = File::open(path).in_file(path.display())?;
    let length = file.metadata().in_file(path.display())?.len();
    let archive = Arc::new(ZipArchive::new(SharedFile::new(file)).map_err(damaged)?);
    limits::check_count(path.display(), archive.len() as u64)?;
    let (mut members, mut unpacked) = (Vec::new(), 0u64);
    for index in 0..archive.len() {
        let member = archive.by_index_data(index).map_err(damaged)?;
        unpacked = unpacked.saturating_add(member.size());
        limits::check_unpacked(path.display(), unpacked)?;
        if member.encrypted() {
            return Err(DataError::file(path.display(), "needs a password; unpack it and name the folder"));
        }
        if !member.is_dir() && !member.is_symlink() {
            let size =
                member.size().min(member.compressed_size().min(length).saturating_mul(MAX_DEFLATE_RATIO));
            members.push((
                member.name().map_err(damaged)?.into_owned(),
                size,
                Place::Zip(archive.clone(), index),
            ));
        }
    }
    Ok(members)
}

/// A gzipped tar cannot be read out of order, so the members go into one nameless temporary file.
fn list_tar(archive: &Entry) -> Result<Vec<Member>> {
    let shown = &archive.shown;
    let failed =
        |cause: io::Error| DataError::file(shown, format!("cannot unpack this tar archive: {cause}"));
    let mut spool = tempfile::tempfile().map_err(failed)?;
    let shared = SharedFile::new(spool.try_clone().map_err(failed)?);
    archive.read(|content| {
        let (mut members, mut position) = (Vec::new(), 0u64);
        for member in tar::Archive::new(BufReader::new(content)).entries().map_err(failed)? {
            let mut member = member.map_err(failed)?;
            if member.header().entry_type().is_file() {
                limits::check_unpacked(shown, position.saturating_add(member.size()))?;
                limits::check_count(shown, members.len() as u64)?;
                let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
                let size = io::copy(&mut member, &mut spool).map_err(failed)?;
                members.push((name, size, Place::Tar(SharedFile { position, ..shared.clone() })));
                position += size;
            }
        }
        Ok(members)
    })
}

/// An open file with a position of its own, so that threads can read different members of one archive.
#[derive(Clone)]
struct SharedFile {
    file: Arc<Mutex<File>>,
    position: u64,
}

impl SharedFile {
    fn new(file: File) -> Self {
        Self { file: Arc::new(Mutex::new(file)), position: 0 }
    }

    fn at_position<T>(&self, act: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        act(&mut file)
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.at_position(|file| file.read(buffer))?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.at_position(|file| file.seek(to))?;
        Ok(self.position)
    }
}
