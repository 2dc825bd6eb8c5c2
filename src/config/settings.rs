//! Every setting of a run.

use std::ops::RangeBounds;

use serde::{Deserialize, Serialize};

use super::{BudgetSettings, ComputeSettings, Device, Executor, Precision, SlurmSettings};
use crate::data::{Augmentation, DataSettings};
use crate::evolution::EvolutionSettings;
use crate::genome::{Limit, Space};
use crate::network::InitSettings;
use crate::stored::Version;
use crate::training::optimizer::OptimizerSettings;
use crate::training::{Length, Recipe};
use crate::{Auto, Error, Result};

/// `configs/default.toml` describes each key. Build one with [`Settings::new`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    version: Version,
    /// Drawn at random by [`Settings::resolve`] if there is none.
    pub seed: Option<u64>,
    pub data: DataSettings,
    pub budget: BudgetSettings,
    pub evolution: EvolutionSettings,
    pub fitness: FitnessSettings,
    pub training: TrainingSettings,
    pub optimizer: OptimizerSettings,
    pub init: InitSettings,
    pub compute: ComputeSettings,
    pub slurm: SlurmSettings,
    pub space: Space,
    /// By dotted key, what was asked for wherever the run [decided](Self::decide) otherwise.
    #[serde(default, skip_serializing_if = "toml::Table::is_empty")]
    pub(super) requested: toml::Table,
}

/// The short training that scores a candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FitnessSettings {
    pub epochs: Auto<f64>,
    pub max_validation: Auto<Limit>,
    pub narrowing: Auto<f64>,
    pub weight_decay: bool,
    pub finalists: usize,
    pub playoff_length: f64,
}

impl FitnessSettings {
    /// The work of the play-off, in trainings of a candidate.
    pub fn playoff_trainings(&self) -> f64 {
        if self.finalists > 1 { self.finalists as f64 * self.playoff_length } else { 0.0 }
    }
}

