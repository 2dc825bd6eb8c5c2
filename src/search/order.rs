//! One training to be done, here or on a node, and what it shows.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::Dataset;
use crate::evolution::Fitness;
use crate::genome::{Blueprint, Genome};
use crate::network::{Engine, task_of};
use crate::training::{Epoch, Recipe, SCORING_WORK, train};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Purpose {
    Fitness,
    /// The fitness, and the verdict on each validation image.
    Comparison,
    /// The weights.
    Model,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Order {
    pub genome: Genome,
    pub recipe: Recipe,
    pub purpose: Purpose,
}

/// What a short training showed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Score {
    pub fitness: Fitness,
    pub history: Vec<Epoch>,
    /// Of each validation image, for a comparison that did not diverge.
    pub soft_errors: Vec<f32>,
}

impl From<Fitness> for Score {
    fn from(fitness: Fitness) -> Self {
        Self { fitness, history: Vec::new(), soft_errors: Vec::new() }
    }
}

impl Order {
    pub fn key(&self) -> String {
        self.recipe.key(&self.genome)
    }

    pub fn blueprint(&self, data: &Dataset) -> Result<Blueprint> {
        Ok(self.genome.blueprint(task_of(data.shape(), data.classes.len()))?)
    }

    pub fn batch_size(&self, data: &Dataset) -> usize {
        self.recipe.batch_size.min(data.train.len())
    }

    /// About the work of it all, as [`Blueprint::work`] counts it.
    pub fn work(&self, data: &Dataset) -> f64 {
        let (recipe, batch_size) = (&self.recipe, self.batch_size(data));
        let images = recipe.images(data.train.len().min(recipe.most_examples))
            + SCORING_WORK * data.validation.len().min(recipe.most_validation) as f64;
        self.blueprint(data).map_or(0.0, |blueprint| images * blueprint.work(batch_size))
    }

    /// A pure function of the order, the data and the engine, whichever thread calls it and whenever.
    pub fn score(&self, data: &Dataset, engine: Engine) -> Result<Score> {
        let trained = train(&self.genome, data, &self.recipe, engine, None, &mut |_| {})?;
        let (parameters, is_balanced) = (self.blueprint(data)?.parameters(), data.class_weights().is_some());
        let Some(scores) = trained.validation else {
            return Ok(Score { history: trained.history, ..Fitness::diverged(parameters).into() });
        };
        let [error, error_std] = scores.batch_errors(self.recipe.batch_size, is_balanced);
        let soft_errors = scores.soft_errors(is_balanced);
        let soft_error = soft_errors.iter().sum::<f64>() / soft_errors.len() as f64;
        let kept = soft_errors.iter().filter(|_| self.purpose == Purpose::Comparison);
        Ok(Score {
            fitness: Fitness { error, error_std, soft_error, parameters, diverged: false },
            history: trained.history,
            soft_errors: kept.map(|error| *error as f32).collect(),
        })
    }
}
