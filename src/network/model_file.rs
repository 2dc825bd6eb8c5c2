//! `model.safetensors`: a trained network with all that is needed to use it. `docs/formats.md` describes it.

use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Network, TensorFile, task_of};
use crate::data::{DataRecord, ImageShape, Normalization};
use crate::genome::{Blueprint, Genome, GenomeError};
use crate::stored::Version;
use crate::{Error, Result};

/// What a model knows besides its weights. It holds no time and no path.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelInfo {
    pub(crate) version: Version,
    pub genome: Genome,
    pub input: ImageShape,
    pub classes: Vec<String>,
    pub normalization: Normalization,
    pub data: DataRecord,
    /// Whether the validation images were trained on too.
    pub trained_on_validation: bool,
}

impl ModelInfo {
    pub fn blueprint(&self) -> Result<Blueprint, GenomeError> {
        self.genome.blueprint(task_of(self.input, self.classes.len()))
    }
}

/// A trained network with its genome, class names and preprocessing.
#[derive(Clone, Debug)]
pub struct Model {
    pub info: ModelInfo,
    pub network: Network,
}

impl Model {
    pub fn save(&self, path: &Path) -> Result<()> {
        TensorFile::write(path, &self.network, &[], &self.info)
    }

    /// Reads a `model.safetensors`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        const EXPECTED: &str = "expected a model.safetensors as `evocnn evolve` and `evocnn train` write it";
        let path = path.as_ref();
        let file = File::open(path).map_err(|cause| Error::unreadable(path, cause))?;
        Self::read(file).map_err(|problem| Error::file(path, format!("{problem}; {EXPECTED}")))
    }

    fn read(file: File) -> Result<Self, Box<dyn std::error::Error>> {
        let file = TensorFile::open(file)?;
        let info: ModelInfo = file.description()?;
        let Normalization { mean, std } = &info.normalization;
        if ![1, 3].contains(&info.input.channels) || [mean.len(), std.len()] != [info.input.channels; 2] {
            return Err("its input is not one or three channels, each with a mean and a std".into());
        }
        Ok(Self { network: file.network(&info.blueprint()?, &info.normalization)?, info })
    }
}
