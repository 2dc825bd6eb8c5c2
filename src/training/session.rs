//! The training loop.

use std::time::{Duration, Instant};

use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::batches::Batches;
use super::optimizer::{Descent, Method, Objective, OptimizerSettings, Point, Stochastic};
use super::pace::Pace;
use super::whole_loss::WholeLoss;
use super::{Length, Scores};
use crate::data::{Augmentation, Dataset};
use crate::genome::{Genome, GenomeError};
use crate::kernels::Loss;
use crate::network::{Engine, InitSettings, Network, Stepper, task_of};

/// How far BatchNorm's running statistics move in a step, once they are past their first few.
const NORM_MOMENTUM: f32 = 0.1;
/// Scoring an image, as a share of the work of training on it.
pub const SCORING_WORK: f64 = 0.3;

/// All that decides a training, besides the genome and the data.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    pub length: Length,
    /// When to be done at the latest. The schedule runs its whole course all the same.
    pub deadline: Option<Instant>,
    /// Use about so many of the training images, if there are more.
    pub most_examples: usize,
    /// The same for the validation images.
    pub most_validation: usize,
    pub augmentation: Augmentation,
    pub batch_size: usize,
    pub label_smoothing: f64,
    pub optimizer: OptimizerSettings,
    pub init: InitSettings,
    /// Decides the first weights, the order of the images, their augmentation and dropout.
    pub seed: u64,
    /// Train on the validation images too, which leaves nothing to validate on.
    pub includes_validation: bool,
    /// Otherwise only after the last.
    pub validates_each_epoch: bool,
}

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
    /// An epoch, and the time that it took without its validation.
    Epoch(Epoch, Duration),
}

#[derive(Debug)]
pub struct Trained {
    pub network: Network,
    /// The images that it was trained on.
    pub examples: usize,
    /// The same, with each counted as often as it was used.
    pub images_seen: usize,
    /// With a deadline, the length that repeats this training without one.
    pub paced: Option<Length>,
    /// The epochs that ended with finite losses.
    pub history: Vec<Epoch>,
    /// After the last epoch, if the validation images were held out.
    pub validation: Option<Scores>,
    /// Whether training stopped at a loss that is not finite.
    pub diverged: bool,
}

/// Trains a new network. Without a deadline, the result depends on the arguments alone, and not on the threads.
pub fn train(
    genome: &Genome,
    data: &Dataset,
    recipe: &Recipe,
    engine: Engine,
    report: &mut dyn FnMut(Progress),
) -> Result<Trained, GenomeError> {
    let blueprint = genome.blueprint(task_of(data.shape(), data.classes.len()))?;
    // A stream of its own for the weights, so that all candidates see the images in the same order.
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(recipe.seed);
    let network = Network::new(genome, &blueprint, &data.normalization, &recipe.init, &mut rng.fork());
    let batches = Batches::new(data, recipe);
    let mut learning = match recipe.optimizer.method() {
        Method::Stochastic(optimizer) => {
            Learning::ByBatch(optimizer, network.into_stepper(engine, batches.batch_size))
        }
        Method::Whole(descent) => Learning::Whole(descent, network),
    };
    let per_epoch = if matches!(learning, Learning::Whole(..)) { 1 } else { batches.count() };
    let validated =
        if recipe.includes_validation { 0 } else { data.validation.len().min(recipe.most_validation) };
    let scoring_steps = SCORING_WORK * (validated * per_epoch) as f64 / batches.examples() as f64;
    let mut pace = Pace::new(&recipe.length, per_epoch, recipe.deadline, scoring_steps);
    let mut session = Session {
        recipe,
        batches,
        rng,
        next_step: pace.next_step(),
        pace,
        steps_taken: 0,
        point: None,
        report,
    };
    let (mut history, mut validation, mut images_seen, mut diverged) = (Vec::new(), None, 0, false);
    while session.next_step.is_some() {
        let started = Instant::now();
        let loss = match &mut learning {
            Learning::ByBatch(optimizer, stepper) => session.step_by_batch(optimizer, stepper.as_mut()),
            Learning::Whole(descent, network) => session.step_once(descent.as_mut(), network, engine),
        };
        let took = started.elapsed();
        let is_last = session.next_step.is_none();
        images_seen += loss.images;
        let validates = is_last || recipe.validates_each_epoch || recipe.optimizer.name.needs_validation();
        validation = (validates && !recipe.includes_validation)
            .then(|| Scores::of(&learning.network(), engine, data.validation.up_to(recipe.most_validation)));
        let epoch = Epoch {
            epoch: history.len() + 1,
            train_loss: loss.sum / loss.images as f64,
            train_error: loss.mistakes as f64 / loss.images as f64,
            validation_loss: validation.as_ref().map(Scores::loss),
            validation_error: validation.as_ref().map(Scores::error),
        };
        // No loss shows what the very last step did to the weights.
        let is_ruined = is_last && validation.is_none() && !learning.network().is_finite();
        diverged = is_ruined || !(epoch.train_loss + epoch.validation_loss.unwrap_or(0.0)).is_finite();
        if diverged {
            break;
        }
        if let (Learning::ByBatch(optimizer, _), Some(loss)) = (&mut learning, epoch.validation_loss) {
            optimizer.observe_validation(loss);
        }
        history.push(epoch);
        (session.report)(Progress::Epoch(epoch, took));
    }
    let (examples, paced) = (session.batches.examples(), session.pace.into_record());
    Ok(Trained { network: learning.network(), examples, images_seen, paced, history, validation, diverged })
}

