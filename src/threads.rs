//! The threads that a piece of work may keep busy.

use crate::{Error, Result};

/// Runs `work` inside a pool of at most so many `threads`, or of all that the process is allowed.
pub fn with_threads<R: Send, E: From<Error> + Send>(
    threads: Option<usize>,
    work: impl FnOnce() -> Result<R, E> + Send,
) -> Result<R, E> {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = threads.map_or(allowed, |threads| threads.clamp(1, allowed));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
    pool.map_err(|cause| Error::Setting(format!("cannot start threads: {cause}; lower --threads")))?
        .install(work)
}
