//! Spreads a kernel's tasks over the threads of the current rayon pool.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use rayon::iter::plumbing::{Producer, ProducerCallback};
use rayon::prelude::*;

use super::lanes::Line;

/// About the cycles below which handing work to another thread costs more than it saves.
const SMALLEST_SHARE: usize = 20_000;
/// A thread that has found no task for this long naps between its looks.
const PATIENCE: Duration = Duration::from_millis(2);

thread_local! {
    static HELPERS: RefCell<Option<Helpers>> = const { RefCell::new(None) };
    static SCRATCH: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// Counts the threads of a pool that have no work of their own. Cutting work up costs a little, so a thread
/// that knows of this count cuts its own only as far as there is help. Any other reckons with the whole pool.
#[derive(Clone, Default)]
pub struct Helpers(Arc<AtomicUsize>);

impl Helpers {
    /// Counts this thread in, and lets it take on tasks until `is_over`.
    pub fn help(&self, is_over: impl Fn() -> bool) {
        self.0.fetch_add(1, Ordering::Relaxed);
        work_until(is_over);
    }

    /// Makes the kernels that `body` calls go by this count.
    pub fn assist<R>(&self, body: impl FnOnce() -> R) -> R {
        let before = HELPERS.replace(Some(self.clone()));
        let result = body();
        HELPERS.set(before);
        result
    }
}

/// The threads that [`for_each`] may use.
pub fn threads() -> usize {
    HELPERS.with_borrow(|helpers| match helpers {
        Some(helpers) => 1 + helpers.0.load(Ordering::Relaxed),
        None => rayon::current_num_threads(),
    })
}

/// Runs `body` on every task, each of which takes about `cycles`.
pub fn for_each<I: IndexedParallelIterator>(tasks: I, cycles: usize, body: impl Fn(I::Item) + Send + Sync) {
    let (threads, count) = (threads(), tasks.len());
    // Several shares a thread, so that one that starts late or runs slowly holds nobody up.
    let share = count.div_ceil(8 * threads).max(2 * SMALLEST_SHARE / cycles.max(1));
    tasks.with_producer(Shares { count, largest: if threads == 1 { count } else { share }, body: &body });
}

/// Halves `count` tasks as rayon would, but no thread falls asleep while it waits for the other half: waking
/// one takes longer than most kernels run.
struct Shares<'a, F> {
    count: usize,
    largest: usize,
    body: &'a F,
}

impl<T, F: Fn(T) + Sync> ProducerCallback<T> for Shares<'_, F> {
    type Output = ();

    fn callback<P: Producer<Item = T>>(self, tasks: P) {
        /// Also set by a panic, which the waiting thread then passes on.
        struct Done<'a>(&'a AtomicBool);
        impl Drop for Done<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Release);
            }
        }
        if self.count <= self.largest {
            return tasks.into_iter().for_each(self.body);
        }
        let (half, is_done) = (self.count / 2, AtomicBool::new(false));
        let (first, second) = tasks.split_at(half);
        rayon::join(
            || {
                Shares { count: half, ..self }.callback(first);
                work_until(|| is_done.load(Ordering::Acquire));
            },
            || {
                let _done = Done(&is_done);
                Shares { count: self.count - half, ..self }.callback(second);
            },
        );
    }
}

/// Runs the pool's tasks until `is_over`.
fn work_until(is_over: impl Fn() -> bool) {
    let mut idle_since = None;
    while !is_over() {
        if rayon::yield_now() == Some(rayon::Yield::Executed) {
            idle_since = None;
        } else if idle_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE {
            std::thread::yield_now();
        } else {
            std::thread::sleep(PATIENCE / 10);
        }
    }
}

/// Lends this thread's scratch memory, which holds whatever its last user left there. Calls may nest.
pub fn with_scratch<T: Pod, R>(length: usize, body: impl FnOnce(&mut [T]) -> R) -> R {
    let lines = length * size_of::<T>() / size_of::<Line>();
    let mut scratch = SCRATCH.with_borrow_mut(Vec::pop).unwrap_or_default();
    if scratch.len() < lines {
        scratch.resize(lines, Line::zeroed());
    }
    let result = body(bytemuck::cast_slice_mut(&mut scratch[..lines]));
    SCRATCH.with_borrow_mut(|idle| idle.push(scratch));
    result
}

/// The part numbered `index` when `range` is cut into `count` parts of almost equal length.
#[inline(always)]
pub fn part(range: &Range<usize>, count: usize, index: usize) -> Range<usize> {
    range.start + range.len() * index / count..range.start + range.len() * (index + 1) / count
}

/// `range` in as few parts of almost equal length as keep each within `longest`.
#[inline(always)]
pub fn parts(range: Range<usize>, longest: usize) -> impl Iterator<Item = Range<usize>> {
    let count = range.len().div_ceil(longest);
    (0..count).map(move |index| part(&range, count, index))
}

/// A slice that tasks write in interleaved pieces, which chunks cannot express.
pub struct Interleaved<'a, T> {
    start: *mut T,
    length: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the only access is `piece`, whose callers promise that no two threads share an element.
unsafe impl<T: Send> Sync for Interleaved<'_, T> {}

impl<'a, T> Interleaved<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), length: slice.len(), borrow: PhantomData }
    }

    /// # Safety
    /// No other piece that is in use may overlap this one.
    #[allow(clippy::mut_from_ref)]
    #[inline(always)]
    pub unsafe fn piece(&self, start: usize, length: usize) -> &mut [T] {
        assert!(start <= self.length && length <= self.length - start);
        // SAFETY: the piece lies in the borrowed slice, and the caller keeps it exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(start), length) }
    }
}
