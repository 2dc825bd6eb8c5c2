//! Slurm's commands, for the jobs of one run.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard};

use super::Mailbox;
use crate::{Error, Result};

/// The names of the jobs that this process is waiting for; none once it has been told to stop.
static AWAITED: Mutex<Option<Vec<String>>> = Mutex::new(Some(Vec::new()));

fn awaited() -> MutexGuard<'static, Option<Vec<String>>> {
    AWAITED.lock().expect("no earlier panic")
}

/// Cancels the Slurm jobs of this process, and lets it submit no more. For a program that is about to exit.
pub fn cancel_jobs() {
    let names = awaited().take();
    names.into_iter().flatten().for_each(|name| Queue { name }.cancel());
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
pub struct Claim<'a> {
    queue: &'a Queue,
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

    pub fn claim(&self) -> Claim<'_> {
        awaited().iter_mut().for_each(|names| names.push(self.name.clone()));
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
        // Held throughout, so that no job slips past `cancel_jobs`.
        let awaited = awaited();
        awaited.as_ref().ok_or_else(|| Error::Cluster("the run was stopped".to_owned()))?;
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
        Ok(output(&mut sbatch)?.trim().split(';').next().unwrap_or_default().to_owned())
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
        let text = output(squeue.arg(format!("--name={}", self.name)))?;
        let live = |(state, reason): (&str, &str)| Live {
            is_running: state == "RUNNING",
            reason: reason.to_owned(),
        };
        Ok(text.lines().filter_map(|line| line.split_once(' ')).map(live).collect())
    }

    /// Does nothing on a machine without Slurm.
    pub fn cancel(&self) {
        let _ = output(slurm("scancel").arg(format!("--name={}", self.name)));
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if !self.is_done {
            self.queue.cancel();
        }
        awaited().iter_mut().for_each(|names| names.retain(|name| *name != self.queue.name));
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
    command.stdin(Stdio::null());
    command
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| {
        Error::Cluster(format!("cannot run {program}: {cause}; without Slurm, use --executor local"))
    })?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(Error::Cluster(format!(
            "{program} failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ))),
    }
}
