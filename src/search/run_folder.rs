//! The folder of one run. `docs/formats.md` describes its files.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::executor::Mailbox;
use super::state::State;
use super::{Candidate, GenomeFile, journal};
use crate::config::{Layer, Settings};
use crate::data::{Benchmark, DataSettings, Fingerprint};
use crate::stored::{self, Version};
use crate::training::{Checkpoint, Epoch};
use crate::{Error, Result};

/// The files of a run, to read at any time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFolder {
    path: PathBuf,
}

impl RunFolder {
    /// Where runs go unless they are given a folder.
    pub const RUNS: &str = "runs";
    /// The name of the winning genome's file.
    pub const BEST: &str = "best.json";
    /// The name of the trained model's file.
    pub const MODEL: &str = "model.safetensors";
    pub(super) const CHECKPOINT: &str = "checkpoint.safetensors";

    pub(super) fn at(path: &Path) -> Self {
        Self { path: path.to_owned() }
    }

    /// The run in `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let folder = Self::at(path.as_ref());
        match folder.config().is_file() {
            true => Ok(folder),
            false if !folder.path.exists() => {
                Err(Error::file(&folder.path, "does not exist; expected the folder of a run"))
            }
            false => Err(Error::file(&folder.path, "is not a run: it has no config.toml")),
        }
    }

    /// The run that a genome or a model belongs to.
    pub fn containing(file: &Path) -> Option<Self> {
        let parent = file.parent()?;
        let is_in_front = fs::canonicalize(file).ok()?.parent()?.ends_with("front");
        Self::open(parent).ok().or_else(|| Self::open(parent.join("..")).ok().filter(|_| is_in_front))
    }

    /// The run under `runs` whose settings were written last.
    pub fn newest(runs: &Path) -> Option<Self> {
        let folders = fs::read_dir(runs).ok()?.flatten().filter_map(|entry| Self::open(entry.path()).ok());
        let written = |folder: &Self| folder.config().metadata().and_then(|it| it.modified()).ok();
        folders.max_by_key(|folder| (written(folder), folder.path.as_os_str().len(), folder.path.clone()))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn config(&self) -> PathBuf {
        self.path.join("config.toml")
    }

    pub fn best(&self) -> PathBuf {
        self.path.join(Self::BEST)
    }

    pub fn model(&self) -> PathBuf {
        self.path.join(Self::MODEL)
    }

    pub fn report(&self) -> PathBuf {
        self.path.join("report.html")
    }

    pub(super) fn previous_model(&self) -> PathBuf {
        self.path.join("previous-model.safetensors")
    }

    pub(super) fn state(&self) -> PathBuf {
        self.path.join("state.json")
    }

    pub(super) fn checkpoint(&self) -> PathBuf {
        self.path.join(Self::CHECKPOINT)
    }

    pub(super) fn candidates_file(&self) -> PathBuf {
        self.path.join("candidates.jsonl")
    }

    pub(super) fn trials_file(&self) -> PathBuf {
        self.path.join("trials.jsonl")
    }

    fn epochs_file(&self) -> PathBuf {
        self.path.join("epochs.jsonl")
    }

    fn front(&self) -> PathBuf {
        self.path.join("front")
    }

    pub(super) fn mailbox(&self) -> Mailbox {
        Mailbox(self.path.join("slurm"))
    }

    /// Refuses to go on if the run's own data is not where it was.
    pub(crate) fn check_data_is_there(&self, DataSettings { dataset, .. }: &DataSettings) -> Result<()> {
        if Benchmark::find(dataset).is_none() && !Path::new(dataset).exists() {
            let problem = format!("its data, {dataset}, is no longer there; give --dataset the new place");
            return Err(Error::file(&self.path, problem));
        }
        Ok(())
    }

    /// The settings that a later command on this run starts from, given the `dataset` that it names.
    pub fn inheritance(&self, dataset: Option<&str>) -> Result<Layer> {
        let mut layer = Layer::read(&self.config())?;
        let own = Settings::from_layers([layer.clone()])?;
        if dataset.is_none() {
            self.check_data_is_there(&own.data)?;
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

    /// The run's data, its running time in seconds, and whether it is finished.
    pub(crate) fn standing(&self) -> Result<(Fingerprint, f64, bool)> {
        let State { data, seconds, closing, .. } = stored::read_json(&self.state())?;
        Ok((data, seconds, closing.end.is_some()))
    }

    /// Shows each candidate so far to `visit`.
    pub fn read_candidates(&self, mut visit: impl FnMut(Candidate)) -> Result<()> {
        journal::scan(&self.candidates_file(), |candidate, _| visit(candidate)).map(drop)
    }

    /// The epochs of the model; or if there is none yet, those of its training so far.
    pub fn history(&self) -> Result<Vec<Epoch>> {
        let mut epochs = Vec::new();
        journal::scan(&self.epochs_file(), |epoch, _| epochs.push(epoch))?;
        Ok(if epochs.is_empty() { Checkpoint::history(&self.checkpoint(), None) } else { epochs })
    }

    pub(super) fn write_config(&self, settings: &Settings) -> Result<()> {
        stored::write_text(&self.config(), &settings.to_toml())
    }

    /// Writes the best genome so far, unless the file still names the model of a search that is being extended.
    pub(super) fn offer_best(&self, best: &GenomeFile) -> Result<()> {
        if self.model().exists() { Ok(()) } else { best.write(&self.best()) }
    }

    /// Makes `front/` hold these candidates, each under its id, and none that was on it before.
    pub(super) fn write_front(&self, members: &[(usize, GenomeFile)]) -> Result<()> {
        let folder = self.front();
        let unwritable = |cause| Error::unwritable(&folder, cause);
        fs::create_dir_all(&folder).map_err(unwritable)?;
        for (id, file) in members {
            stored::write_text(&folder.join(format!("{id}.json")), &file.to_text())?;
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
        let lines =
            epochs.iter().map(|epoch| stored::to_json(&Line { version: Version::CURRENT, epoch }) + "\n");
        stored::write_text(&self.epochs_file(), &lines.collect::<String>())
    }

    /// Removes what killed processes were writing.
    pub(super) fn remove_partial_files(&self) {
        let entries = [&self.path, &self.front()].map(fs::read_dir).into_iter().flatten().flatten().flatten();
        for path in entries.map(|entry| entry.path()).filter(|path| stored::is_partial(path)) {
            let _ = fs::remove_file(path);
        }
    }

    /// Removes what only an unfinished run needs. What cannot be removed does no harm.
    pub(super) fn remove_scaffolding(&self) {
        let _ = (fs::remove_file(self.checkpoint()), fs::remove_dir_all(self.mailbox().0));
        self.remove_partial_files();
    }
}
