//! `evocnn eval`

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use evocnn::Error;
use evocnn::config::{Layer, Settings};
use evocnn::data::{Split, load_split};
use evocnn::network::Model;
use evocnn::search::{GenomeFile, RunFolder};
use evocnn::training::Scores;
use serde_json::json;
use strum::VariantNames;

use super::compute_args::ComputeArgs;
use super::data_args::{DataArgs, Reporter};
use super::locate;
use super::output::{Output, count, note, percent, printable, table};

#[derive(clap::Args)]
pub struct Args {
    /// A run, a weights file, or a best.json with its weights beside it [default: the newest run]
    model: Option<PathBuf>,
    /// The images to score
    #[arg(long, default_value = "test", value_parser = PossibleValuesParser::new(Split::VARIANTS).try_map(|it| it.parse::<Split>()))]
    split: Split,
    /// Other data with the same classes [default: the run's own]
    #[arg(long, value_name = "D")]
    dataset: Option<String>,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    compute: ComputeArgs,
}

/// The model that `path` names, and its file.
fn load(path: &Path) -> Result<(Model, PathBuf)> {
    let is_genome = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let genome = is_genome.then(|| GenomeFile::read(path)).transpose()?;
    let file = match &genome {
        Some(_) => path.with_file_name(RunFolder::MODEL),
        None if path.is_dir() => path.join(RunFolder::MODEL),
        None => path.to_owned(),
    };
    ensure!(
        file == path || file.exists(),
        "{} has no trained model: there is no {}; train one with `evocnn train`",
        path.display(),
        file.display()
    );
    let model = Model::load(&file)?;
    ensure!(
        genome.is_none_or(|it| it.genome == model.info.genome),
        "{} is not the genome of {}; train it with `evocnn train`",
        path.display(),
        file.display()
    );
    Ok((model, file))
}

impl Args {
    pub fn run(self) -> Result<Output> {
        let mut flags = self.compute.layer()?;
        self.data.apply(&mut flags);
        flags.set_some("data.dataset", self.dataset.clone());
        self.compute.threads.install(|| self.evaluate(flags))
    }

    fn evaluate(&self, flags: Layer) -> Result<Output> {
        let (Model { info, network }, file) = load(&locate::or_newest_run(self.model.clone())?)?;
        let inherited =
            RunFolder::containing(&file).map(|run| run.inheritance(self.dataset.as_deref())).transpose()?;
        let settings = Settings::from_layers(inherited.into_iter().chain([flags]))?;
        if settings.data.dataset.is_empty() {
            Err(Error::Setting(format!(
                "{} is not in a run's folder; name its data with --dataset",
                file.display()
            )))?;
        }
        let engine = settings.compute.engine()?;
        let reporter = Reporter::default();
        let report = |event| reporter.show(event);
        let (examples, provenance) =
            load_split(&settings.data, &info.data, info.input, &info.classes, self.split, &report)?;
        let trained_on =
            self.split == Split::Train || (self.split == Split::Validation && info.trained_on_validation);
        if trained_on && self.split == Split::Validation {
            note("This model was trained on its validation images too, so their error is a training error.");
        }
        let started = Instant::now();
        let scores = Scores::new(&network, engine, &examples);
        ensure!(scores.loss().is_finite(), "{}: the model's outputs are not finite numbers", file.display());
        let (seconds, confusion) = (started.elapsed().as_secs_f64(), scores.confusion());

        let rows = info.classes.iter().zip(&confusion).enumerate().map(|(class, (name, predicted))| {
            let total: usize = predicted.iter().sum();
            let wrong = total - predicted[class];
            let error = if total == 0 { "-".to_owned() } else { percent(wrong as f64 / total as f64) };
            [printable(name), count(total), count(wrong), error]
        });
        let text = format!(
            "{} error on {} {} images ({provenance} data); balanced error {}\n\n{}",
            percent(scores.error()),
            count(examples.len()),
            self.split,
            percent(scores.balanced_error()),
            table(["class", "images", "wrong", "error"], rows, 1),
        );
        let json = json!({
            "model": file.to_string_lossy(),
            "split": self.split.to_string(),
            "data": provenance,
            "trained_on_split": trained_on,
            "examples": examples.len(),
            "error": scores.error(),
            "balanced_error": scores.balanced_error(),
            "loss": scores.loss(),
            "classes": info.classes,
            "confusion": confusion,
            "scoring_seconds": seconds,
        });
        Ok(Output { text, json })
    }
}
