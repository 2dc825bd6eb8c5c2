//! The folder of one run. `docs/formats.md` describes its files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Candidate, GenomeFile, Trial};
use crate::config::{Layer, Settings};
use crate::data::{Benchmark, DataSettings};
use crate::stored::{self, Version};
use crate::training::Epoch;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFolder {
    path: PathBuf,
}

fn json_lines<T: Serialize>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| serde_json::to_string(&item).expect("plain data") + "\n").collect()
}

impl RunFolder {
    /// The name of the winning genome's file.
    pub const BEST: &str = "best.json";
    /// The name of the trained model's file.
    pub const MODEL: &str = "model.safetensors";
    const CONFIG: &str = "config.toml";

    /// Starts a run in `path`, which must be new or empty.
    pub fn create(path: &Path, settings: &Settings) -> Result<Self> {
        let taken =
            || Error::file(path, "is not empty, and a run is never overwritten; give --out a new folder");
        let unwritable =
            |cause| Error::unwritable(path, format!("{cause}; give --out a folder that you may write to"));
        fs::create_dir_all(path).map_err(unwritable)?;
        if fs::read_dir(path).map_err(unwritable)?.next().is_some() {
            return Err(taken());
        }
        // Of two runs that start together, only one can create this file.
        let folder = Self { path: path.to_owned() };
        match File::create_new(folder.config()) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Err(taken()),
            Err(cause) => Err(unwritable(cause)),
            Ok(_) => folder.write_config(settings).map(|()| folder),
        }
    }

    /// Starts a run in `<runs>/<name>-<n>`, numbered after all that are there.
    pub fn create_numbered(runs: &Path, name: &str, settings: &Settings) -> Result<Self> {
        let unwritable =
            |cause| Error::unwritable(runs, format!("{cause}; give --out a folder that you may write to"));
        fs::create_dir_all(runs).map_err(unwritable)?;
        let number_of = |entry: fs::DirEntry| {
            entry.file_name().to_str()?.strip_prefix(name)?.strip_prefix('-')?.parse::<u32>().ok()
        };
        let mut number = u64::from(
            fs::read_dir(runs).map_err(unwritable)?.flatten().filter_map(number_of).max().unwrap_or(0),
        );
        loop {
            number += 1;
            let path = runs.join(format!("{name}-{number}"));
            match fs::create_dir(&path) {
                Ok(()) => return Self::create(&path, settings),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(unwritable(cause)),
            }
        }
    }

    /// The run in `path`, if it is one.
    pub fn open(path: &Path) -> Option<Self> {
        Some(Self { path: path.to_owned() }).filter(|folder| folder.config().is_file())
    }

    /// The run that a genome or a model belongs to.
    pub fn containing(file: &Path) -> Option<Self> {
        let parent = file.parent()?;
        let is_in_front = fs::canonicalize(file).ok()?.parent()?.ends_with("front");
        Self::open(parent).or_else(|| Self::open(&parent.join("..")).filter(|_| is_in_front))
    }

    /// The run under `runs` whose settings were written last.
    pub fn newest(runs: &Path) -> Option<Self> {
        let folders = fs::read_dir(runs).ok()?.flatten().filter_map(|entry| Self::open(&entry.path()));
        let written = |folder: &Self| folder.config().metadata().and_then(|it| it.modified()).ok();
        folders.max_by_key(|folder| (written(folder), folder.path.as_os_str().len(), folder.path.clone()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn config(&self) -> PathBuf {
        self.path.join(Self::CONFIG)
    }

    pub fn best(&self) -> PathBuf {
        self.path.join(Self::BEST)
    }

    pub fn model(&self) -> PathBuf {
        self.path.join(Self::MODEL)
    }

    /// The settings that a later command on this run starts from, given the `dataset` that it names.
    pub fn inheritance(&self, dataset: Option<&str>) -> Result<Layer> {
        let mut layer = Layer::read(&self.config())?;
        let own = Settings::from_layers([layer.clone()])?;
        let source = &own.data.dataset;
        if dataset.is_none() && Benchmark::find(source).is_none() && !Path::new(source).exists() {
            let problem = format!("its data, {source}, is no longer there; give --dataset the new place");
            return Err(Error::file(&self.path, problem));
        }
        if dataset.is_some_and(|other| DataSettings::new(other).resolved().dataset != own.data.dataset) {
            layer.remove("data", "official");
            layer.undecide();
        }
        Ok(layer)
    }

    pub fn settings(&self) -> Result<Settings> {
        Settings::from_layers([Layer::read(&self.config())?])
    }

    pub(super) fn write_config(&self, settings: &Settings) -> Result<()> {
        stored::write_text(&self.config(), &settings.to_toml())
    }

    pub fn write_best(&self, best: &GenomeFile) -> Result<()> {
        best.write(&self.best())
    }

    pub(super) fn append_candidates(&self, candidates: &[Candidate]) -> Result<()> {
        self.append("candidates.jsonl", &json_lines(candidates))
    }

    pub(super) fn append_trials(&self, trials: impl Iterator<Item = Trial>) -> Result<()> {
        self.append("trials.jsonl", &json_lines(trials))
    }

    fn append(&self, name: &str, lines: &str) -> Result<()> {
        let path = self.path.join(name);
        let append = || -> io::Result<()> {
            let mut file = File::options().create(true).append(true).open(&path)?;
            file.write_all(lines.as_bytes())?;
            file.sync_data()
        };
        append().map_err(|cause| Error::unwritable(&path, cause))
    }

    /// Makes `front/` hold these candidates, each under its id, and none that was on it before.
    pub(super) fn write_front(&self, members: &[(usize, GenomeFile)]) -> Result<()> {
        let folder = self.path.join("front");
        let unwritable = |cause| Error::unwritable(&folder, cause);
        fs::create_dir_all(&folder).map_err(unwritable)?;
        for (id, file) in members {
            let path = folder.join(format!("{id}.json"));
            if !path.exists() {
                file.write(&path)?;
            }
        }
        for entry in fs::read_dir(&folder).map_err(unwritable)?.flatten() {
            let id =
                entry.file_name().to_str().and_then(|name| name.strip_suffix(".json")?.parse::<usize>().ok());
            if id.is_some_and(|id| members.iter().all(|member| member.0 != id)) {
                fs::remove_file(entry.path()).map_err(unwritable)?;
            }
        }
        Ok(())
    }

    pub(super) fn write_history(&self, epochs: &[Epoch]) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            version: Version,
            #[serde(flatten)]
            epoch: &'a Epoch,
        }
        let lines = epochs.iter().map(|epoch| Line { version: Version::CURRENT, epoch });
        stored::write_text(&self.path.join("epochs.jsonl"), &json_lines(lines))
    }
}
