//! `evocnn eval`

use std::path::PathBuf;

use anyhow::Result;
use evocnn::config::Layer;
use evocnn::data::Split;
use evocnn::report::{EvaluationFile, write_report};
use evocnn::search::RunFolder;
use serde_json::{Value, json};

use super::compute_args::ComputeArgs;
use super::data_args::DataArgs;
use super::locate;
use super::output::{Output, count, note, percent, printable, table};
use super::scoring::{Scoring, split_parser};

/// With more classes, the matrix is too wide for a terminal.
const MOST_COLUMNS: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evocnn eval                                    the newest run, on its test images
  evocnn eval runs/photos-1 --dataset later/     on other images of the same classes")]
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
    pub fn run(self, is_json: bool) -> Result<Output> {
        let mut flags = self.compute.layer()?;
        self.data.apply(&mut flags);
        flags.set_some("data.dataset", self.dataset.clone());
        self.compute.threads.install(|| self.evaluate(flags, is_json))
    }

    fn evaluate(&self, flags: Layer, is_json: bool) -> Result<Output> {
        let path = locate::or_newest_run(self.model.clone())?;
        let evaluation = Scoring::new(&path, self.split, self.dataset.as_deref(), flags)?;
        // The run may be somebody else's.
        let report = self.report(&evaluation).unwrap_or_else(|error| {
            note(format_args!("The run's report is left as it was: {error}"));
            None
        });
        let Scoring { info, file, scores, provenance, trained_on, seconds, .. } = evaluation;
        let (confusion, examples, interval) =
            (scores.confusion(), scores.examples(), scores.error_interval());
        let classes: Vec<_> =
            (0..).zip(&info.classes).map(|(index, name)| Class::new(name, index, &confusion)).collect();
        let shown = |share: Option<f64>| share.map_or("-".to_owned(), percent);
        let rows = classes.iter().map(|it| {
            [
                printable(it.class),
                count(it.examples),
                count(it.wrong),
                shown(it.error),
                shown(it.recall),
                shown(it.precision),
            ]
        });
        let text = format!(
            "{} error on {} {} images ({provenance} data); 95% interval {} to {}; balanced error {}\n\n{}\n\n{}{}",
            percent(scores.error()),
            count(examples),
            self.split,
            percent(interval[0]),
            percent(interval[1]),
            percent(scores.balanced_error()),
            table(["class", "images", "wrong", "error", "recall", "precision"], rows, 1),
            matrix(&info.classes, &confusion),
            report
                .as_ref()
                .filter(|_| scores.error() > 0.0)
                .map(|path| format!("\n\nThe worst mistakes are in {}", path.display()))
                .unwrap_or_default(),
        );
        let json = json!({
            "model": file.to_string_lossy(),
            "split": self.split.to_string(),
            "data": provenance,
            "trained_on_split": trained_on,
            "examples": examples,
            "error": scores.error(),
            "interval": interval,
            "balanced_error": scores.balanced_error(),
            "loss": scores.loss(),
            "classes": info.classes,
            "per_class": classes,
            "report": report.as_ref().map(|path| path.to_string_lossy()),
            "scoring_seconds": seconds,
        });
        let text = if is_json { serde_json::to_string(&WithMatrix { rest: json, confusion })? } else { text };
        Ok(Output { text, json: Value::Null })
    }

    /// Adds the result to the report, if the model is a run's.
    fn report(
        &self,
        Scoring { file, examples, scores, trained_on, .. }: &Scoring,
    ) -> Result<Option<PathBuf>> {
        let Some(folder) = RunFolder::containing(file).filter(|_| file.ends_with(RunFolder::MODEL)) else {
            return Ok(None);
        };
        EvaluationFile::record(&folder, scores, examples, (self.split, self.dataset.clone()), *trained_on)?;
        Ok(Some(write_report(&folder)?))
    }
}

/// As a [`Value`], the matrix of thousands of classes would take gigabytes.
#[derive(serde::Serialize)]
struct WithMatrix {
    #[serde(flatten)]
    rest: Value,
    confusion: Vec<Vec<usize>>,
}

/// A share is none where there is nothing to take it of.
#[derive(serde::Serialize)]
struct Class<'a> {
    class: &'a str,
    examples: usize,
    wrong: usize,
    error: Option<f64>,
    recall: Option<f64>,
    precision: Option<f64>,
}

impl<'a> Class<'a> {
    fn new(class: &'a str, index: usize, confusion: &[Vec<usize>]) -> Self {
        let (right, examples) = (confusion[index][index], confusion[index].iter().sum());
        let share = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        let (wrong, precision) =
            (examples - right, share(right, confusion.iter().map(|row| row[index]).sum()));
        Self {
            class,
            examples,
            wrong,
            error: share(wrong, examples),
            recall: share(right, examples),
            precision,
        }
    }
}

fn matrix(classes: &[String], confusion: &[Vec<usize>]) -> String {
    if classes.len() > MOST_COLUMNS {
        return "--json gives the confusion matrix.".to_owned();
    }
    let line = |name: &str, cells: Vec<String>| [vec![printable(name)], cells].concat();
    let header = line("true \\ predicted", classes.iter().map(|name| printable(name)).collect());
    table(
        header,
        classes
            .iter()
            .zip(confusion)
            .map(|(name, row)| line(name, row.iter().map(|it| count(*it)).collect())),
        1,
    )
}
