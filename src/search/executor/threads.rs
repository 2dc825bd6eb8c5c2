//! Runs trainings side by side.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use crate::kernels::Helpers;
use crate::network::Engine;

/// The result of `work` on each of `jobs`, in their order.
///
/// Each thread takes whole jobs, the costliest first, as that scales best. At most `at_once` jobs run at a time.
pub fn run_all<J: Sync, R: Send>(
    engine: Engine,
    jobs: &[J],
    at_once: usize,
    cost: impl Fn(&J) -> u64,
    work: impl Fn(&J) -> R + Sync,
) -> Vec<R> {
    let mut queue: Vec<usize> = (0..jobs.len()).collect();
    queue.sort_by_key(|&index| std::cmp::Reverse(cost(&jobs[index])));
    let next = AtomicUsize::new(0);
    let take_jobs = || {
        let taken = std::iter::from_fn(|| queue.get(next.fetch_add(1, Ordering::Relaxed)));
        Vec::from_iter(taken.map(|&index| (index, work(&jobs[index]))))
    };
    let by_thread = match engine.gpu_bytes() {
        Some(_) => on_own_threads(at_once.min(jobs.len()), take_jobs),
        None => on_the_pool(at_once, take_jobs),
    };
    let mut results: Vec<_> = by_thread.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// On so many threads of the current rayon pool. The others, and those that are done, take on the kernels' tasks.
fn on_the_pool<R: Send + Default>(count: usize, work: impl Fn() -> R + Sync) -> Vec<R> {
    let (start, helpers) = (Barrier::new(rayon::current_num_threads()), Helpers::default());
    // Each thread holds a clone while it has jobs, and lets go even in a panic.
    let busy = Arc::new(());
    rayon::broadcast(|thread| {
        let own = busy.clone();
        // Otherwise a late thread could begin its jobs while in the middle of a task that another waits for.
        start.wait();
        let results = if thread.index() < count { helpers.assist(&work) } else { R::default() };
        drop(own);
        helpers.help(|| Arc::strong_count(&busy) == 1);
        results
    })
}

/// On threads that mostly wait for a GPU.
fn on_own_threads<R: Send>(count: usize, work: impl Fn() -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(&work)).collect();
        threads.into_iter().map(|thread| thread.join().expect("no panic")).collect()
    })
}

/// The result of `work`, with whose kernels all other threads help.
pub fn run_alone<R: Send>(engine: Engine, work: impl Fn() -> R + Sync) -> R {
    run_all(engine, &[()], 1, |()| 0, |()| work()).pop().expect("a result for the job")
}
