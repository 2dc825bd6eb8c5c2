//! Every setting of a run.

use std::ops::RangeBounds;

use serde::{Deserialize, Serialize};

use super::{ComputeSettings, Precision};
use crate::data::DataSettings;
use crate::evolution::EvolutionSettings;
use crate::genome::Space;
use crate::network::{Engine, InitSettings};
use crate::stored::Version;
use crate::training::Recipe;
use crate::training::optimizer::OptimizerSettings;
use crate::{Error, Result};

/// Past this many epochs a handful of images has nothing more to teach.
const MOST_RAISED_EPOCHS: usize = 50;

/// `configs/default.toml` describes each key. Build one with [`Settings::from_layers`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    version: Version,
    /// Drawn at random by [`Settings::resolve`] if there is none.
    pub seed: Option<u64>,
    pub data: DataSettings,
    pub evolution: EvolutionSettings,
    pub fitness: FitnessSettings,
    pub training: TrainingSettings,
    pub optimizer: OptimizerSettings,
    pub init: InitSettings,
    pub compute: ComputeSettings,
    pub space: Space,
}

/// The short training that scores a candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FitnessSettings {
    pub epochs: usize,
    pub min_examples: usize,
    pub weight_decay: bool,
}

/// The training of the winner and of `evocnn train`; but for the epochs, also that of candidates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingSettings {
    pub epochs: usize,
    pub batch_size: usize,
    pub label_smoothing: f64,
    pub winner_uses_validation: bool,
}

fn within(key: &str, value: f64, range: impl RangeBounds<f64>, expected: &str) -> Result<(), String> {
    if range.contains(&value) { Ok(()) } else { Err(format!("{key} is {value}; expected {expected}")) }
}

impl Settings {
    /// Names the first value that is out of range. `has` says whether the optimiser has a key.
    pub(super) fn check(&self, has: impl Fn(&str) -> bool) -> Result<(), String> {
        let Self { evolution, training, optimizer, init, .. } = self;
        let applies = |key: &str| key.strip_prefix("optimizer.").is_none_or(&has);
        let counts = [
            ("evolution.population", evolution.population, 2, 100_000),
            ("evolution.generations", evolution.generations, 1, 1_000_000),
            ("fitness.epochs", self.fitness.epochs, 1, 1_000_000),
            ("training.epochs", training.epochs, 1, 1_000_000),
            ("training.batch_size", training.batch_size, 1, 1_000_000),
            ("optimizer.patience", optimizer.patience, 1, 1_000_000),
            ("optimizer.iterations", optimizer.iterations, 1, 1_000_000),
        ];
        for (key, count, least, most) in counts.into_iter().filter(|(key, ..)| applies(key)) {
            within(key, count as f64, least as f64..=most as f64, &format!("{least} to {most}"))?;
        }
        let check = |values: &[(&str, f64)], range: std::ops::RangeInclusive<f64>, expected| {
            let mut own = values.iter().filter(|(key, _)| applies(key));
            own.try_for_each(|(key, value)| within(key, *value, range.clone(), expected))
        };
        let shares = [
            ("evolution.elite_fraction", evolution.elite_fraction),
            ("evolution.alpha", evolution.alpha),
            ("evolution.crossover_probability", evolution.crossover_probability),
            ("evolution.mutation_probability", evolution.mutation_probability),
        ];
        check(&shares, 0.0..=1.0, "0 to 1")?;
        let fractions = [
            ("training.label_smoothing", training.label_smoothing),
            ("optimizer.momentum", optimizer.momentum),
            ("optimizer.beta1", optimizer.beta1),
            ("optimizer.beta2", optimizer.beta2),
            ("optimizer.rho", optimizer.rho),
        ];
        check(&fractions, 0.0..=1.0 - 1e-7, "0 to below 1")?;
        let amounts = [
            ("evolution.crossover_index", evolution.crossover_index),
            ("evolution.mutation_index", evolution.mutation_index),
            ("optimizer.weight_decay", optimizer.weight_decay),
            ("optimizer.damping", optimizer.damping),
            ("init.std", init.std),
            ("init.bound", init.bound),
        ];
        check(&amounts, 0.0..=f64::MAX, "0 or more")?;
        let positives = [
            ("optimizer.learning_rate", optimizer.learning_rate),
            ("optimizer.sgd_learning_rate", optimizer.sgd_learning_rate),
            ("optimizer.epsilon", optimizer.epsilon),
            ("optimizer.difference", optimizer.difference),
        ];
        check(&positives, 1e-30..=f64::MAX, "a number above 0")?;
        check(
            &[("init.mean", init.mean), ("init.value", init.value)],
            f64::MIN..=f64::MAX,
            "a finite number",
        )?;
        self.space.check().map_err(|problem| problem.0)
    }

    /// The seed, which is drawn now if there is none.
    pub fn resolve_seed(&mut self) -> u64 {
        *self.seed.get_or_insert_with(|| u64::from(rand::random::<u32>()))
    }

    /// Decides, once, all that was left to chance or to the machine, so that the settings repeat the run.
    pub fn resolve(&mut self) -> Result<Engine> {
        self.resolve_seed();
        self.data = self.data.resolved();
        if self.optimizer.name.needs_f32() {
            if self.compute.precision == Precision::Bf16 {
                return Err(Error::Setting(format!(
                    "the optimiser {} needs --precision f32",
                    self.optimizer.name
                )));
            }
            self.compute.precision = Precision::F32;
        }
        let engine = self.compute.engine()?;
        let bf16 = matches!(engine, Engine::Kernels(cpu) if cpu.bf16);
        self.compute.precision = if bf16 { Precision::Bf16 } else { Precision::F32 };
        Ok(engine)
    }

    /// The training of `evocnn train`.
    pub fn recipe(&self) -> Recipe {
        Recipe {
            epochs: self.training.epochs,
            batch_size: self.training.batch_size,
            label_smoothing: self.training.label_smoothing,
            optimizer: self.optimizer.clone(),
            init: self.init,
            seed: self.seed.unwrap_or_default(),
            includes_validation: false,
            validates_each_epoch: true,
        }
    }

    /// The training that scores a candidate on so many `examples`.
    pub fn fitness_recipe(&self, examples: usize) -> Recipe {
        let raised = self.fitness.min_examples.div_ceil(examples).min(MOST_RAISED_EPOCHS);
        let mut recipe =
            Recipe { epochs: self.fitness.epochs.max(raised), validates_each_epoch: false, ..self.recipe() };
        if !self.fitness.weight_decay {
            recipe.optimizer.weight_decay = 0.0;
        }
        recipe
    }

    /// The training of a search's winner.
    pub fn winner_recipe(&self) -> Recipe {
        let includes_validation =
            self.training.winner_uses_validation && !self.optimizer.name.needs_validation();
        Recipe { includes_validation, ..self.recipe() }
    }
}
