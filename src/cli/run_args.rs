//! The flags that `evolve` and `train` share, and the start of a run.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use evocnn::config::{Layer, Settings, TimeLimit};
use evocnn::data::Dataset;
use evocnn::genome::{GenomeError, parse_count};
use evocnn::network::{Engine, Initializer};
use evocnn::search::{Run, RunFolder};
use evocnn::training::optimizer::OptimizerName;
use strum::VariantNames;

use super::compute_args::ComputeArgs;
use super::data_args::{DataArgs, Reporter};
use super::locate::RUNS;
use super::output::{count, note};

/// A count such as `50k`, as TOML holds it.
pub fn counted(text: &str) -> Result<i64, GenomeError> {
    parse_count(text).map(u64::cast_signed)
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// A benchmark's name, such as mnist-basic, or a path
    #[arg(long, value_name = "D")]
    pub dataset: Option<String>,
    /// The settings to start from: quick, default, paper, all-layers, or a TOML file
    #[arg(long, value_name = "NAME|FILE")]
    config: Option<String>,
    /// How long the whole command may take, such as 90s, 10m or 2h
    #[arg(long, value_name = "T")]
    time: Option<TimeLimit>,
    /// auto tries what helps; none; or some of shift,mirror,flip,turn,tilt,zoom,light
    #[arg(long, value_name = "WHICH")]
    augment: Option<String>,
    /// Images in each training step
    #[arg(long, value_name = "N", value_parser = counted)]
    batch_size: Option<i64>,
    /// The optimiser, with its own defaults
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(OptimizerName::VARIANTS))]
    optimizer: Option<String>,
    /// How weights start
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(Initializer::VARIANTS))]
    init: Option<String>,
    /// Decides all that is random [default: drawn, and stored with the run]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    seed: Option<i64>,
    /// A new or empty folder for the run [default: runs/<dataset>-<n>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    pub compute: ComputeArgs,
}

/// What a run starts from.
pub struct Start {
    pub settings: Settings,
    pub engine: Engine,
    pub data: Dataset,
    pub at: Instant,
}

impl Start {
    pub fn run(&self) -> Run<'_> {
        Run::new(self.settings.clone(), &self.data, self.engine, self.at)
    }
}

impl RunArgs {
    /// The settings that these flags give.
    pub fn flags(&self) -> evocnn::Result<Layer> {
        let mut layer = self.compute.layer()?;
        self.data.apply(&mut layer);
        layer.set_some("data.dataset", self.dataset.clone());
        layer.set_some("budget.time", self.time.map(String::from));
        layer.set_some("training.augment", self.augment.clone());
        layer.set_some("training.batch_size", self.batch_size);
        layer.set_some("optimizer.name", self.optimizer.clone());
        layer.set_some("init.name", self.init.clone());
        layer.set_some("seed", self.seed);
        Ok(layer)
    }

    /// Lays `--config` and `flags` over what is `inherited`, and loads the data.
    pub fn start(&self, inherited: Option<Layer>, flags: Layer) -> Result<Start> {
        let at = Instant::now();
        let config = self.config.as_deref().map(Layer::open).transpose()?;
        let mut settings = Settings::from_layers([inherited, config, Some(flags)].into_iter().flatten())?;
        let engine = settings.resolve()?;
        let reporter = Reporter::default();
        let data = Dataset::open(&settings.data, &|event| reporter.show(event))?;
        Ok(Start { settings, engine, data, at })
    }

    /// Makes the run's folder, and says what is about to run.
    pub fn create_folder(
        &self,
        Start { engine, data, .. }: &Start,
        settings: &Settings,
    ) -> Result<RunFolder> {
        let folder = match &self.out {
            Some(path) => RunFolder::create(path, settings)?,
            None => RunFolder::create_numbered(Path::new(RUNS), &data.name, settings)?,
        };
        let (train, validation) = (count(data.train.len()), count(data.validation.len()));
        note(format_args!(
            "{}: {train} training and {validation} validation images, {}, {} classes",
            data.name,
            data.shape(),
            data.classes.len()
        ));
        let (seed, threads) = (settings.seed.unwrap_or_default(), rayon::current_num_threads());
        note(format_args!("{}: seed {seed}, {engine}, threads: {threads}", folder.path().display()));
        Ok(folder)
    }
}
