//! A run's `slurm/` folder, through which the driver and its tasks tell each other everything.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::ComputeSettings;
use crate::data::Dataset;
use crate::search::order::{Order, Score};
use crate::stored::{self, Version};
use crate::{Error, Result};

/// The same for every run: paths and names reach it as arguments, which no shell reads.
const SCRIPT: &str = r#"#!/bin/sh
exec >>"${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID.log" 2>&1
exec "$@" --index "$SLURM_ARRAY_TASK_ID" --threads "${SLURM_CPUS_PER_TASK:-1}"
"#;
const LOG_LINES: usize = 20;

/// The work of one job array.
#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub version: Version,
    /// The version of the driver.
    pub program: String,
    pub compute: ComputeSettings,
    pub tasks: Vec<Vec<Order>>,
}

/// A task's word that an order is done.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub version: Version,
    pub engine: String,
    /// None for a model, which is in the run's checkpoint.
    pub score: Option<Score>,
}

pub struct Mailbox(pub PathBuf);

impl Mailbox {
    pub const SCRIPT: &str = "task.sh";
    /// How `sbatch` is to name a task's log.
    pub const LOGS: &str = "%A_%a.log";

    pub fn snapshot(&self) -> PathBuf {
        self.0.join("data.bin")
    }

    /// Writes what every task needs, so that none reads the original data or downloads it.
    pub fn furnish(&self, data: &Dataset) -> Result<()> {
        fs::create_dir_all(&self.0).map_err(|cause| Error::unwritable(&self.0, cause))?;
        if !self.snapshot().exists() {
            stored::replace(&self.snapshot(), |partial| data.write_snapshot(partial))?;
        }
        stored::write_text(&self.0.join(Self::SCRIPT), SCRIPT)
    }

    /// Returns the name of the file, which is new since an earlier array may still be reading its own.
    pub fn post(&self, batch: &Batch) -> Result<String> {
        let name = format!("{:08x}.batch", rand::random::<u32>());
        stored::write_text(&self.0.join(&name), &stored::to_json(batch)).map(|()| name)
    }

    fn receipt(&self, key: &str) -> PathBuf {
        self.0.join(format!("{key}.json"))
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// The keys that have a receipt. A network file system remembers that a file was missing, but lists anew.
    pub fn arrivals(&self) -> HashSet<OsString> {
        let receipts = self.files().filter(|path| has_extension(path, "json"));
        receipts.filter_map(|path| Some(path.file_stem()?.to_owned())).collect()
    }

    pub fn deliver(&self, key: &str, receipt: &Receipt) -> Result<()> {
        stored::write_text(&self.receipt(key), &stored::to_json(receipt))
    }

    /// Removes a receipt once `keep` has it.
    pub fn collect(&self, key: &str, keep: impl FnOnce(Receipt) -> Result<()>) -> Result<()> {
        let path = self.receipt(key);
        keep(stored::read_json(&path)?)?;
        fs::remove_file(&path).map_err(|cause| Error::unwritable(&path, cause))
    }

    /// The log of a task of a `job`, and its last lines.
    pub fn log(&self, job: &str, task: usize) -> (PathBuf, Vec<String>) {
        let path = self.0.join(format!("{job}_{task}.log"));
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        (path, lines.split_off(lines.len().saturating_sub(LOG_LINES)))
    }

    /// Removes the batches and logs of work that is done.
    pub fn tidy(&self) {
        for path in self.files().filter(|path| has_extension(path, "batch") || has_extension(path, "log")) {
            let _ = fs::remove_file(path);
        }
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}
