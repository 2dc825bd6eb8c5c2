//! `evocnn task`, which only Slurm runs.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::compute_args::Threads;
use super::output::Output;

#[derive(clap::Args)]
pub struct Args {
    batch: PathBuf,
    #[arg(long)]
    index: usize,
    #[command(flatten)]
    threads: Threads,
}

impl Args {
    pub fn run(self) -> Result<Output> {
        self.threads.install(|| {
            evocnn::search::run_task(&self.batch, self.index)?;
            let threads = rayon::current_num_threads();
            Ok(Output { text: format!("Done; threads: {threads}."), json: json!({ "threads": threads }) })
        })
    }
}
