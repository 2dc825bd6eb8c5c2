//! `evocnn compare`

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use evocnn::data::{Provenance, Split};
use evocnn::search::{GenomeFile, RunFolder};
use serde_json::json;
use toml::{Table, Value};

use super::compute_args::ComputeArgs;
use super::output::{Output, count, note, percent, printable, table};
use super::scoring::{Scoring, split_parser};

const DATASET: &str = "data.dataset";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evocnn compare runs/*
  evocnn compare runs/convex-* --format csv > results.csv")]
pub struct Args {
    /// The folders of finished runs
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The images to score
    #[arg(long, default_value = "test", value_parser = split_parser())]
    split: Split,
    /// In CSV, errors are fractions
    #[arg(long, default_value = "table", value_parser = ["table", "csv"])]
    format: String,
    #[command(flatten)]
    compute: ComputeArgs,
}

/// Runs that were asked for the same.
struct Group {
    /// The settings, by dotted key.
    request: Table,
    provenance: Provenance,
    runs: Vec<Scored>,
}

#[derive(serde::Serialize)]
struct Scored {
    run: String,
    seed: Option<u64>,
    error: f64,
    parameters: u64,
    trained_on_split: bool,
}

impl Args {
    pub fn run(self) -> Result<Output> {
        let (mut groups, mut seen): (Vec<Group>, _) = (Vec::new(), HashSet::new());
        for path in
            self.runs.iter().filter(|path| seen.insert(path.canonicalize().unwrap_or(path.to_path_buf())))
        {
            let mut own = self.compute.threads.install(|| self.score(path))?;
            match groups.iter_mut().find(|group| group.request == own.request) {
                Some(group)
                    if group
                        .runs
                        .iter()
                        .any(|other| other.seed == own.runs[0].seed && other.error == own.runs[0].error) =>
                {
                    note(format_args!("{} repeats another run, and is left out.", path.display()));
                }
                Some(group) => group.runs.append(&mut own.runs),
                None => groups.push(own),
            }
        }
        let rows: Vec<_> = groups.iter().map(|group| Row::new(group, &groups)).collect();
        let text = if self.format == "csv" { as_csv(&rows)? } else { as_table(&rows, self.split) };
        let entry = |(row, group): (&Row, &Group)| {
            let mut entry = json!(row);
            (entry["settings"], entry["runs"]) = (json!(group.distinction(&groups)), json!(group.runs));
            entry
        };
        let entries: Vec<_> = rows.iter().zip(&groups).map(entry).collect();
        Ok(Output { text, json: json!({ "split": self.split.to_string(), "groups": entries }) })
    }

    /// One run, as a group of its own.
    fn score(&self, path: &Path) -> Result<Group> {
        let folder = RunFolder::open(path)?;
        let Scoring { scores, provenance, trained_on, .. } =
            Scoring::new(path, self.split, None, self.compute.layer()?)?;
        let (settings, best) = (folder.settings()?, GenomeFile::read(&folder.best())?);
        let mut request = settings.request();
        request.remove("seed");
        let spelt = settings.evolution.start_from.iter().map(ToString::to_string);
        request.insert("evolution.start_from".to_owned(), Vec::from_iter(spelt).into());
        // A search finds its network, but a manual training is given one.
        if best.fitness.is_none() {
            request.insert("arch".to_owned(), best.arch.clone().into());
        }
        let run = Scored {
            run: path.to_string_lossy().into_owned(),
            seed: settings.seed,
            error: scores.error(),
            parameters: best.blueprint()?.parameters(),
            trained_on_split: trained_on,
        };
        Ok(Group { request, provenance, runs: vec![run] })
    }
}

impl Group {
    /// The settings in which it differs from any of `all`, but for its data.
    fn distinction(&self, all: &[Self]) -> Table {
        let mut own = self.request.clone();
        own.retain(|key, value| {
            key != DATASET && all.iter().any(|other| other.request.get(key) != Some(value))
        });
        own
    }
}

/// Its text is a benchmark's name, an absolute path or begins with a key, so no spreadsheet takes it for a formula.
#[derive(serde::Serialize)]
struct Row {
    dataset: String,
    data: Provenance,
    #[serde(serialize_with = "joined")]
    settings: Vec<String>,
    count: usize,
    best: f64,
    mean: f64,
    /// The sample standard deviation; none for one run.
    std: Option<f64>,
    mean_parameters: u64,
}

fn joined<S: serde::Serializer>(settings: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&settings.join("; "))
}

impl Row {
    fn new(group: &Group, all: &[Group]) -> Self {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let settings: Vec<_> =
            group.distinction(all).iter().map(|(key, value)| format!("{key}={}", plain(value))).collect();
        let (count, errors) = (group.runs.len(), || group.runs.iter().map(|run| run.error));
        let mean = errors().sum::<f64>() / count as f64;
        let squares: f64 = errors().map(|error| (error - mean).powi(2)).sum();
        Self {
            dataset: plain(&group.request[DATASET]),
            data: group.provenance,
            settings,
            count,
            best: errors().fold(1.0, f64::min),
            mean,
            std: (count > 1).then(|| (squares / (count - 1) as f64).sqrt()),
            mean_parameters: group.runs.iter().map(|run| run.parameters).sum::<u64>() / count as u64,
        }
    }
}

fn as_csv(rows: &[Row]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.iter().try_for_each(|row| writer.serialize(row))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn as_table(rows: &[Row], split: Split) -> String {
    let cells = rows.iter().map(|row| {
        let settings: Vec<_> = row.settings.iter().map(|setting| printable(setting)).collect();
        [
            format!("{} ({})", printable(&row.dataset), row.data),
            settings.join("\n"),
            count(row.count),
            percent(row.best),
            percent(row.mean),
            row.std.map_or("-".to_owned(), percent),
            count(row.mean_parameters),
        ]
    });
    let header = ["data", "differs in", "runs", "best", "mean", "std", "parameters"];
    format!("Error on the {split} images\n\n{}", table(header, cells, 2))
}
