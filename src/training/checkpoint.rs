//! A training at the end of an epoch, from which it goes on as if it had never stopped.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Epoch;
use super::learning::{Learning, Memory};
use super::pace::Pace;
use crate::data::Normalization;
use crate::genome::Blueprint;
use crate::network::{Network, TensorFile};
use crate::stored::Version;
use crate::{Error, Result};

/// The parameters a second at which writing checkpoints takes about 2% of a training's time.
const PARAMETERS_A_SECOND: f64 = 3e5;

/// Where a training keeps its progress.
#[derive(Clone, Copy, Debug)]
pub struct Checkpoint<'a> {
    pub path: &'a Path,
    /// Whether to write the end too, for another process to pick up.
    pub includes_end: bool,
}

/// How far a training has got.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Course {
    pub version: Version,
    /// Of the genome and the recipe.
    pub key: String,
    pub history: Vec<Epoch>,
    pub images_seen: usize,
    pub diverged: bool,
    pub pace: Pace,
    /// Granted ahead, so that an epoch knows whether it is the last.
    pub next_step: Option<(usize, usize)>,
    /// Only in a checkpoint.
    pub optimizer: Option<Memory>,
}

impl Checkpoint<'_> {
    /// The epochs in the checkpoint at `path`; none if it cannot be read, or has another `key` than the one given.
    pub(crate) fn history(path: &Path, key: Option<&str>) -> Vec<Epoch> {
        let course = || TensorFile::open(File::open(path)?)?.description::<Course>();
        let own = course().ok().filter(|course| key.is_none_or(|key| key == course.key));
        own.map(|course| course.history).unwrap_or_default()
    }

    /// The least time between two checkpoints of a network.
    pub(super) fn interval(blueprint: &Blueprint) -> Duration {
        Duration::from_secs_f64((blueprint.parameters() as f64 / PARAMETERS_A_SECOND).max(1.0))
    }

    pub(super) fn write(self, course: &Course, learning: &mut Learning) -> Result<()> {
        let network = learning.network()?;
        let (optimizer, vectors) = course.next_step.map(|_| learning.memory()).transpose()?.unzip();
        TensorFile::write(
            self.path,
            &network,
            &vectors.unwrap_or_default(),
            &Course { optimizer, ..course.clone() },
        )
    }

    /// The training with this `key` and its optimiser's vectors, if the checkpoint is of that one.
    pub(super) fn read(
        self,
        key: &str,
        blueprint: &Blueprint,
        normalization: &Normalization,
    ) -> Result<Option<Saved>> {
        let read = || -> Result<_, Box<dyn std::error::Error>> {
            let file = TensorFile::open(File::open(self.path)?)?;
            Ok(match file.description::<Course>()? {
                course if course.key == key => {
                    Some((course, file.network(blueprint, normalization)?, file.vectors()?))
                }
                _ => None,
            })
        };
        if !self.path.exists() {
            return Ok(None);
        }
        read().map_err(|problem| {
            Error::file(self.path, format!("{problem}; delete it to train from the first epoch"))
        })
    }
}

type Saved = (Course, Network, Vec<Vec<f32>>);
