//! Trains one architecture.
//!
//!     cargo run --release --example train

use evocnn::config::Settings;
use evocnn::{Design, Result, Runner};

fn main() -> Result<()> {
    let settings = Settings::new("default", &["data.dataset=mnist-basic", "training.epochs=3"])?;
    let outcome = Runner::new().train(settings, &Design::Architecture("c8k5-mp2-c16k5-mp2-fc64".parse()?))?;
    for epoch in &outcome.history {
        println!("epoch {}: validation error {:.4}", epoch.epoch, epoch.validation_error.unwrap_or(f64::NAN));
    }
    println!("the model is {}", outcome.folder.model().display());
    Ok(())
}
