//! A run's folder in the hands of the one process that may write to it.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::RunFolder;
use super::budget::Budget;
use super::executor::Queue;
use super::state::State;
use crate::{Error, Result, stored};

const LOCK: &str = ".evocnn-lock";
/// A killed run forgets at most so much of its running time, besides the trainings in flight.
const CLOCK_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Record {
    pub folder: RunFolder,
    /// With the moment up to which its seconds are counted.
    state: Mutex<(State, Instant)>,
    /// The system lets go of it when the process ends, however that happens.
    _lock: File,
}

/// A folder that is locked for a new run.
pub(super) struct Site(RunFolder, File);

fn unwritable(path: &Path, cause: std::io::Error) -> Error {
    Error::unwritable(path, format!("{cause}; give --out a folder that you may write to"))
}

fn lock(folder: &Path) -> Result<File> {
    let path = folder.join(LOCK);
    let file = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .map_err(|cause| Error::unwritable(&path, cause))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(Error::file(folder, "is in use by another evocnn; wait for it to end, or stop it"))
        }
        // Some cluster file systems are mounted without locks.
        Err(TryLockError::Error(cause)) if cause.kind() != ErrorKind::Unsupported => {
            Err(Error::file(&path, format!("cannot be locked: {cause}")))
        }
        _ => Ok(file),
    }
}

impl Site {
    /// `path` must be new or empty, but for what a run left that was killed before it had its config.
    pub fn at(path: &Path) -> Result<Self> {
        let folder = RunFolder::at(path);
        let check_free = || {
            let (lock, mut entries) =
                (path.join(LOCK), fs::read_dir(path).map_err(|cause| unwritable(path, cause))?);
            let is_left_over = |file: &Path| {
                lock.exists() && (file == lock || file == folder.state() || stored::is_partial(file))
            };
            let advice = if folder.config().exists() { ", or go on with `evocnn resume`" } else { "" };
            match entries.all(|entry| entry.is_ok_and(|entry| is_left_over(&entry.path()))) {
                true => Ok(()),
                false => Err(Error::file(
                    path,
                    format!("is not empty, and a run is never overwritten; give --out a new folder{advice}"),
                )),
            }
        };
        fs::create_dir_all(path).map_err(|cause| unwritable(path, cause))?;
        check_free()?;
        let lock = lock(path)?;
        // Another run may have come and gone in between.
        check_free()?;
        stored::sync_name(path);
        Ok(Self(folder, lock))
    }

    /// `<runs>/<name>-<n>`, numbered after all that are there.
    pub fn numbered(runs: &Path, name: &str) -> Result<Self> {
        let unwritable = |cause| unwritable(runs, cause);
        fs::create_dir_all(runs).map_err(unwritable)?;
        let number_of = |entry: fs::DirEntry| {
            entry.file_name().to_str()?.strip_prefix(name)?.strip_prefix('-')?.parse::<u32>().ok()
        };
        let numbers = fs::read_dir(runs).map_err(unwritable)?.flatten().filter_map(number_of);
        let mut number = u64::from(numbers.max().unwrap_or(0));
        loop {
            number += 1;
            let path = runs.join(format!("{name}-{number}"));
            match fs::create_dir(&path) {
                Ok(()) => return Self::at(&path),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(unwritable(cause)),
            }
        }
    }

    pub fn into_record(self, state: State, started: Instant) -> Record {
        Record { folder: self.0, state: Mutex::new((state, started)), _lock: self.1 }
    }
}

impl Record {
    /// Takes over a run that no process has.
    pub fn open(folder: RunFolder) -> Result<Self> {
        let site = Site(folder.clone(), lock(folder.path())?);
        let record = site.into_record(stored::read_json(&folder.state())?, Instant::now());
        if !record.read(State::is_sound) {
            return Err(Error::file(
                &folder.state(),
                "has numbers that no run writes; undo any change to it",
            ));
        }
        record.settle_config()?;
        // A task may be writing its checkpoint just now.
        if !folder.mailbox().0.exists() {
            folder.remove_partial_files();
        }
        Ok(record)
    }

    /// Writes the config that the state holds, if it does. That is how both change as one.
    pub(super) fn settle_config(&self) -> Result<()> {
        let State { pending_config: Some(text), budget, .. } = self.read(State::clone) else { return Ok(()) };
        stored::write_text(&self.folder.config(), &text)?;
        self.update(&budget, |state| state.pending_config = None)
    }

    /// Cancels whatever jobs an earlier driver has left.
    pub(super) fn cancel_jobs(&self) {
        if self.folder.mailbox().0.exists() {
            Queue::of(self.folder.path()).cancel();
        }
    }

    pub(super) fn read<R>(&self, look: impl FnOnce(&State) -> R) -> R {
        look(&self.state.lock().expect("no earlier panic").0)
    }

    /// Makes a `change`, and stores the state with the `budget` and the time as they are now.
    pub(super) fn update(&self, budget: &Budget, change: impl FnOnce(&mut State)) -> Result<()> {
        let (state, counted) = &mut *self.state.lock().expect("no earlier panic");
        state.seconds += std::mem::replace(counted, Instant::now()).elapsed().as_secs_f64();
        state.budget = *budget;
        change(state);
        stored::write_text(&self.folder.state(), &(stored::to_json(state) + "\n"))
    }

    /// Stores the time, unless that has just been done.
    pub(super) fn tick(&self, budget: &Budget) -> Result<()> {
        let is_due = self.state.lock().expect("no earlier panic").1.elapsed() >= CLOCK_INTERVAL;
        if is_due { self.update(budget, |_| ()) } else { Ok(()) }
    }

    /// Takes back so much `time`, which was spent in a queue.
    pub(super) fn discount(&self, time: Duration) {
        self.state.lock().expect("no earlier panic").0.seconds -= time.as_secs_f64();
    }
}
