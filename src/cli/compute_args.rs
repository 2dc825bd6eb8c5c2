//! The flags of every command that computes.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use evocnn::config::{Layer, Precision};
use strum::VariantNames;

#[derive(clap::Args)]
#[command(next_help_heading = "Computing")]
pub struct ComputeArgs {
    #[command(flatten)]
    pub threads: Threads,
    /// What products are computed in; auto is bf16 on a CPU that has it
    #[arg(long, value_parser = PossibleValuesParser::new(Precision::VARIANTS))]
    precision: Option<String>,
    /// What to compute on
    #[arg(long, value_parser = ["cpu"], default_value = "cpu")]
    device: String,
    /// Change any setting, such as fitness.epochs=3; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    assignments: Vec<String>,
}

impl ComputeArgs {
    /// The settings that these flags give.
    pub fn layer(&self) -> evocnn::Result<Layer> {
        let mut layer = Layer::from_assignments(&self.assignments)?;
        layer.set_some("compute.precision", self.precision.clone());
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
    /// Runs `work` inside a pool of `--threads` threads, so that no other thread is ever busy.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        let allowed = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = self.threads.map_or(allowed, |threads| allowed.min(threads.get()));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
        pool.context("cannot start threads; lower --threads")?.install(work)
    }
}
