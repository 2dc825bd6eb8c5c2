//! Runs trainings side by side on the threads of the current rayon pool.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use crate::kernels::Helpers;

/// The result of `work` on each of `jobs`, in their order.
///
/// Each thread takes whole jobs, the costliest first, as that scales best. A thread that finds none left takes on
/// the kernels' tasks of the jobs that are still running.
/// At most `at_once` jobs run at a time.
pub(super) fn run_all<J: Sync, R: Send>(
    jobs: &[J],
    at_once: usize,
    cost: impl Fn(&J) -> u64,
    work: impl Fn(&J) -> R + Sync,
) -> Vec<R> {
    let mut queue: Vec<usize> = (0..jobs.len()).collect();
    queue.sort_by_key(|&index| std::cmp::Reverse(cost(&jobs[index])));
    let (next, start) = (AtomicUsize::new(0), Barrier::new(rayon::current_num_threads()));
    let helpers = Helpers::default();
    // Each thread holds a clone while it has jobs, and lets go even in a panic.
    let busy = Arc::new(());
    let by_thread = rayon::broadcast(|thread| {
        let own = busy.clone();
        // Otherwise a late thread could begin its jobs while in the middle of a task that another waits for.
        start.wait();
        let share = if thread.index() < at_once { usize::MAX } else { 0 };
        let taken = std::iter::from_fn(|| queue.get(next.fetch_add(1, Ordering::Relaxed))).take(share);
        let results: Vec<_> = helpers.assist(|| taken.map(|&index| (index, work(&jobs[index]))).collect());
        drop(own);
        helpers.help(|| Arc::strong_count(&busy) == 1);
        results
    });
    let mut results: Vec<_> = by_thread.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The result of `work`, with whose kernels all other threads help.
pub(super) fn run_alone<R: Send>(work: impl Fn() -> R + Sync) -> R {
    run_all(&[()], 1, |()| 0, |()| work()).pop().expect("a result for the job")
}
