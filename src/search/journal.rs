//! A file of JSON lines, each of which is on disk before it counts. Only their places are kept in memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, stored};

pub(super) trait Entry: Serialize + DeserializeOwned {
    type Key: Ord;

    fn key(&self) -> Self::Key;
}

/// Shows each whole line with its place to `visit`, and returns where the last one ends. A missing file has none.
pub(super) fn scan<T: DeserializeOwned>(path: &Path, mut visit: impl FnMut(T, Range<u64>)) -> Result<u64> {
    let mut reader = match File::open(path) {
        Ok(file) => BufReader::new(file),
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(0),
        Err(cause) => return Err(Error::unreadable(path, cause)),
    };
    let (mut line, mut end) = (Vec::new(), 0);
    for number in 1.. {
        line.clear();
        reader.read_until(b'\n', &mut line).map_err(|cause| Error::unreadable(path, cause))?;
        // A kill leaves a line without its end; a power cut may leave zeros in it.
        if !line.ends_with(b"\n") || (line.contains(&0) && reader.fill_buf().is_ok_and(<[u8]>::is_empty)) {
            break;
        }
        let place = end..end + line.len() as u64;
        end = place.end;
        if !line.trim_ascii().is_empty() {
            let entry = stored::parse_json(&String::from_utf8_lossy(&line));
            visit(
                entry.map_err(|problem| {
                    Error::file(path, format!("line {number} cannot be used: {problem}"))
                })?,
                place,
            );
        }
    }
    Ok(end)
}

pub(super) struct Journal<T: Entry> {
    path: PathBuf,
    index: Mutex<Index<T::Key>>,
}

struct Index<K> {
    places: BTreeMap<K, Range<u64>>,
    end: u64,
}

impl<T: Entry> Journal<T> {
    pub fn open(path: PathBuf) -> Result<Self> {
        let mut places = BTreeMap::new();
        let end = scan(&path, |entry: T, place| places.extend([(entry.key(), place)]))?;
        Ok(Self { path, index: Mutex::new(Index { places, end }) })
    }

    fn index(&self) -> MutexGuard<'_, Index<T::Key>> {
        self.index.lock().expect("no earlier panic")
    }

    pub fn len(&self) -> usize {
        self.index().places.len()
    }

    pub fn get(&self, key: &T::Key) -> Result<Option<T>> {
        let read = |place: &Range<u64>| -> io::Result<T> {
            Ok(serde_json::from_slice(&read_at(&File::open(&self.path)?, place)?)?)
        };
        self.index()
            .places
            .get(key)
            .map(read)
            .transpose()
            .map_err(|cause| Error::unreadable(&self.path, cause))
    }

    pub fn append(&self, entry: &T) -> Result<()> {
        let (line, mut index) = (stored::to_json(entry) + "\n", self.index());
        let place = index.end..index.end + line.len() as u64;
        let append = || -> io::Result<()> {
            let mut file = File::options().create(true).write(true).truncate(false).open(&self.path)?;
            // Drops what an earlier write left of its line.
            if file.seek(SeekFrom::End(0))? != place.start {
                file.set_len(place.start)?;
                file.seek(SeekFrom::End(0))?;
            }
            file.write_all(line.as_bytes())?;
            file.sync_data()
        };
        append().map_err(|cause| Error::unwritable(&self.path, cause))?;
        if place.start == 0 {
            stored::sync_name(&self.path);
        }
        index.end = place.end;
        index.places.insert(entry.key(), place);
        Ok(())
    }

    /// Puts the lines in the order of their keys, which unlike that of their arrival is the same in every repeat.
    pub fn sort(self) -> Result<()> {
        let index = self.index();
        if index.places.values().is_sorted_by_key(|place| place.start) {
            return Ok(());
        }
        stored::replace(&self.path, |partial| {
            let (file, mut sorted) = (File::open(&self.path)?, BufWriter::new(File::create(partial)?));
            index.places.values().try_for_each(|place| sorted.write_all(&read_at(&file, place)?))?;
            sorted.flush()
        })
    }
}

fn read_at(mut file: &File, place: &Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (place.end - place.start) as usize];
    file.seek(SeekFrom::Start(place.start))?;
    file.read_exact(&mut bytes).map(|()| bytes)
}
