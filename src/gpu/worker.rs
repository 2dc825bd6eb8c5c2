//! The thread that drives a GPU. In each round it merges what all trainings have queued, and launches it.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use burn::backend::wgpu::{KernelSource, SourceKernel, SourceTemplate};
use burn::cubecl::bytes::Bytes;
use burn::cubecl::client::Client;
use burn::cubecl::future::block_on;
use burn::cubecl::prelude::KernelId;
use burn::cubecl::server::{Handle, KernelArguments, ServerError};
use burn::cubecl::{CubeCount, CubeDim};

use super::op::{Level, Op, THREADS, Task};
use super::region::{Board, Command, Exchange, MOST_QUEUED};

pub(super) const LAUNCHES_A_SUBMISSION: usize = 64;
const LAUNCHES_A_ROUND: usize = MOST_QUEUED / 2;
/// Along one side of a launch.
const MOST_GROUPS: u32 = 32768;
const FIRST_WORDS: usize = 1 << 24;

static COMPILED: AtomicUsize = AtomicUsize::new(0);

pub(super) fn shaders_compiled() -> usize {
    COMPILED.load(Ordering::Relaxed)
}

struct Shader;

impl KernelSource for Shader {
    /// Burn asks for this only to compile it.
    fn source(&self) -> SourceTemplate {
        COMPILED.fetch_add(1, Ordering::Relaxed);
        SourceTemplate::new(concat!(
            include_str!("shader/main.wgsl"),
            include_str!("shader/product.wgsl"),
            include_str!("shader/window.wgsl"),
            include_str!("shader/norm.wgsl"),
            include_str!("shader/elements.wgsl"),
        ))
    }

    fn id(&self) -> KernelId {
        KernelId::new::<Self>()
    }

    fn lang(&self) -> &'static str {
        "wgsl"
    }
}

pub(super) fn spawn(client: Client, exchange: Arc<Exchange>) {
    std::thread::spawn(move || {
        let drive = || -> Result<(), ServerError> {
            let words = FIRST_WORDS.min(exchange.capacity);
            let mut worker = Worker { memory: client.empty(4 * words), words, client };
            loop {
                worker.perform(Round::gather(&exchange), exchange.capacity)?;
            }
        };
        match catch_unwind(AssertUnwindSafe(drive)) {
            Ok(result) => result.unwrap_or_else(|error| exchange.fail(&error)),
            Err(_) => exchange.fail(&"Burn's wgpu backend gave up"),
        }
    });
}

#[derive(Default)]
struct Round {
    /// The memory that the regions reach.
    words: usize,
    transfers: Vec<Command>,
    ops: Vec<Op>,
    payload: Vec<u32>,
    /// The operations of each, and its workgroups.
    launches: Vec<(Range<usize>, u32)>,
}

impl Round {
    /// Takes from each region its next transfers, and the levels that follow them.
    fn gather(exchange: &Exchange) -> Self {
        let is_idle = |board: &mut Board| board.regions.values().all(|(_, commands)| commands.is_empty());
        let mut board = exchange.changed.wait_while(exchange.board(), is_idle).expect("no earlier panic");
        let (mut round, mut streams) = (Self::default(), Vec::new());
        for (end, commands) in board.regions.values_mut() {
            let is_run = |command: &mut Command| matches!(command, Command::Run(_));
            round.words = *end;
            round.transfers.extend(std::iter::from_fn(|| commands.pop_front_if(|command| !is_run(command))));
            let levels = std::iter::from_fn(|| commands.pop_front_if(is_run)).take(LAUNCHES_A_ROUND);
            streams.push(levels.collect::<Vec<_>>().into_iter());
        }
        drop(board);
        exchange.changed.notify_all();
        let level = |command| if let Command::Run(level) = command { Some(level) } else { None };
        while round.add_launch(streams.iter_mut().filter_map(|stream| stream.next().and_then(level))) {}
        round
    }

    /// Says whether there were any `levels`.
    fn add_launch(&mut self, levels: impl Iterator<Item = Level>) -> bool {
        let (first, mut groups) = (self.ops.len(), 0);
        for Task { op, payload } in levels.flatten() {
            self.ops.push(Op { first_group: groups, payload: self.payload.len() as u32, ..op });
            self.payload.extend(payload);
            groups += op.groups;
        }
        let end = self.ops.len();
        let Some(op) = self.ops.get_mut(first) else { return false };
        op.siblings = (end - first) as u32;
        self.launches.push((first..end, groups));
        true
    }
}

struct Worker {
    client: Client,
    memory: Handle,
    words: usize,
}

fn part(handle: &Handle, bytes: Range<usize>) -> Handle {
    handle.clone().offset_start(bytes.start as u64).offset_end(handle.size_in_used() - bytes.end as u64)
}

impl Worker {
    fn perform(
        &mut self,
        Round { words, transfers, ops, mut payload, launches }: Round,
        capacity: usize,
    ) -> Result<(), ServerError> {
        // The last round ran while this one was gathered.
        block_on(self.client.sync())?;
        if words > self.words {
            self.grow(words.next_power_of_two().min(capacity))?;
        }
        for transfer in transfers {
            match transfer {
                Command::Write(at, words) => {
                    self.client
                        .write(&part(&self.memory, 4 * at..4 * (at + words.len())), Bytes::from_elems(words));
                }
                Command::Read(words, sender) => {
                    let bytes = self.client.read_one(part(&self.memory, 4 * words.start..4 * words.end))?;
                    let _ = sender.send(bytemuck::pod_collect_to_vec(&bytes));
                }
                Command::Run(_) => unreachable!("levels are no transfers"),
            }
        }
        if launches.is_empty() {
            return Ok(());
        }
        // A binding may not be empty.
        payload.push(0);
        let (table, payload) =
            (self.client.create(Bytes::from_elems(ops)), self.client.create(Bytes::from_elems(payload)));
        for (ops, groups) in launches {
            let ops = part(&table, ops.start * size_of::<Op>()..ops.end * size_of::<Op>());
            let buffers = [self.memory.clone(), ops, payload.clone()].map(Handle::binding);
            self.client.launch(
                Box::new(SourceKernel::new(Shader, CubeDim::new_1d(THREADS as u32))),
                CubeCount::Static(groups.min(MOST_GROUPS), groups.div_ceil(MOST_GROUPS), 1),
                KernelArguments::new().with_buffers(buffers.into()),
            );
        }
        self.client.flush()
    }

    /// By way of the host, so that the card never holds both.
    fn grow(&mut self, words: usize) -> Result<(), ServerError> {
        let old = std::mem::replace(&mut self.memory, self.client.empty(4));
        let pieces =
            (0..self.words).step_by(FIRST_WORDS).map(|at| 4 * at..4 * self.words.min(at + FIRST_WORDS));
        let contents =
            pieces.map(|bytes| Ok((self.client.read_one(part(&old, bytes.clone()))?.to_vec(), bytes)));
        let contents: Vec<_> = contents.collect::<Result<_, ServerError>>()?;
        drop(old);
        self.client.memory_cleanup()?;
        (self.memory, self.words) = (self.client.empty(4 * words), words);
        for (content, bytes) in contents {
            self.client.write(&part(&self.memory, bytes), Bytes::from_bytes_vec(content));
        }
        Ok(())
    }
}
