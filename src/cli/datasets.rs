//! `evocnn datasets`

use std::path::PathBuf;

use anyhow::Result;
use evocnn::Error;
use evocnn::config::{Layer, Settings};
use evocnn::data::{BENCHMARKS, Benchmark, Cache, Provenance, Split, WholeDataset};
use serde_json::json;

use super::compute_args::Threads;
use super::data_args::{DataArgs, Reporter};
use super::output::{Output, count, printable, quoted, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the benchmarks that have a name
    List,
    /// Show a data set as training gets it
    Show {
        #[command(flatten)]
        source: Source,
        /// Also write a contact sheet at the training size, with a row for each class
        #[arg(long, visible_alias = "sheet", value_name = "FILE.png")]
        out: Option<PathBuf>,
    },
    /// Download a benchmark into the cache, for later use without a network
    Fetch {
        /// A benchmark's name
        #[arg(value_name = "D")]
        dataset: String,
        /// Fetch the original archive of a benchmark that is otherwise regenerated
        #[arg(long)]
        official: bool,
    },
    /// Write all splits of a data set as NumPy arrays
    Export {
        #[command(flatten)]
        source: Source,
        /// A new file [default: <dataset>.npz]
        #[arg(long, value_name = "FILE.npz")]
        out: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
pub struct Source {
    /// A benchmark's name, or a path
    #[arg(value_name = "D")]
    dataset: String,
    /// Change a setting, such as data.split_seed=1; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    assignments: Vec<String>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    data: DataArgs,
}

impl Source {
    /// The data, and what the user was told while it loaded.
    fn open(&self) -> Result<(WholeDataset, Vec<String>)> {
        let mut flags = Layer::from_assignments(&self.assignments)?;
        self.data.apply(&mut flags);
        flags.set("data.dataset", self.dataset.as_str());
        let (settings, reporter) = (Settings::from_layers([flags])?.data, Reporter::default());
        let data =
            self.threads.install(|| Ok(WholeDataset::open(&settings, &|event| reporter.show(event))?))?;
        Ok((data, reporter.into_notes()))
    }
}

impl Command {
    pub fn run(self) -> Result<Output> {
        match self {
            Self::List => Ok(list()),
            Self::Show { source, out } => show(&source, out),
            Self::Fetch { dataset, official } => fetch(&dataset, official),
            Self::Export { source, out } => export(&source, out),
        }
    }
}

fn list() -> Output {
    let cache = Cache::from_environment();
    let source = |benchmark: &Benchmark| match benchmark.provenance(false) {
        Provenance::Regenerated => "regenerated",
        _ if benchmark.is_at_hand(false, &cache) => "official",
        _ => "official, to download",
    };
    let rows = BENCHMARKS.iter().map(|it| {
        let words = [it.name, &it.aliases.join(", "), it.summary, source(it)].map(str::to_owned);
        [&words[..], &[count(it.train), count(it.test)]].concat()
    });
    let text = format!(
        "{}\n\nRegenerated sets follow the published recipes; --official downloads their original files.\n\
         Downloads are kept in {}.",
        table(["name", "also", "images", "source", "training", "test"], rows, 4),
        cache.folder.display()
    );
    let describe = |it: &Benchmark| {
        json!({
            "name": it.name,
            "aliases": it.aliases,
            "summary": it.summary,
            "data": it.provenance(false),
            "offline": it.is_at_hand(false, &cache),
            "train": it.train,
            "test": it.test,
        })
    };
    let datasets: Vec<_> = BENCHMARKS.iter().map(describe).collect();
    Output { text, json: json!({ "datasets": datasets, "cache": cache.folder.to_string_lossy() }) }
}

fn show(source: &Source, sheet: Option<PathBuf>) -> Result<Output> {
    let (whole, notes) = source.open()?;
    let (data, shape) = (&whole.dataset, whole.dataset.shape());
    let counts = Split::ALL.map(|split| whole.split(split).class_counts(data.classes.len()));
    let sizes = Split::ALL.map(|split| whole.split(split).len());
    let row = |name: String, [train, validation, test]: [usize; 3]| {
        [name, count(train), count(validation), count(test)]
    };
    let rows = (data.classes.iter().enumerate())
        .map(|(class, name)| row(printable(name), counts.each_ref().map(|it| it[class])))
        .chain([row("total".to_owned(), sizes)]);
    let mut text = format!(
        "{}: {} classes, {shape} ({} data)\n\n{}",
        data.name,
        data.classes.len(),
        data.provenance(),
        table(["class", "training", "validation", "test"], rows, 1)
    );
    if let Some(path) = &sheet {
        data.write_contact_sheet(path)?;
        text += &format!("\n\nContact sheet: {}", path.display());
    }
    let json = json!({
        "name": data.name,
        "data": data.provenance(),
        "classes": data.classes,
        "shape": [shape.channels, shape.height, shape.width],
        "train": sizes[0],
        "validation": sizes[1],
        "test": sizes[2],
        "class_counts": { "train": counts[0], "validation": counts[1], "test": counts[2] },
        "notes": notes,
        "file": sheet.as_ref().map(|path| path.to_string_lossy()),
    });
    Ok(Output { text, json })
}

fn fetch(name: &str, official: bool) -> Result<Output> {
    let benchmark = Benchmark::find(name).ok_or_else(|| {
        Error::Setting(format!("there is no benchmark {name:?}; `evocnn datasets list` names them"))
    })?;
    let reporter = Reporter::default();
    let paths = benchmark.fetch(official, &Cache::from_environment(), &|event| reporter.show(event))?;
    let files: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let provenance = benchmark.provenance(official);
    let text = match provenance {
        Provenance::Regenerated => {
            format!("{} is regenerated offline; --official fetches the original archive.", benchmark.name)
        }
        _ if files.is_empty() => format!("{} is built in.", benchmark.name),
        _ => files.join("\n"),
    };
    Ok(Output { text, json: json!({ "name": benchmark.name, "data": provenance, "files": files }) })
}

fn export(source: &Source, out: Option<PathBuf>) -> Result<Output> {
    let (whole, _) = source.open()?;
    let data = &whole.dataset;
    let path = out.unwrap_or_else(|| format!("{}.npz", data.name).into());
    whole.write_npz(&path)?;
    let images: usize = Split::ALL.iter().map(|&split| whole.split(split).len()).sum();
    let text = format!(
        "Wrote {} images, {} ({} data), to {}.",
        count(images),
        data.shape(),
        data.provenance(),
        quoted(&path)
    );
    let json = json!({ "file": path.to_string_lossy(), "data": data.provenance(), "classes": data.classes });
    Ok(Output { text, json })
}
