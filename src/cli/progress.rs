//! Progress on standard error: a bar on a terminal, and lines everywhere.

use std::fmt::Display;
use std::time::Duration;

use evocnn::training::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::{note, percent};

/// A bar with the time left, which `counter` describes in indicatif's template language.
pub fn bar(label: &str, length: u64, counter: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{label} [{{bar:30}}] {counter}, {{eta}} left"));
    let style = style.expect("a valid template").progress_chars("=> ");
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}

pub fn line(bar: &ProgressBar, text: impl Display) {
    bar.suspend(|| note(text));
}

/// Shows one training: a bar, and a line for each epoch.
pub struct TrainingProgress {
    bar: ProgressBar,
    epochs: usize,
}

impl TrainingProgress {
    const TICKS: u64 = 1000;

    pub fn new(epochs: usize) -> Self {
        Self { bar: bar("Training", Self::TICKS, "{percent}%"), epochs }
    }

    /// Returns an epoch's time, when one ends.
    pub fn show(&self, progress: Progress) -> Option<Duration> {
        let (epoch, took) = match progress {
            Progress::Epoch(epoch, took) => (epoch, took),
            Progress::Step(share) => {
                self.bar.set_position((share * Self::TICKS as f64) as u64);
                return None;
            }
        };
        let validation = (epoch.validation_loss.zip(epoch.validation_error))
            .map(|(loss, error)| format!("  validation loss {loss:.4}, error {}", percent(error)))
            .unwrap_or_default();
        let (number, loss, error) = (epoch.epoch, epoch.train_loss, percent(epoch.train_error));
        let width = self.epochs.to_string().len();
        line(
            &self.bar,
            format_args!(
                "epoch {number:width$}/{}  loss {loss:.4}, error {error}{validation}  {took:.1?}",
                self.epochs
            ),
        );
        Some(took)
    }
}
