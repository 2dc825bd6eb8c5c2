//! Trains one genome at length, and keeps the model.

use super::RunFolder;
use crate::data::{Dataset, limits};
use crate::genome::{Blueprint, Genome};
use crate::network::{Engine, Model, ModelInfo};
use crate::stored::Version;
use crate::training::{Epoch, Progress, Recipe, train};
use crate::{Error, Result};

/// How a model was trained.
#[derive(Clone, Debug)]
pub struct Summary {
    pub examples: usize,
    /// Never empty.
    pub history: Vec<Epoch>,
}

/// Refuses a training that this machine has too little memory for.
pub fn check_memory(blueprint: &Blueprint, batch_size: usize) -> Result<()> {
    let advice = "choose a smaller network, --batch-size or --image-size; in a search, set space.max_memory";
    let needer = format_args!("{} parameters in batches of {batch_size}", blueprint.parameters());
    Ok(limits::check_memory("the network", blueprint.training_bytes(batch_size), needer, advice)?)
}

/// Writes the model and its epochs into `folder`.
pub fn train_model(
    genome: &Genome,
    data: &Dataset,
    recipe: &Recipe,
    engine: Engine,
    folder: &RunFolder,
    report: &mut dyn FnMut(Progress),
) -> Result<Summary> {
    let trained = train(genome, data, recipe, engine, report)?;
    folder.write_history(&trained.history)?;
    if trained.diverged {
        return Err(Error::Training(format!(
            "training diverged in epoch {}: its loss is not finite; lower optimizer.learning_rate, which is {}, \
             or the size of the first weights",
            trained.history.len() + 1,
            recipe.optimizer.learning_rate
        )));
    }
    let info = ModelInfo {
        version: Version::CURRENT,
        genome: genome.clone(),
        input: data.shape(),
        classes: data.classes.clone(),
        normalization: data.normalization.clone(),
        data: data.record(),
        trained_on_validation: recipe.includes_validation,
    };
    Model { info, network: trained.network }.save(&folder.model())?;
    Ok(Summary { examples: trained.examples, history: trained.history })
}
