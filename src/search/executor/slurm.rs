//! Gets orders done by job arrays. A task is judged by its receipts, never by how Slurm says that it ended.

use std::path::Path;
use std::time::{Duration, Instant};

use super::mailbox::Batch;
use super::{Mailbox, Queue};
use crate::config::Settings;
use crate::data::Dataset;
use crate::search::budget::USUAL_SPEED;
use crate::search::order::Order;
use crate::stored::Version;
use crate::{Error, Result};

/// How long tasks wait before the user is told why.
const QUIET_WAIT: Duration = Duration::from_secs(15);

/// The driver's side of the wait.
pub trait Watch {
    /// Takes in what has arrived, and says whether the work has advanced.
    fn collect(&mut self) -> Result<bool>;

    /// The orders that have no receipt yet.
    fn missing(&self) -> Vec<Order>;

    fn is_done(&self) -> bool;

    /// So much time has passed with no task running.
    fn queued(&mut self, time: Duration);

    fn note(&self, text: &str);
}

pub struct Cluster<'a> {
    pub settings: &'a Settings,
    pub data: &'a Dataset,
    pub mailbox: &'a Mailbox,
    pub queue: &'a Queue,
    /// The `evocnn` that tasks run.
    pub program: &'a Path,
}

impl Cluster<'_> {
    /// Submits arrays until `watch` is done. If it `adopts`, the jobs of an earlier driver come first.
    pub fn fulfil(&self, watch: &mut dyn Watch, adopts: bool) -> Result<()> {
        if adopts {
            if !self.queue.live()?.is_empty() {
                watch.note("Waiting for the jobs that this run had submitted.");
                self.wait(watch)?;
            }
            self.mailbox.furnish(self.data)?;
        }
        let (slurm, mut fruitless) = (&self.settings.slurm, 0);
        let mut task_seconds = slurm.task_seconds;
        while !watch.is_done() {
            let tasks = self.share_out(watch.missing(), task_seconds);
            let job = self.submit(&tasks)?;
            fruitless = if self.wait(watch)? { 0 } else { fruitless + 1 };
            let missing = watch.missing();
            let Some(order) = missing.first() else { break };
            let task = tasks.iter().position(|task| task.iter().any(|own| own.key() == order.key()));
            let (task, arch) = (task.unwrap_or_default(), order.genome.architecture());
            let (path, lines) = self.mailbox.log(&job, task);
            if fruitless >= slurm.attempts {
                let log = match &lines[..] {
                    [] => "is empty or missing; the nodes must share the run's folder".to_owned(),
                    _ => format!("ends:\n{}", lines.join("\n")),
                };
                return Err(Error::Cluster(format!(
                    "the task that trains {arch} has failed {fruitless} times in a row. Its log, {}, {log}",
                    path.display()
                )));
            }
            let cause = lines.last().map(|line| format!(" ({line})")).unwrap_or_default();
            watch.note(&format!(
                "Task {job}_{task} ended early{cause}. Trainings to submit again: {}.",
                missing.len()
            ));
            // One that always fails must not take others with it.
            task_seconds = 0.0;
        }
        self.mailbox.tidy();
        Ok(())
    }

    /// Fills tasks, the costliest orders first, until each is expected to take so many `seconds`.
    fn share_out(&self, mut orders: Vec<Order>, seconds: f64) -> Vec<Vec<Order>> {
        let (slurm, work) = (&self.settings.slurm, |order: &Order| order.work(self.data));
        orders.sort_by_cached_key(|order| std::cmp::Reverse(work(order) as u64));
        let even = orders.iter().map(work).sum::<f64>() / slurm.tasks as f64;
        let least = if orders.len() > slurm.tasks { even } else { 0.0 };
        let enough = least.max(seconds * USUAL_SPEED * self.settings.cores() as f64);
        let (mut tasks, mut load) = (Vec::<Vec<_>>::new(), f64::INFINITY);
        for order in orders {
            if load >= enough && tasks.len() < slurm.tasks {
                tasks.push(Vec::new());
                load = 0.0;
            }
            load += work(&order);
            tasks.last_mut().expect("a first task").push(order);
        }
        tasks
    }

    fn submit(&self, tasks: &[Vec<Order>]) -> Result<String> {
        let (program, compute) = (crate::VERSION.to_owned(), self.settings.compute);
        let batch = self.mailbox.post(&Batch {
            version: Version::CURRENT,
            program,
            compute,
            tasks: tasks.to_vec(),
        })?;
        let command = [self.program.as_os_str(), "task".as_ref(), batch.as_ref()];
        self.queue.submit(
            &self.mailbox.0,
            &self.settings.slurm.sbatch_options(compute.device),
            tasks.len(),
            &command,
        )
    }

    /// Until all is done or no task is left. Says whether the work has advanced.
    fn wait(&self, watch: &mut dyn Watch) -> Result<bool> {
        let started = Instant::now();
        // The longer jobs take, the less often the file system and the controller are asked.
        let pause = |share: u32, least: u64, most: u64| {
            (started.elapsed() / share).clamp(Duration::from_millis(least), Duration::from_millis(most))
        };
        let (mut asked, mut has_advanced, mut queued) = (started, false, Duration::ZERO);
        while !watch.is_done() {
            std::thread::sleep(pause(200, 50, 2000));
            has_advanced |= watch.collect()?;
            if asked.elapsed() < pause(20, 1000, 30_000) {
                continue;
            }
            let passed = std::mem::replace(&mut asked, Instant::now()).elapsed();
            let live = self.queue.live()?;
            let Some(first) = live.first() else { return Ok(watch.collect()? || has_advanced) };
            if live.iter().any(|task| task.is_running) {
                queued = Duration::ZERO;
                continue;
            }
            watch.queued(passed);
            if (queued..queued + passed).contains(&QUIET_WAIT) {
                watch.note(&format!("Waiting in Slurm's queue: {}.", first.reason));
            }
            queued += passed;
        }
        Ok(has_advanced)
    }
}
