//! Searches for a network, shows the progress, and exports the winner.
//!
//!     cargo run --release --example search -- mnist-basic

use evocnn::config::Settings;
use evocnn::export::write_onnx;
use evocnn::search::Event;
use evocnn::{Result, Runner};

fn main() -> Result<()> {
    let mut settings = Settings::new("quick", &["space.max_params=50k", "seed=1"])?;
    settings.data.dataset = std::env::args().nth(1).unwrap_or("mnist-basic".to_owned());
    let show = |event: Event| {
        if let Event::Generation(generation) = event {
            println!("generation {}: {:.4}", generation.number, generation.best.fitness.error);
        }
    };
    let outcome = Runner::new().on_event(&show).evolve(settings)?;
    write_onnx(&outcome.model()?, &outcome.folder.path().join("model.onnx"))?;
    println!("{} is in {}", outcome.best.arch, outcome.folder.path().display());
    Ok(())
}