/// The network, with the optimiser that moves it.
enum Learning {
    ByBatch(Stochastic, Box<dyn Stepper>),
    Whole(Box<dyn Descent>, Network),
}

impl Learning {
    fn network(&mut self) -> Network {
        match self {
            Self::ByBatch(_, stepper) => stepper.network(),
            Self::Whole(_, network) => network.clone(),
        }
    }
}

struct Session<'a> {
    recipe: &'a Recipe,
    batches: Batches<'a>,
    rng: Xoshiro256PlusPlus,
    pace: Pace,
    /// Granted ahead, so that an epoch knows whether it is the last.
    next_step: Option<(usize, usize)>,
    steps_taken: usize,
    /// Where a method that works on the whole loss has got to.
    point: Option<Point>,
    report: &'a mut dyn FnMut(Progress),
}

impl Session<'_> {
    /// The schedule's factor for the next step, if there is one.
    fn start_step(&mut self) -> Option<f64> {
        let (step, steps) = self.next_step?;
        self.steps_taken += 1;
        (self.report)(Progress::Step(step as f64 / steps as f64));
        Some(self.recipe.optimizer.schedule.factor(step, steps))
    }

    fn step_by_batch(&mut self, optimizer: &mut Stochastic, stepper: &mut dyn Stepper) -> Loss {
        self.batches.shuffle(&mut self.rng);
        for batch in 0..self.batches.count() {
            let Some(factor) = self.start_step() else { break };
            // The first steps average, so that a short training keeps nothing of the initial statistics.
            let momentum = NORM_MOMENTUM.max(1.0 / self.steps_taken as f32);
            let update = optimizer.next_update(factor);
            if !self.batches.with(batch, momentum, self.rng.random(), |pass| stepper.step(pass, update)) {
                break;
            }
            self.next_step = self.pace.next_step();
        }
        stepper.take_loss()
    }

    fn step_once(&mut self, descent: &mut dyn Descent, network: &mut Network, engine: Engine) -> Loss {
        let factor = self.start_step().expect("an epoch has a step");
        if self.point.is_none() {
            self.batches.shuffle(&mut self.rng);
        }
        let weights = network.weights.flatten();
        let mut objective =
            WholeLoss::new(network, engine, &mut self.batches, self.recipe.optimizer.weight_decay);
        let start = self.point.take().unwrap_or_else(|| objective.evaluate(weights));
        let point = self.point.insert(descent.step(&mut objective, start, factor));
        let loss = objective.settle(&point.weights);
        self.next_step = self.pace.next_step();
        loss
    }
}
