//! `evocnn resume`

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use evocnn::config::{Executor, TimeLimit};
use evocnn::search::Extension;
use strum::VariantNames;

use super::compute_args::ComputeArgs;
use super::output::Output;
use super::run_args::counted;
use super::{locate, running};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evocnn resume                              go on with the newest run
  evocnn resume runs/photos-1 --time 10m     search further, and train a new winner")]
pub struct Args {
    /// The folder of a run [default: the newest run]
    run: Option<PathBuf>,
    /// Search on until there are so many generations in all
    #[arg(long, value_name = "N", value_parser = counted, conflicts_with = "time")]
    generations: Option<i64>,
    /// Search on, and train a new winner, in so much more time
    #[arg(long, value_name = "T")]
    time: Option<TimeLimit>,
    /// Where the run's data is now
    #[arg(long, value_name = "D")]
    dataset: Option<String>,
    /// Where trainings run from now on
    #[arg(long, value_parser = PossibleValuesParser::new(Executor::VARIANTS))]
    executor: Option<String>,
    #[command(flatten)]
    compute: ComputeArgs,
}

impl Args {
    pub fn run(self) -> Result<Output> {
        let mut changes = self.compute.layer()?;
        changes.set_some("data.dataset", self.dataset);
        changes.set_some("compute.executor", self.executor);
        let longer = self.generations.map(|count| Extension::Generations(count as usize));
        let extension = longer.or(self.time.and_then(|time| time.0).map(Extension::Time));
        let run = locate::or_newest_run(self.run)?;
        running::run(&self.compute.threads, None, |runner| runner.resume_with(run, extension, &changes))
    }
}
