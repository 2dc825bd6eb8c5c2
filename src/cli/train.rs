//! `evocnn train`

use std::path::PathBuf;

use anyhow::{Context, Result};
use evocnn::config::{Layer, Settings};
use evocnn::data::Dataset;
use evocnn::genome::{Architecture, Blueprint, Genome, Task};
use evocnn::network::task_of;
use evocnn::search::{GenomeFile, RunFolder, Summary};
use serde_json::json;

use super::locate;
use super::output::{Output, count, note, percent, quoted};
use super::progress::RunProgress;
use super::run_args::{RunArgs, Start, counted};

#[derive(clap::Args)]
pub struct Args {
    /// A genome or a run, whose data and settings are inherited [default: the newest run]
    #[arg(conflicts_with = "arch")]
    genome: Option<PathBuf>,
    /// An architecture to train instead, such as c32k3-mp2-c64k3-mp2-fc128
    #[arg(long, value_name = "SPEC")]
    arch: Option<Architecture>,
    /// Passes over the training images
    #[arg(long, value_name = "N", value_parser = counted)]
    epochs: Option<i64>,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<Output> {
        let mut flags = self.run.flags()?;
        flags.set_some("training.epochs", self.epochs);
        self.run.compute.threads.install(|| {
            let (start, genome) = self.prepare(flags)?;
            let blueprint = genome.blueprint(task(&start)).context("the genome does not fit this data")?;
            let mut run = start.run();
            run.check_memory(&blueprint)?;
            let folder = self.run.create_folder(&start, &run.settings)?;
            folder.write_best(&GenomeFile::new(&genome, &start.data, None)?)?;
            let progress = RunProgress::default();
            let summary = run.train(&genome, &folder, &|event| progress.show(event))?;
            Ok(describe(
                &genome,
                &blueprint,
                &start.data,
                &run.settings,
                &folder,
                &summary,
                &progress.epoch_seconds(),
            ))
        })
    }

    fn prepare(&self, flags: Layer) -> Result<(Start, Genome)> {
        if let Some(architecture) = &self.arch {
            let start = self.run.start(None, flags)?;
            let genome =
                Blueprint::new(architecture, task(&start)).and_then(|it| Genome::from_blueprint(&it));
            let genome = genome
                .map_err(|problem| evocnn::Error::Setting(format!("--arch {architecture}: {problem}")))?;
            return Ok((start, genome));
        }
        let path = locate::genome(self.genome.clone())?;
        let GenomeFile { genome, input, .. } = GenomeFile::read(&path)?;
        let inherited = RunFolder::containing(&path)
            .map(|run| run.inheritance(self.run.dataset.as_deref()))
            .transpose()?;
        let start = self.run.start(inherited, flags)?;
        if task(&start).input != input {
            note(format_args!(
                "The genome was made for images of {input}. Splits that evocnn makes depend on the scaled images, \
                 so they differ from those of its run."
            ));
        }
        Ok((start, genome))
    }
}

fn task(Start { data, .. }: &Start) -> Task {
    task_of(data.shape(), data.classes.len())
}

fn describe(
    genome: &Genome,
    blueprint: &Blueprint,
    data: &Dataset,
    settings: &Settings,
    folder: &RunFolder,
    summary: &Summary,
    seconds: &[f64],
) -> Output {
    let (last, arch) = (summary.history[summary.history.len() - 1], genome.architecture().to_string());
    let text = format!(
        "\nTrained {arch} on {} images ({} data).\n\
         {} parameters, {} MACs, training loss {:.4}, validation error {}\n\
         Model   {}\n\nNext:\n  evocnn eval {} --split test",
        count(summary.examples),
        data.provenance(),
        count(blueprint.parameters()),
        count(blueprint.macs()),
        last.train_loss,
        last.validation_error.map(percent).unwrap_or_default(),
        folder.model().display(),
        quoted(folder.path()),
    );
    let json = json!({
        "run": folder.path().to_string_lossy(),
        "model": folder.model().to_string_lossy(),
        "seed": settings.seed,
        "data": data.provenance(),
        "augment": settings.training.augment,
        "arch": arch,
        "parameters": blueprint.parameters(),
        "macs": blueprint.macs(),
        "train_examples": summary.examples,
        "train_loss": last.train_loss,
        "validation_error": last.validation_error,
        "epochs": summary.history,
        "epoch_seconds": seconds,
    });
    Output { text, json }
}
