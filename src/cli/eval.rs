//! `evocnn eval`

use std::path::PathBuf;

use anyhow::Result;
use evocnn::config::Layer;
use evocnn::data::Split;
use serde_json::json;

use super::compute_args::ComputeArgs;
use super::data_args::DataArgs;
use super::evaluation::{Evaluation, split_parser};
use super::locate;
use super::output::{Output, count, percent, printable, table};

#[derive(clap::Args)]
pub struct Args {
    /// A run, a weights file, or a best.json with its weights beside it [default: the newest run]
    model: Option<PathBuf>,
    /// The images to score
    #[arg(long, default_value = "test", value_parser = split_parser())]
    split: Split,
    /// Other data with the same classes [default: the run's own]
    #[arg(long, value_name = "D")]
    dataset: Option<String>,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    compute: ComputeArgs,
}

impl Args {
    pub fn run(self) -> Result<Output> {
        let mut flags = self.compute.layer()?;
        self.data.apply(&mut flags);
        flags.set_some("data.dataset", self.dataset.clone());
        self.compute.threads.install(|| self.evaluate(flags))
    }

    fn evaluate(&self, flags: Layer) -> Result<Output> {
        let path = locate::or_newest_run(self.model.clone())?;
        let Evaluation { info, file, scores, provenance, trained_on, seconds } =
            Evaluation::new(&path, self.split, self.dataset.as_deref(), flags)?;
        let (confusion, examples) = (scores.confusion(), scores.examples());
        let rows = info.classes.iter().zip(&confusion).enumerate().map(|(class, (name, predicted))| {
            let total: usize = predicted.iter().sum();
            let wrong = total - predicted[class];
            let error = if total == 0 { "-".to_owned() } else { percent(wrong as f64 / total as f64) };
            [printable(name), count(total), count(wrong), error]
        });
        let text = format!(
            "{} error on {} {} images ({provenance} data); balanced error {}\n\n{}",
            percent(scores.error()),
            count(examples),
            self.split,
            percent(scores.balanced_error()),
            table(["class", "images", "wrong", "error"], rows, 1),
        );
        let json = json!({
            "model": file.to_string_lossy(),
            "split": self.split.to_string(),
            "data": provenance,
            "trained_on_split": trained_on,
            "examples": examples,
            "error": scores.error(),
            "balanced_error": scores.balanced_error(),
            "loss": scores.loss(),
            "classes": info.classes,
            "confusion": confusion,
            "scoring_seconds": seconds,
        });
        Ok(Output { text, json })
    }
}
