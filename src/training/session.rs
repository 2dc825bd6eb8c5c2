//! The training loop.

use std::time::{Duration, Instant};

use burn::optim::GradientsParams;
use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use super::Scores;
use super::batches::{Batches, WholeLoss};
use super::optimizer::{Descent, Method, Objective, OptimizerSettings, Point, Stochastic};
use crate::data::Dataset;
use crate::genome::{Genome, GenomeError};
use crate::kernels::Loss;
use crate::network::{Engine, InitSettings, Network, task_of};

/// How far BatchNorm's running statistics move in a step, once they are past their first few.
const NORM_MOMENTUM: f32 = 0.1;

/// All that decides a training, besides the genome and the data.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    pub epochs: usize,
    pub batch_size: usize,
    pub label_smoothing: f64,
    pub optimizer: OptimizerSettings,
    pub init: InitSettings,
    /// Decides the first weights, the order of the images and dropout.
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
    /// The epochs that ended with finite losses.
    pub history: Vec<Epoch>,
    /// After the last epoch, if the validation images were held out.
    pub validation: Option<Scores>,
    /// Whether training stopped at a loss that is not finite.
    pub diverged: bool,
}

/// Trains a new network. The result depends on the arguments alone, and not on the threads.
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
    let batches = Batches::new(network, engine, data, recipe);
    let mut session = Session { recipe, batches, rng, steps_taken: 0, point: None, report };
    let mut method = recipe.optimizer.method(engine);
    let (mut history, mut validation) = (Vec::new(), None);
    for number in 1..=recipe.epochs {
        let started = Instant::now();
        let loss = match &mut method {
            Method::Stochastic(optimizer) => session.step_by_batch(optimizer),
            Method::Whole(descent) => session.step_once(descent.as_mut()),
        };
        let took = started.elapsed();
        let is_last = number == recipe.epochs;
        let validates = is_last || recipe.validates_each_epoch || recipe.optimizer.name.needs_validation();
        validation = (validates && !recipe.includes_validation).then(|| {
            session.batches.release();
            Scores::new(&session.batches.network, engine, &data.validation)
        });
        let epoch = Epoch {
            epoch: number,
            train_loss: loss.sum / loss.images as f64,
            train_error: loss.mistakes as f64 / loss.images as f64,
            validation_loss: validation.as_ref().map(Scores::loss),
            validation_error: validation.as_ref().map(Scores::error),
        };
        // No loss shows what the very last step did to the weights.
        let is_ruined = is_last && validation.is_none() && !session.batches.network.is_finite();
        if is_ruined || !(epoch.train_loss + epoch.validation_loss.unwrap_or(0.0)).is_finite() {
            break;
        }
        if let (Method::Stochastic(optimizer), Some(loss)) = (&mut method, epoch.validation_loss) {
            optimizer.observe_validation(loss);
        }
        history.push(epoch);
        (session.report)(Progress::Epoch(epoch, took));
    }
    let (examples, diverged) = (session.batches.examples(), history.len() < recipe.epochs);
    Ok(Trained { network: session.batches.network, examples, history, validation, diverged })
}

struct Session<'a> {
    recipe: &'a Recipe,
    batches: Batches<'a>,
    rng: Xoshiro256PlusPlus,
    steps_taken: usize,
    /// Where a method that works on the whole loss has got to.
    point: Option<Point>,
    report: &'a mut dyn FnMut(Progress),
}

impl Session<'_> {
    /// Counts a step, of which an epoch has `per_epoch`, and returns its schedule's factor.
    fn start_step(&mut self, per_epoch: usize) -> f64 {
        let (step, steps) = (self.steps_taken, per_epoch * self.recipe.epochs);
        self.steps_taken += 1;
        (self.report)(Progress::Step(step as f64 / steps as f64));
        self.recipe.optimizer.schedule.factor(step, steps)
    }

    fn step_by_batch(&mut self, optimizer: &mut Stochastic) -> Loss {
        self.batches.shuffle(&mut self.rng);
        let mut total = Loss::default();
        for batch in 0..self.batches.count() {
            let factor = self.start_step(self.batches.count());
            // The first steps average, so that a short training keeps nothing of the initial statistics.
            let momentum = NORM_MOMENTUM.max(1.0 / self.steps_taken as f32);
            let (loss, gradients) = self.batches.differentiate(batch, momentum, self.rng.random());
            total += loss;
            if !loss.sum.is_finite() {
                break;
            }
            let weights = self.batches.network.weights.take();
            let gradients = GradientsParams::from_grads(gradients, &weights);
            self.batches.network.weights = optimizer.step(factor, weights, gradients);
        }
        total
    }

    fn step_once(&mut self, descent: &mut dyn Descent) -> Loss {
        let factor = self.start_step(1);
        if self.point.is_none() {
            self.batches.shuffle(&mut self.rng);
        }
        let mut objective = WholeLoss::new(&mut self.batches, self.recipe.optimizer.weight_decay);
        let start = self
            .point
            .take()
            .unwrap_or_else(|| objective.evaluate(objective.batches.network.weights.flatten()));
        let point = self.point.insert(descent.step(&mut objective, start, factor));
        objective.settle(&point.weights)
    }
}
