//! What a search and a manual training share: settings that are still being decided, data, and a budget.

use std::time::{Duration, Instant};

use super::budget::Budget;
use super::executor;
use crate::config::{Executor, Settings};
use crate::data::Dataset;
use crate::genome::{Genome, Task};
use crate::network::{Engine, task_of};
use crate::training::{Length, Recipe, train};
use crate::{Error, Result};

/// With fewer steps the clock cannot end a training on time.
const FEWEST_TIMED_STEPS: f64 = 10.0;

/// A run, before and while it trains. It never sees a test image.
#[derive(Clone)]
pub(crate) struct Run<'a> {
    /// What was `"auto"`, or was left to the clock, is filled in as the run goes.
    pub settings: Settings,
    pub(super) data: &'a Dataset,
    /// None if a cluster does the training.
    pub(super) engine: Option<Engine>,
    pub(super) budget: Budget,
    pub(super) started: Instant,
}

impl<'a> Run<'a> {
    /// The engine that resolved `settings` train with on this machine; none if they use a cluster.
    pub fn engine(settings: &Settings) -> Result<Option<Engine>> {
        (settings.compute.executor == Executor::Local).then(|| settings.compute.engine()).transpose()
    }

    /// A time limit counts from `started`.
    pub fn new(settings: Settings, data: &'a Dataset, engine: Option<Engine>, started: Instant) -> Self {
        let budget = Budget::new(&settings.budget, settings.cores(), started);
        Self { settings, data, engine, budget, started }
    }

    pub fn task(&self) -> Task {
        task_of(self.data.shape(), self.data.classes.len())
    }

    pub(super) fn batch_size(&self) -> usize {
        self.settings.training.batch_size.min(self.data.train.len())
    }

    /// The work of training `genome` on one image.
    pub(super) fn work(&self, genome: &Genome) -> Result<f64> {
        Ok(genome.blueprint(self.task())?.work(self.batch_size()))
    }

    pub(super) fn mean_work<'g>(&self, genomes: impl ExactSizeIterator<Item = &'g Genome>) -> Result<f64> {
        let count = genomes.len() as f64;
        Ok(genomes.map(|genome| self.work(genome)).sum::<Result<f64>>()? / count)
    }

    /// The images that a training at length is on.
    pub(super) fn examples(&self, includes_validation: bool) -> usize {
        self.data.train.len() + if includes_validation { self.data.validation.len() } else { 0 }
    }

    /// Fails, before anything is written, if `genome` cannot be trained in this memory or time.
    pub fn size_training(&mut self, genome: &Genome) -> Result<()> {
        self.check_memory(genome)?;
        if self.budget.deadline.is_some() {
            self.measure_speed(genome)?;
            self.check_steps_fit(FEWEST_TIMED_STEPS, self.work(genome)?)?;
        }
        Ok(())
    }

    /// Refuses a time limit that has no room for so many `steps`, if each is a pass over all training images.
    pub(super) fn check_steps_fit(&self, steps: f64, work_an_image: f64) -> Result<()> {
        let name = self.settings.optimizer.name;
        let seconds = steps * self.data.train.len() as f64 * work_an_image / self.budget.speed;
        match self.budget.time_left() {
            Some(time) if name.steps_by_epoch() && seconds > time.as_secs_f64() => {
                Err(Error::Setting(format!(
                    "each step of {name} is a pass over all training images, so this run needs a --time of at least \
                 {:.0}s; or choose another optimiser",
                    (1.5 * seconds).ceil()
                )))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a training that this machine has too little memory for, and returns the bytes that it takes here.
    pub(super) fn check_memory(&self, genome: &Genome) -> Result<u64> {
        let blueprint = genome.blueprint(self.task())?;
        self.engine.map_or(Ok(0), |_| executor::check_memory(&blueprint, self.batch_size()))
    }

    /// Trains `genome` on each thread for a moment, and sets the budget by the speed that this shows. A login node
    /// is not for that, and says nothing of the others.
    pub(super) fn measure_speed(&mut self, genome: &Genome) -> Result<()> {
        let Some(engine) = self.engine else { return Ok(()) };
        let moment = self.budget.time_left().unwrap_or_default() / 200;
        let recipe = Recipe {
            time: Some(moment.clamp(Duration::from_millis(100), Duration::from_secs(1))),
            // A GPU waits at the end of each epoch.
            most_examples: engine.gpu_bytes().map_or(8, |_| 512) * self.batch_size(),
            most_validation: 1,
            ..self.settings.short_recipe(Length::Epochs(1e6))
        };
        let at_once = executor::trainings_at_once(engine, self.data, self.check_memory(genome)?);
        let started = Instant::now();
        let rehearse =
            |(): &()| Ok(train(genome, self.data, &recipe, engine, None, &mut |_| {})?.images_seen);
        let images = executor::run_all(engine, &vec![(); at_once], at_once, |()| 0, rehearse);
        let work = images.into_iter().sum::<Result<usize>>()? as f64 * self.work(genome)?;
        self.budget = self.budget.at_speed(work / started.elapsed().as_secs_f64());
        Ok(())
    }
}
