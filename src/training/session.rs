//! The training loop.

use std::time::{Duration, Instant};

use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::batches::Batches;
use super::checkpoint::Course;
use super::learning::Learning;
use super::optimizer::{Descent, Objective, Point, Stochastic};
use super::pace::Pace;
use super::whole_loss::WholeLoss;
use super::{Checkpoint, Length, Recipe, Scores};
use crate::Result;
use crate::data::Dataset;
use crate::genome::Genome;
use crate::kernels::Loss;
use crate::network::{Engine, Network, Stepper, task_of};
use crate::stored::Version;

/// How far BatchNorm's running statistics move in a step, once they are past their first few.
const NORM_MOMENTUM: f32 = 0.1;
/// Scoring an image, as a share of the work of training on it.
pub const SCORING_WORK: f64 = 0.3;

/// What one epoch reached. The training figures are means over its batches.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Counts from 1.
    pub epoch: usize,
    pub train_loss: f64,
    pub train_error: f64,
    pub validation_loss: Option<f64>,
    pub validation_error: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// The share of the training that is done.
    Step(f64),
    /// An epoch and, if it was trained here, the time that it took without its validation.
    Epoch(Epoch, Option<Duration>),
}

#[derive(Debug)]
pub struct Trained {
    pub network: Network,
    /// The images that it was trained on.
    pub examples: usize,
    /// The same, with each counted as often as it was used.
    pub images_seen: usize,
    /// Under a time limit, the length that repeats this training without one.
    pub paced: Option<Length>,
    /// The epochs that ended with finite losses.
    pub history: Vec<Epoch>,
    /// After the last epoch, if the validation images were held out.
    pub validation: Option<Scores>,
    /// Whether training stopped at a loss that is not finite.
    pub diverged: bool,
}

/// Trains a network, anew or from its `checkpoint`. Without a time limit the result depends on the genome, the data,
/// the recipe and the engine alone, and not on the threads or on where it was stopped.
pub fn train(
    genome: &Genome,
    data: &Dataset,
    recipe: &Recipe,
    engine: Engine,
    checkpoint: Option<Checkpoint>,
    report: &mut dyn FnMut(Progress),
) -> Result<Trained> {
    let (blueprint, key) = (genome.blueprint(task_of(data.shape(), data.classes.len()))?, recipe.key(genome));
    // A stream of its own for the weights, so that all candidates see the images in the same order.
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(recipe.seed);
    let (mut weights_rng, batches) = (rng.fork(), Batches::new(data, recipe));
    let saved = checkpoint.map(|it| it.read(&key, &blueprint, &data.normalization)).transpose()?.flatten();
    let (mut course, network, vectors) = saved.unwrap_or_else(|| {
        let course = new_course(key, recipe, data, &batches);
        (
            course,
            Network::new(genome, &blueprint, &data.normalization, &recipe.init, &mut weights_rng),
            Vec::new(),
        )
    });
    let memory = (course.optimizer.take(), vectors);
    let mut learning =
        Learning::new(recipe.optimizer.method(), network, (engine, batches.batch_size), memory)?;
    let mut session = Session { recipe, data, engine, batches, rng, course, report };
    session.replay_draws();

    let (mut validation, mut saved_at) = (None, Instant::now());
    while session.course.next_step.is_some() {
        validation = session.epoch(&mut learning)?;
        let is_due = |checkpoint: &Checkpoint| match session.course.next_step {
            Some(_) => saved_at.elapsed() >= Checkpoint::interval(&blueprint),
            None => checkpoint.includes_end,
        };
        if let Some(checkpoint) = checkpoint.filter(is_due) {
            checkpoint.write(&session.course, &mut learning)?;
            saved_at = Instant::now();
        }
    }
    Ok(Trained::new(session.course, learning.network()?, &session.batches, validation))
}

impl Trained {
    fn new(course: Course, network: Network, batches: &Batches, validation: Option<Scores>) -> Self {
        let Course { history, images_seen, diverged, pace, .. } = course;
        Self {
            network,
            examples: batches.examples(),
            images_seen,
            paced: pace.into_record(),
            history,
            validation,
            diverged,
        }
    }

    /// The training that another process has brought to its end in `checkpoint`, if one has.
    pub(crate) fn read(
        genome: &Genome,
        data: &Dataset,
        recipe: &Recipe,
        checkpoint: Checkpoint,
    ) -> Result<Option<Self>> {
        let blueprint = genome.blueprint(task_of(data.shape(), data.classes.len()))?;
        let saved = checkpoint.read(&recipe.key(genome), &blueprint, &data.normalization)?;
        let ended = saved.filter(|(course, ..)| course.next_step.is_none());
        Ok(ended.map(|(course, network, _)| Self::new(course, network, &Batches::new(data, recipe), None)))
    }
}

