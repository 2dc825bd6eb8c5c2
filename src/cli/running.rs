//! What `evolve`, `train` and `resume` do around their run: show it, stop it, and say how to go on.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;
use std::{env, process, thread};

use anyhow::{Result, anyhow};
use evocnn::search::{Event, Outcome, cancel_jobs};
use evocnn::{Error, Runner};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::compute_args::Threads;
use super::output::{Output, note, quoted};
use super::progress::RunProgress;
use super::summary::summary;

const INTERRUPTED: i32 = 130;
/// How long a stop waits for Slurm. `scancel` goes on by itself after that.
const CANCELLING: Duration = Duration::from_millis(1500);

/// The command that resumes the run, once it has a folder.
static RESUME: OnceLock<String> = OnceLock::new();

pub fn run(
    threads: &Threads,
    out: Option<&Path>,
    body: impl FnOnce(Runner) -> evocnn::Result<Outcome>,
) -> Result<Output> {
    stop_on_signals()?;
    let (progress, program) = (RunProgress::default(), env::current_exe()?);
    let show = |event: Event| {
        if let Event::Started(start) = &event {
            RESUME.get_or_init(|| format!("evocnn resume {}", quoted(start.folder.path())));
        }
        progress.show(event);
    };
    let mut runner =
        Runner::new().on_event(&show).program(&program).threads(threads.count().unwrap_or(usize::MAX));
    if let Some(out) = out {
        runner = runner.out(out);
    }
    match (body(runner), RESUME.get()) {
        (Ok(outcome), _) => summary(&outcome, &progress.epoch_seconds()),
        (Err(error @ (Error::File { .. } | Error::Cluster(_) | Error::Device(_))), Some(resume)) => {
            Err(anyhow!("{error}\nThe work so far is kept. Once that is mended, go on with:\n  {resume}"))
        }
        (Err(error), _) => Err(error.into()),
    }
}

/// All that counts is on disk at every moment, so a run need not be asked to stop.
fn stop_on_signals() -> Result<()> {
    let is_signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_signalled.clone())?;
    }
    // Makes a write past the limit on file sizes an error that can be named.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    thread::spawn(move || {
        while !is_signalled.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(50));
        }
        // Keeps other threads from drawing over the message, or from reporting the cancelled jobs as failures.
        let _quiet = std::io::stderr().lock();
        note(
            RESUME
                .get()
                .map_or("\nStopped.".to_owned(), |resume| format!("\nStopped. Go on with:\n  {resume}")),
        );
        let (cancelled, wait) = mpsc::channel();
        thread::spawn(move || {
            cancel_jobs();
            cancelled.send(())
        });
        let _ = wait.recv_timeout(CANCELLING);
        process::exit(INTERRUPTED);
    });
    Ok(())
}
