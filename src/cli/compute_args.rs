//! The flags of every command that computes.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use evocnn::config::{Device, Layer, Precision};
use strum::VariantNames;

#[derive(clap::Args)]
#[command(next_help_heading = "Computing")]
pub struct ComputeArgs {
    #[command(flatten)]
    pub threads: Threads,
    /// What products are computed in; auto is bf16 on a CPU that has it
    #[arg(long, value_parser = PossibleValuesParser::new(Precision::VARIANTS))]
    precision: Option<String>,
    /// What to compute on: cpu, gpu, gpu:N or ndarray
    #[arg(long)]
    device: Option<Device>,
    /// Change any setting, such as compute.instructions=avx2; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    assignments: Vec<String>,
}

impl ComputeArgs {
    /// The settings that these flags give.
    pub fn layer(&self) -> evocnn::Result<Layer> {
        let mut layer = Layer::from_assignments(&self.assignments)?;
        layer.set_some("compute.precision", self.precision.clone());
        layer.set_some("compute.device", self.device.map(String::from));
        Ok(layer)
    }
}

#[derive(clap::Args)]
pub struct Threads {
    /// The most cores to use [default: all that this process is allowed]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Threads {
    pub fn count(&self) -> Option<usize> {
        self.threads.map(usize::from)
    }

    /// Runs `work` inside a pool of `--threads` threads, so that no other thread is ever busy.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        evocnn::with_threads(self.count(), work)
    }
}
