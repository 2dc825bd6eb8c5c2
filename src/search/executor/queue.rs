//! Slurm's commands, for the jobs of one run.

use std::ffi::OsStr;
use std::io::{self, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::tempfile;

use super::Mailbox;
use crate::{Error, Result};

/// How long a controller may fail to answer, as while it restarts.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);
/// How Slurm's commands say that it did not.
const SILENCES: [&str; 3] = ["Unable to contact", "timed out", "temporarily"];

/// The names of the jobs that this process answers for.
static AWAITED: Mutex<Vec<String>> = Mutex::new(Vec::new());
static IS_STOPPING: AtomicBool = AtomicBool::new(false);

fn awaited() -> MutexGuard<'static, Vec<String>> {
    AWAITED.lock().expect("no earlier panic")
}

/// Cancels the Slurm jobs of this process, and lets it submit no more. For a program that is about to exit.
pub fn cancel_jobs() {
    IS_STOPPING.store(true, Ordering::Relaxed);
    let names = awaited().clone();
    names.into_iter().for_each(|name| Queue { name }.cancel());
}

/// A task that is yet to end.
pub struct Live {
    pub is_running: bool,
    /// Why it waits.
    pub reason: String,
}

pub struct Queue {
    name: String,
}

/// Cancels the run's jobs when it is dropped, unless they have done their work.
pub struct Claim {
    queue: Queue,
    pub is_done: bool,
}

impl Queue {
    /// Jobs are named after the folder, so that a driver finds those of one that was killed.
    pub fn of(folder: &Path) -> Self {
        let path = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        Self {
            name: format!("evocnn-{:016x}", xxhash_rust::xxh3::xxh3_64(path.as_os_str().as_encoded_bytes())),
        }
    }

    pub fn claim(self) -> Claim {
        awaited().push(self.name.clone());
        Claim { queue: self, is_done: false }
    }

    /// Submits an array of so many `tasks` that each run `command` in `folder`, and returns its id.
    pub fn submit(
        &self,
        folder: &Path,
        options: &[String],
        tasks: usize,
        command: &[&OsStr],
    ) -> Result<String> {
        let mut sbatch = slurm("sbatch");
        // Ours come last, and so hold. The driver runs a lost task again itself, and counts how often.
        sbatch.current_dir(folder).args(options).args([
            "--parsable",
            "--no-requeue",
            "--nodes=1",
            "--ntasks=1",
        ]);
        sbatch.args([format!("--job-name={}", self.name), format!("--array=0-{}", tasks - 1)]);
        // Slurm takes these characters for patterns even in the folder's own path. The script still logs; only
        // Slurm's word on why it ended a task is lost.
        let is_pattern = folder.canonicalize().is_ok_and(|path| path.to_string_lossy().contains(['%', '\\']));
        let log = if is_pattern { "/dev/null" } else { Mailbox::LOGS };
        sbatch.args(["--chdir=.", "--open-mode=append", "--output", log, Mailbox::SCRIPT]).args(command);
        let submit = || {
            // Held throughout, so that no job slips past `cancel_jobs`.
            let _awaited = awaited();
            output(&mut sbatch, &IS_STOPPING)
        };
        // A submission that timed out may have gone through.
        Ok(patiently(submit, || self.cancel())?.trim().split(';').next().unwrap_or_default().to_owned())
    }

    /// A job on a lost node can stay in "completing" for ever, so that does not count.
    pub fn live(&self) -> Result<Vec<Live>> {
        let mut squeue = slurm("squeue");
        squeue.args([
            "--noheader",
            "--all",
            "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED",
            "--format=%T %r",
        ]);
        squeue.arg(format!("--name={}", self.name));
        let text = patiently(|| output(&mut squeue, &IS_STOPPING), || ())?;
        let live = |(state, reason): (&str, &str)| Live {
            is_running: state == "RUNNING",
            reason: reason.to_owned(),
        };
        Ok(text.lines().filter_map(|line| line.split_once(' ')).map(live).collect())
    }

    /// Does nothing on a machine without Slurm.
    pub fn cancel(&self) {
        let _ = output(slurm("scancel").arg(format!("--name={}", self.name)), &AtomicBool::new(false));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.is_done {
            self.queue.cancel();
        }
        awaited().retain(|name| *name != self.queue.name);
    }
}

fn slurm(program: &str) -> Command {
    let mut command = Command::new(program);
    // Such variables filter the jobs that a command sees.
    for (name, _) in std::env::vars_os() {
        if ["SQUEUE_", "SCANCEL_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    // Ctrl-C is for the driver, which still needs these commands to cancel its jobs.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command
}

/// Asks until the controller answers, and `undo`es each attempt that it did not.
fn patiently(mut ask: impl FnMut() -> Result<String>, undo: impl Fn()) -> Result<String> {
    let (started, is_silence) =
        (Instant::now(), |error: &Error| SILENCES.iter().any(|it| error.to_string().contains(it)));
    loop {
        match ask() {
            Err(error) if is_silence(&error) && started.elapsed() < LONGEST_SILENCE => {
                sleep(Duration::from_secs(1) + started.elapsed() / 10);
                undo();
            }
            answer => return answer,
        }
    }
}

/// What `command` prints, unless it `is_called_off` first.
fn output(command: &mut Command, is_called_off: &AtomicBool) -> Result<String> {
    let program = command.get_program().display().to_string();
    let mut run = || -> io::Result<_> {
        let mut streams = [tempfile()?, tempfile()?];
        let mut child = command
            .stdin(Stdio::null())
            .stdout(streams[0].try_clone()?)
            .stderr(streams[1].try_clone()?)
            .spawn()?;
        while child.try_wait()?.is_none() {
            if is_called_off.load(Ordering::Relaxed) {
                child.kill()?;
            }
            sleep(Duration::from_millis(2));
        }
        let [answer, complaint] =
            streams.each_mut().map(|file| file.rewind().and_then(|()| io::read_to_string(file)));
        Ok(if child.wait()?.success() { Ok(answer?) } else { Err(complaint?) })
    };
    let ended = run().map_err(|cause| {
        Error::Cluster(format!("cannot run {program}: {cause}; without Slurm, use --executor local"))
    })?;
    ended.map_err(|complaint| Error::Cluster(format!("{program} failed: {}", complaint.trim())))
}