/// The training of the winner and of `evocnn train`; but for the first four, also that of candidates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrainingSettings {
    pub epochs: Auto<Length>,
    pub augment: Auto<Augmentation>,
    pub dropout: Auto<f64>,
    pub weight_decay: Auto<f64>,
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
        let Self { budget, evolution, fitness, training, optimizer, init, slurm, .. } = self;
        let applies = |key: &str| key.strip_prefix("optimizer.").is_none_or(&has);
        let counts = [
            ("evolution.population", evolution.population, 2, 100_000),
            ("evolution.generations", evolution.generations.0.unwrap_or(1), 1, 1_000_000),
            ("the length of evolution.start_from", evolution.start_from.len(), 0, evolution.population),
            (
                "fitness.max_validation",
                fitness.max_validation.0.and_then(|it| it.0).unwrap_or(1) as usize,
                1,
                1 << 32,
            ),
            ("fitness.finalists", fitness.finalists, 1, 1000),
            ("training.batch_size", training.batch_size, 1, 1_000_000),
            ("optimizer.patience", optimizer.patience, 1, 1_000_000),
            ("optimizer.iterations", optimizer.iterations, 1, 1_000_000),
            ("slurm.cores", slurm.cores, 1, 4096),
            ("slurm.tasks", slurm.tasks, 1, 1000),
            ("slurm.attempts", slurm.attempts, 1, 1000),
        ];
        for (key, count, least, most) in counts.into_iter().filter(|(key, ..)| applies(key)) {
            within(key, count as f64, least as f64..=most as f64, &format!("{least} to {most}"))?;
        }
        let check = |values: &[(&str, f64)], range: std::ops::RangeInclusive<f64>, expected| {
            let mut own = values.iter().filter(|(key, _)| applies(key));
            own.try_for_each(|(key, value)| within(key, *value, range.clone(), expected))
        };
        let epochs = match &training.epochs.0 {
            Some(Length::Epochs(epochs)) => *epochs,
            Some(stages) => stages.steps(1).min(1) as f64,
            None => 1.0,
        };
        let lengths = [
            ("fitness.epochs", fitness.epochs.0.unwrap_or(1.0)),
            ("fitness.playoff_length", fitness.playoff_length),
            ("training.epochs", epochs),
        ];
        check(&lengths, 1e-9..=1e6, "above 0, up to 1000000")?;
        check(&[("fitness.narrowing", fitness.narrowing.0.unwrap_or(1.0))], 1.0..=1e3, "1 to 1000")?;
        check(&[("budget.search_share", budget.search_share)], 0.01..=0.95, "0.01 to 0.95")?;
        check(&[("budget.work", budget.work.0 as f64)], 1e6..=f64::MAX, "at least 1M")?;
        check(&[("training.dropout", training.dropout.0.unwrap_or(0.0))], 0.0..=0.95, "0 to 0.95")?;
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
            ("optimizer.weight_decay", optimizer.decay()),
            ("training.weight_decay", training.weight_decay.0.unwrap_or(0.0)),
            ("optimizer.damping", optimizer.damping),
            ("slurm.task_seconds", slurm.task_seconds),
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
        slurm.check()?;
        self.space.check().map_err(|problem| problem.0)
    }

    /// The seed, which is drawn now if there is none.
    pub fn resolve_seed(&mut self) -> u64 {
        *self.seed.get_or_insert_with(|| u64::from(rand::random::<u32>()))
    }

    /// Decides, once, all that was left to chance or to the machine, so that the settings repeat the run.
    pub fn resolve(&mut self) -> Result<()> {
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
        self.compute.resolve_precision()
    }

    /// The trainings that one machine or task does at once.
    pub(crate) fn cores(&self) -> usize {
        match (self.compute.device, self.compute.executor) {
            (Device::Gpu(_), _) => crate::network::GPU_LANES,
            (_, Executor::Local) => rayon::current_num_threads(),
            (_, Executor::Slurm) => self.slurm.cores,
        }
    }

    /// The weight decay of a training at length; none while that is still to be fitted.
    pub(crate) fn long_decay(&self) -> Option<f64> {
        self.training.weight_decay.0.or(self.optimizer.weight_decay.0)
    }

    /// A training at length, with the validation images held out.
    pub fn recipe(&self, length: Length) -> Recipe {
        Recipe {
            length,
            time: None,
            most_examples: usize::MAX,
            most_validation: usize::MAX,
            augmentation: self.training.augment.0.clone().unwrap_or_default(),
            batch_size: self.training.batch_size,
            label_smoothing: self.training.label_smoothing,
            optimizer: OptimizerSettings { weight_decay: Auto(self.long_decay()), ..self.optimizer.clone() },
            init: self.init,
            seed: self.seed.unwrap_or_default(),
            includes_validation: false,
            validates_each_epoch: true,
        }
    }

    /// A training of which only the end matters, on the images as they are.
    pub(crate) fn short_recipe(&self, length: Length) -> Recipe {
        Recipe {
            augmentation: Augmentation::default(),
            optimizer: self.optimizer.clone(),
            validates_each_epoch: false,
            ..self.recipe(length)
        }
    }

    /// The training that scores a candidate, made so many `times` longer. The search must have been sized.
    pub(crate) fn fitness_recipe(&self, times: f64) -> Recipe {
        let fitness = &self.fitness;
        let (epochs, validation) = fitness.epochs.0.zip(fitness.max_validation.0).expect("a sized search");
        let mut recipe = self.short_recipe(Length::Epochs(times * epochs));
        recipe.most_validation =
            validation.0.map_or(usize::MAX, |count| (times * count as f64).ceil() as usize);
        if !fitness.weight_decay {
            recipe.optimizer.weight_decay = 0.0.into();
        }
        recipe
    }

    pub(crate) fn winner_uses_validation(&self) -> bool {
        self.training.winner_uses_validation && !self.optimizer.name.needs_validation()
    }
}
