//! `evocnn train`

use std::path::PathBuf;

use anyhow::Result;
use evocnn::Design;
use evocnn::genome::Architecture;
use evocnn::search::{GenomeFile, RunFolder};

use super::output::Output;
use super::run_args::{RunArgs, counted};
use super::{locate, running};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evocnn train --dataset photos/ --arch c16k3-mp2-c32k3-mp2-gap --epochs 30
  evocnn train runs/photos-1/front/12.json")]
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
        let (design, inherited) = match self.arch {
            Some(architecture) => (Design::Architecture(architecture), None),
            None => {
                let path = locate::genome(self.genome)?;
                let design = Design::Genome(GenomeFile::read(&path)?);
                let mut inherited = RunFolder::containing(&path)
                    .map(|run| run.inheritance(self.run.dataset.as_deref()))
                    .transpose()?;
                // The run's dropout was for the size of its winner.
                if !path.ends_with(RunFolder::BEST) {
                    inherited.iter_mut().for_each(|layer| layer.reopen("training.dropout"));
                }
                (design, inherited)
            }
        };
        let settings = self.run.settings(inherited, flags)?;
        running::run(&self.run.compute.threads, self.run.out.as_deref(), |runner| {
            runner.train(settings, &design)
        })
    }
}
