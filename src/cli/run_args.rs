//! The flags that `evolve` and `train` share.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use evocnn::config::{Executor, Layer, Settings, TimeLimit};
use evocnn::genome::{GenomeError, parse_count};
use evocnn::network::Initializer;
use evocnn::training::optimizer::OptimizerName;
use strum::VariantNames;

use super::compute_args::ComputeArgs;
use super::data_args::DataArgs;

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
    pub out: Option<PathBuf>,
    /// Where trainings run: here, or as Slurm jobs
    #[arg(long, value_parser = PossibleValuesParser::new(Executor::VARIANTS))]
    executor: Option<String>,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    pub compute: ComputeArgs,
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
        layer.set_some("compute.executor", self.executor.clone());
        layer.set_some("seed", self.seed);
        Ok(layer)
    }

    /// Lays `--config` and `flags` over what is `inherited`.
    pub fn settings(&self, inherited: Option<Layer>, flags: Layer) -> evocnn::Result<Settings> {
        let config = self.config.as_deref().map(Layer::open).transpose()?;
        Settings::from_layers([inherited, config, Some(flags)].into_iter().flatten())
    }
}
