//! A part of the GPU's memory, with the queue of commands that work on it.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, mpsc};

use super::op::Level;
use crate::{Error, Result};

/// Transfers must start at a multiple of so many words.
pub(super) const ALIGNMENT: usize = 64;
/// The commands that a training may be ahead of the GPU.
pub(super) const MOST_QUEUED: usize = 1024;
/// Bounds the memory that a transfer is staged in.
const LARGEST_TRANSFER: usize = 1 << 22;

/// Places are counted in words from the start of the memory.
pub(super) enum Command {
    Run(Level),
    Write(usize, Vec<u32>),
    Read(Range<usize>, mpsc::Sender<Vec<f32>>),
}

/// What trainings share with the thread that drives the GPU.
pub(super) struct Exchange {
    /// In words.
    pub capacity: usize,
    board: Mutex<Board>,
    pub changed: Condvar,
}

#[derive(Default)]
pub(super) struct Board {
    /// By its start, each region's end and commands.
    pub regions: BTreeMap<usize, (usize, VecDeque<Command>)>,
    pub failure: Option<String>,
}

impl Exchange {
    pub fn new(capacity: usize) -> Self {
        Self { capacity: capacity / ALIGNMENT * ALIGNMENT, board: Mutex::default(), changed: Condvar::new() }
    }

    pub fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().expect("no earlier panic")
    }

    /// Makes all work fail, now and from now on.
    pub fn fail(&self, cause: &dyn Display) {
        let (cause, mut board) = (cause.to_string(), self.board());
        // What follows is Burn's backtrace.
        let cause = cause.split("Backtrace").next().unwrap_or_default().split_whitespace();
        board.failure.get_or_insert(Vec::from_iter(cause).join(" "));
        board.regions.values_mut().for_each(|(_, commands)| commands.clear());
        self.changed.notify_all();
    }
}

impl Board {
    fn error(&self) -> Error {
        let cause = self.failure.as_deref().unwrap_or("it gave no answer");
        Error::Device(format!("the GPU failed, or ran out of memory: {cause}"))
    }
}

pub(super) struct Region {
    exchange: Arc<Exchange>,
    pub start: usize,
}

/// Values that are on their way from the GPU.
pub(super) struct Reading(Arc<Exchange>, mpsc::Receiver<Vec<f32>>, usize);

impl Reading {
    pub fn wait(self) -> Result<Vec<f32>> {
        let values: Vec<f32> = self.1.iter().flatten().collect();
        let board = self.0.board();
        if values.len() == self.2 && board.failure.is_none() { Ok(values) } else { Err(board.error()) }
    }
}

impl Region {
    /// The first gap of so many `words`.
    pub fn new(exchange: &Arc<Exchange>, words: usize) -> Result<Self> {
        let (words, mut board, mut start) = (words.next_multiple_of(ALIGNMENT), exchange.board(), 0);
        for (next, (end, _)) in &board.regions {
            if start + words <= *next {
                break;
            }
            start = *end;
        }
        if start + words > exchange.capacity {
            let [more, used, most] = [words, start, exchange.capacity].map(|words| words.div_ceil(1 << 18));
            return Err(Error::Device(format!(
                "out of GPU memory: {more} MiB are needed besides {used} in use, and this adapter lends at most {most}; \
                 choose a smaller network, --batch-size or --image-size, or --device cpu"
            )));
        }
        board.regions.insert(start, (start + words, VecDeque::new()));
        Ok(Self { exchange: exchange.clone(), start })
    }

    fn push(&self, commands: impl IntoIterator<Item = Command>) -> Result<()> {
        let is_full = |board: &mut Board| board.regions[&self.start].1.len() >= MOST_QUEUED;
        let mut board =
            self.exchange.changed.wait_while(self.exchange.board(), is_full).expect("no earlier panic");
        if board.failure.is_some() {
            return Err(board.error());
        }
        let queue = &mut board.regions.get_mut(&self.start).expect("a region that is alive").1;
        if queue.is_empty() {
            self.exchange.changed.notify_all();
        }
        queue.extend(commands);
        Ok(())
    }

    pub fn run(&self, levels: Vec<Level>) -> Result<()> {
        self.push(levels.into_iter().map(Command::Run))
    }

    /// `at` counts words from the region's start, and is a multiple of [`ALIGNMENT`].
    pub fn write(&self, at: usize, bytes: &[u8]) -> Result<()> {
        let pieces = bytes.chunks(4 * LARGEST_TRANSFER).map(bytemuck::pod_collect_to_vec);
        let places = (self.start + at..).step_by(LARGEST_TRANSFER);
        self.push(places.zip(pieces).map(|(at, words)| Command::Write(at, words)).collect::<Vec<_>>())
    }

    /// Reads once all earlier commands are done.
    pub fn read(&self, words: Range<usize>) -> Result<Reading> {
        let ((sender, receiver), end) = (mpsc::channel(), self.start + words.end);
        let starts = (self.start + words.start..end).step_by(LARGEST_TRANSFER);
        self.push(starts.map(|at| Command::Read(at..end.min(at + LARGEST_TRANSFER), sender.clone())))?;
        Ok(Reading(self.exchange.clone(), receiver, words.len()))
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.exchange.board().regions.remove(&self.start);
    }
}