fn new_course(key: String, recipe: &Recipe, data: &Dataset, batches: &Batches) -> Course {
    let per_epoch = if recipe.optimizer.name.steps_by_epoch() { 1 } else { batches.count() };
    let validated =
        if recipe.includes_validation { 0 } else { data.validation.len().min(recipe.most_validation) };
    let scoring_steps = SCORING_WORK * (validated * per_epoch) as f64 / batches.examples() as f64;
    let mut pace = Pace::new(&recipe.length, per_epoch, recipe.time, scoring_steps);
    let (version, next_step) = (Version::CURRENT, pace.next_step());
    Course {
        version,
        key,
        history: Vec::new(),
        images_seen: 0,
        diverged: false,
        pace,
        next_step,
        optimizer: None,
    }
}

struct Session<'a> {
    recipe: &'a Recipe,
    data: &'a Dataset,
    engine: Engine,
    batches: Batches<'a>,
    rng: Xoshiro256PlusPlus,
    course: Course,
    report: &'a mut dyn FnMut(Progress),
}

impl Session<'_> {
    /// Shuffles for an epoch, and draws a seed for each of its batches.
    fn draw(&mut self) -> Vec<u32> {
        self.batches.shuffle(&mut self.rng);
        (0..self.batches.count()).map(|_| self.rng.random()).collect()
    }

    /// Brings the order of the images to where the epochs so far left it. A whole loss keeps one order throughout.
    fn replay_draws(&mut self) {
        let epochs = if self.recipe.optimizer.name.steps_by_epoch() { 1 } else { self.course.history.len() };
        (0..epochs).for_each(|_| drop(self.draw()));
    }

    /// Trains for an epoch, and scores the validation images if that is due.
    fn epoch(&mut self, learning: &mut Learning) -> Result<Option<Scores>> {
        let (recipe, started) = (self.recipe, Instant::now());
        let loss = match learning {
            Learning::ByBatch(optimizer, stepper) => self.step_by_batch(optimizer, stepper.as_mut())?,
            Learning::Whole(descent, network, point) => self.step_once(descent.as_mut(), network, point)?,
        };
        let (took, is_last) = (started.elapsed(), self.course.next_step.is_none());
        self.course.images_seen += loss.images;
        let validates = is_last || recipe.validates_each_epoch || recipe.optimizer.name.needs_validation();
        let validation = (validates && !recipe.includes_validation).then(|| {
            Scores::of(&learning.network()?, self.engine, self.data.validation.up_to(recipe.most_validation))
        });
        let validation = validation.transpose()?;
        let epoch = Epoch {
            epoch: self.course.history.len() + 1,
            train_loss: loss.sum / loss.images as f64,
            train_error: loss.mistakes as f64 / loss.images as f64,
            validation_loss: validation.as_ref().map(Scores::loss),
            validation_error: validation.as_ref().map(Scores::error),
        };
        // No loss shows what the very last step did to the weights.
        let is_ruined = is_last && validation.is_none() && !learning.network()?.is_finite();
        if is_ruined || !(epoch.train_loss + epoch.validation_loss.unwrap_or(0.0)).is_finite() {
            (self.course.diverged, self.course.next_step) = (true, None);
            return Ok(None);
        }
        if let (Learning::ByBatch(optimizer, _), Some(loss)) = (learning, epoch.validation_loss) {
            optimizer.observe_validation(loss);
        }
        self.course.history.push(epoch);
        (self.report)(Progress::Epoch(epoch, Some(took)));
        Ok(validation)
    }

    /// The schedule's factor for the next step, if there is one.
    fn start_step(&mut self) -> Option<f64> {
        let (step, steps) = self.course.next_step?;
        (self.report)(Progress::Step(step as f64 / steps as f64));
        Some(self.recipe.optimizer.schedule.factor(step, steps))
    }

    fn step_by_batch(&mut self, optimizer: &mut Stochastic, stepper: &mut dyn Stepper) -> Result<Loss> {
        for (batch, seed) in self.draw().into_iter().enumerate() {
            let Some(factor) = self.start_step() else { break };
            // The first steps average, so that a short training keeps nothing of the initial statistics.
            let momentum = NORM_MOMENTUM.max(1.0 / self.course.pace.steps() as f32);
            let update = optimizer.next_update(factor);
            if !self.batches.with(batch, momentum, seed, |lesson| stepper.step(lesson, update))? {
                break;
            }
            self.course.next_step = self.course.pace.next_step();
        }
        stepper.take_loss()
    }

    fn step_once(
        &mut self,
        descent: &mut dyn Descent,
        network: &mut Network,
        point: &mut Option<Point>,
    ) -> Result<Loss> {
        let (factor, weights) = (self.start_step().expect("an epoch has a step"), network.weights.flatten());
        let mut objective =
            WholeLoss::new(network, self.engine, &self.batches, self.recipe.optimizer.decay());
        let start = point.take().unwrap_or_else(|| objective.evaluate(weights));
        let end = point.insert(descent.step(&mut objective, start, factor));
        let loss = objective.settle(&end.weights);
        self.course.next_step = self.course.pace.next_step();
        loss
    }
}
