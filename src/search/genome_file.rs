//! `best.json` and the files of `front/`.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::evolution::Fitness;
use crate::genome::{Blueprint, Genome, GenomeError, Shape, Task};
use crate::network::{ModelInfo, task_of};
use crate::stored::{self, Version};
use crate::{Error, Result};

/// A genome with the task that it was made for. It holds no time and no path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GenomeFile {
    version: Version,
    /// What the genes spell.
    pub arch: String,
    pub input: Shape,
    pub classes: Vec<String>,
    /// None unless a search scored it.
    pub fitness: Option<Fitness>,
    pub genome: Genome,
}

impl GenomeFile {
    pub fn new(genome: &Genome, data: &Dataset, fitness: Option<Fitness>) -> Result<Self, GenomeError> {
        Ok(Self {
            version: Version::CURRENT,
            arch: genome.architecture().to_string(),
            input: genome.blueprint(task_of(data.shape(), data.classes.len()))?.task.input,
            classes: data.classes.clone(),
            fitness,
            genome: genome.clone(),
        })
    }

    /// The genome that a model was trained from.
    pub fn of_model(info: &ModelInfo) -> Result<Self, GenomeError> {
        let (arch, input, ModelInfo { classes, genome, .. }) =
            (info.genome.architecture().to_string(), info.blueprint()?.task.input, info);
        Ok(Self {
            version: Version::CURRENT,
            arch,
            input,
            classes: classes.clone(),
            fitness: None,
            genome: genome.clone(),
        })
    }

    pub fn blueprint(&self) -> Result<Blueprint, GenomeError> {
        self.genome.blueprint(Task { input: self.input, classes: self.classes.len() })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file: Self = stored::parse_json(&stored::read_text(path)?).map_err(|problem| {
            Error::file(path, format!("{problem}; a genome is a JSON object like the best.json of a run"))
        })?;
        let spelt = file.genome.architecture().to_string();
        if spelt != file.arch {
            let problem = format!(
                "`arch` says {} but the genes spell {spelt}; make them agree, or use `evocnn train --arch`",
                file.arch
            );
            return Err(Error::file(path, problem));
        }
        file.blueprint().map_err(|problem| Error::file(path, problem))?;
        Ok(file)
    }

    pub(super) fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("plain data") + "\n"
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        stored::write_text(path, &self.to_text())
    }
}
