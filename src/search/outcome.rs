//! What a finished run came to.

use serde::{Deserialize, Serialize};

use super::state::{End, State};
use super::{GenomeFile, RunFolder, journal};
use crate::config::Settings;
use crate::data::Fingerprint;
use crate::network::Model;
use crate::training::Epoch;
use crate::{Result, stored};

/// A finished run.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub folder: RunFolder,
    /// With all that the run decided.
    pub settings: Settings,
    pub data: Fingerprint,
    /// The network that was trained at length; with its fitness, if a search found it.
    pub best: GenomeFile,
    /// None for a manual training.
    pub search: Option<SearchSummary>,
    /// The images that the model was trained on.
    pub examples: usize,
    pub history: Vec<Epoch>,
    /// The running time, without time stopped or queued.
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchSummary {
    pub generations: usize,
    pub candidates: usize,
    /// The candidates that were not looked up.
    pub evaluations: usize,
    /// How many genomes the front has.
    pub front: usize,
}

impl Outcome {
    /// None unless the run is finished, and still has its model and all its candidates.
    pub fn read(folder: &RunFolder) -> Result<Option<Self>> {
        let State { data, seconds, closing, .. } = stored::read_json(&folder.state())?;
        let Some(End { search, examples }) = closing.end else { return Ok(None) };
        let mut candidates = 0;
        journal::scan(&folder.candidates_file(), |_: serde::de::IgnoredAny, _| candidates += 1)?;
        if search.is_some_and(|search| candidates < search.candidates) || !folder.model().exists() {
            return Ok(None);
        }
        let (settings, best, history) =
            (folder.settings()?, GenomeFile::read(&folder.best())?, folder.history()?);
        Ok(Some(Self { folder: folder.clone(), settings, data, best, search, examples, history, seconds }))
    }

    /// Loads the trained model.
    pub fn model(&self) -> Result<Model> {
        Model::load(self.folder.model())
    }
}
