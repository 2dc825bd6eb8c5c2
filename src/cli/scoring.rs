//! Scores a stored model on a split of its data, for `eval` and `compare`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use evocnn::config::{Layer, Settings};
use evocnn::data::{Examples, Provenance, Split, load_split};
use evocnn::network::{Model, ModelInfo};
use evocnn::search::RunFolder;
use evocnn::training::Scores;
use evocnn::{Error, open_model};
use strum::VariantNames;

use super::data_args::Reporter;
use super::output::note;

pub fn split_parser() -> impl TypedValueParser<Value = Split> {
    PossibleValuesParser::new(Split::VARIANTS).try_map(|name| name.parse::<Split>())
}

pub struct Scoring {
    pub info: ModelInfo,
    pub file: PathBuf,
    pub examples: Examples,
    pub scores: Scores,
    pub provenance: Provenance,
    /// Whether the model was trained on the images that it was scored on.
    pub trained_on: bool,
    pub seconds: f64,
}

impl Scoring {
    /// The data is the run's own, unless `flags` name another `dataset`.
    pub fn new(model: &Path, split: Split, dataset: Option<&str>, flags: Layer) -> Result<Self> {
        let (Model { info, network }, file) = open_model(model)?;
        let inherited = RunFolder::containing(&file).map(|run| run.inheritance(dataset)).transpose()?;
        // Where the model was trained says nothing of this machine.
        let here = Layer::from_assignments(&["compute.device=cpu", "compute.instructions=auto"])?;
        let settings = Settings::from_layers(inherited.into_iter().chain([here, flags]))?;
        if let Some(size) = settings.data.image_size.filter(|size| *size != info.input.size()) {
            Err(Error::Setting(format!(
                "--image-size is {size}, but the model takes {}; leave it out",
                info.input
            )))?;
        }
        if settings.data.dataset.is_empty() {
            Err(Error::Setting(format!(
                "{} is not in a run's folder; name its data with --dataset",
                file.display()
            )))?;
        }
        let engine = settings.compute.engine()?;
        engine.warning().inspect(|text| note(text));
        let reporter = Reporter::default();
        let report = |event| reporter.show(event);
        let (examples, provenance) =
            load_split(&settings.data, &info.data, info.input, &info.classes, split, &report)?;
        let trained_on = split == Split::Train || (split == Split::Validation && info.trained_on_validation);
        if trained_on && split == Split::Validation {
            note("This model was trained on its validation images too, so their error is a training error.");
        }
        let started = Instant::now();
        let scores = Scores::new(&network, engine, &examples)?;
        ensure!(scores.loss().is_finite(), "{}: the model's outputs are not finite numbers", file.display());
        Ok(Self {
            info,
            file,
            examples,
            scores,
            provenance,
            trained_on,
            seconds: started.elapsed().as_secs_f64(),
        })
    }
}
