//! The driver's own work for the paper's 10,000 candidates: breeding, the journal with its syncs, and the front. A
//! formula stands in for their training.
//!
//!     cargo bench --bench driver

use std::fs;
use std::time::Instant;

use evocnn::Runner;
use evocnn::config::Settings;
use evocnn::evolution::{Fitness, Operators};
use evocnn::genome::Blueprint;

struct Formula;

impl Operators for Formula {
    fn name(&self) -> &str {
        "formula"
    }

    fn estimate(&self, network: &Blueprint) -> Option<Fitness> {
        let error = 1.0 / (network.layers.len() as f64 + 1.0) + (network.macs() % 997) as f64 / 1e4;
        Some(Fitness {
            error,
            error_std: 0.0,
            soft_error: error,
            parameters: network.parameters(),
            diverged: false,
        })
    }
}

fn main() -> anyhow::Result<()> {
    let (folder, runner) =
        (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, Runner::new().operators(&Formula));
    let settings = Settings::new("paper", &["data.dataset=rectangles", "training.epochs=0.1", "seed=1"])?;
    let started = Instant::now();
    let outcome = runner.clone().out(folder.path()).evolve(settings)?;
    println!("{:?} in {:.1?}", outcome.search, started.elapsed());
    fs::remove_file(outcome.folder.model())?;
    let started = Instant::now();
    let replayed = runner.resume(folder.path(), None)?;
    anyhow::ensure!(replayed.best == outcome.best && replayed.search == outcome.search, "the replay differs");
    println!(
        "replayed in {:.1?}; both include loading the data, a step of the winner and the report",
        started.elapsed()
    );
    Ok(())
}
