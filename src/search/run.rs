//! What a search and a manual training share: settings that are still being decided, data, and a budget.

use std::time::{Duration, Instant};

use super::budget::Budget;
use super::executor;
use crate::config::Settings;
use crate::data::{Dataset, limits};
use crate::evolution::Fitness;
use crate::genome::{Blueprint, Genome, Task};
use crate::network::{Engine, task_of};
use crate::training::{Epoch, Length, Recipe, Scores, train};
use crate::{Error, Result};

/// A run, before and while it trains. It never sees a test image.
#[derive(Clone)]
pub struct Run<'a> {
    /// What was `"auto"`, or was left to the clock, is filled in as the run goes.
    pub settings: Settings,
    pub(super) data: &'a Dataset,
    pub(super) engine: Engine,
    pub(super) budget: Budget,
}

/// What a short training showed.
#[derive(Clone, Debug)]
pub(super) struct Score {
    pub fitness: Fitness,
    pub history: Vec<Epoch>,
    /// None if it diverged.
    pub validation: Option<Scores>,
}

impl<'a> Run<'a> {
    /// `settings` are resolved, and `engine` is what that gave. A time limit counts from `started`.
    pub fn new(settings: Settings, data: &'a Dataset, engine: Engine, started: Instant) -> Self {
        Self { budget: Budget::new(&settings.budget, started), settings, data, engine }
    }

    pub fn task(&self) -> Task {
        task_of(self.data.shape(), self.data.classes.len())
    }

    pub(super) fn batch_size(&self) -> usize {
        self.settings.training.batch_size.min(self.data.train.len())
    }

    pub(super) fn is_balanced(&self) -> bool {
        self.data.class_weights().is_some()
    }

    /// The work of training `genome` on one image.
    pub(super) fn work(&self, genome: &Genome) -> Result<f64> {
        Ok(genome.blueprint(self.task())?.work(self.batch_size()))
    }

    pub(super) fn mean_work<'g>(&self, genomes: impl ExactSizeIterator<Item = &'g Genome>) -> Result<f64> {
        let count = genomes.len() as f64;
        Ok(genomes.map(|genome| self.work(genome)).sum::<Result<f64>>()? / count)
    }

    /// The images that a training of `length` on so many `examples` goes through.
    pub(super) fn images(&self, length: &Length, examples: usize) -> f64 {
        let a_step = if self.settings.optimizer.name.steps_by_epoch() { examples } else { self.batch_size() };
        length.steps(examples.div_ceil(a_step)) as f64 * a_step as f64
    }

    /// The images that a training at length is on.
    pub(super) fn examples(&self, includes_validation: bool) -> usize {
        self.data.train.len() + if includes_validation { self.data.validation.len() } else { 0 }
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

    /// Refuses a training that this machine has too little memory for.
    pub fn check_memory(&self, blueprint: &Blueprint) -> Result<()> {
        let advice =
            "choose a smaller network, --batch-size or --image-size; in a search, set space.max_memory";
        let needer =
            format_args!("{} parameters in batches of {}", blueprint.parameters(), self.batch_size());
        Ok(limits::check_memory("the network", blueprint.training_bytes(self.batch_size()), needer, advice)?)
    }

    /// How many of `genomes` can be trained side by side. Fails if one does not fit even alone.
    pub(super) fn trainings_in_memory<'g>(
        &self,
        genomes: impl IntoIterator<Item = &'g Genome>,
    ) -> Result<usize> {
        let mut largest = 1;
        for genome in genomes {
            let blueprint = genome.blueprint(self.task())?;
            self.check_memory(&blueprint)?;
            largest = blueprint.training_bytes(self.batch_size()).max(largest);
        }
        // The other half is for the data, and for whatever else the machine is doing.
        Ok((*limits::MEMORY / 2 / largest).max(1) as usize)
    }

    /// Trains and scores each job, side by side on the current rayon pool, and says when one is `done`.
    pub(super) fn score_all(
        &self,
        jobs: &[(&Genome, &Recipe)],
        done: &(dyn Fn() + Sync),
    ) -> Result<Vec<Score>> {
        let at_once = self.trainings_in_memory(jobs.iter().map(|job| job.0))?;
        let cost = |job: &(&Genome, _)| self.work(job.0).unwrap_or_default() as u64;
        let scores =
            executor::run_all(jobs, at_once, cost, |job| self.score(job.0, job.1).inspect(|_| done()));
        scores.into_iter().collect()
    }

    /// A pure function of the genome, the recipe and the data, whichever thread calls it and whenever.
    fn score(&self, genome: &Genome, recipe: &Recipe) -> Result<Score> {
        let trained = train(genome, self.data, recipe, self.engine, &mut |_| {})?;
        let parameters = genome.blueprint(self.task())?.parameters();
        let validation = trained.validation.filter(|_| !trained.diverged);
        let fitness = validation.as_ref().map_or(Fitness::diverged(parameters), |scores| {
            let [error, error_std] = scores.batch_errors(recipe.batch_size, self.is_balanced());
            let soft_errors = scores.soft_errors(self.is_balanced());
            let soft_error = soft_errors.iter().sum::<f64>() / soft_errors.len() as f64;
            Fitness { error, error_std, soft_error, parameters, diverged: false }
        });
        Ok(Score { fitness, history: trained.history, validation })
    }

    /// Trains `genome` on each thread for a moment, and sets the budget by the speed that this shows.
    pub(super) fn measure_speed(&mut self, genome: &Genome) -> Result<()> {
        let moment = self.budget.time_left().unwrap_or_default() / 200;
        let started = Instant::now();
        let recipe = Recipe {
            deadline: Some(started + moment.clamp(Duration::from_millis(100), Duration::from_secs(1))),
            most_examples: 8 * self.batch_size(),
            most_validation: 1,
            ..self.settings.short_recipe(Length::Epochs(1e6))
        };
        let (threads, at_once) =
            (vec![(); rayon::current_num_threads()], self.trainings_in_memory([genome])?);
        let images = executor::run_all(
            &threads[..threads.len().min(at_once)],
            at_once,
            |()| 0,
            |()| {
                train(genome, self.data, &recipe, self.engine, &mut |_| {}).map(|trained| trained.images_seen)
            },
        );
        let images: usize = images.into_iter().sum::<Result<_, _>>()?;
        self.budget =
            self.budget.at_speed(images as f64 * self.work(genome)? / started.elapsed().as_secs_f64());
        Ok(())
    }
}
