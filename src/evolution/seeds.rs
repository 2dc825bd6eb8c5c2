//! Networks that the user brings into the first generation.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::genome::{Blueprint, Genome, GenomeError, Kind, Task};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected an architecture such as \"c16k3-mp2-c32k3-gap\"")]
pub enum Seed {
    Spelling(String),
    /// With its genes, so that a stored config needs no other file.
    Genome(Genome),
}

impl Seed {
    /// Its genome, if that fits `task` and can evolve.
    pub fn genome(&self, task: Task) -> Result<Genome, GenomeError> {
        let genome = match self {
            Self::Spelling(text) => {
                let blueprint = text.parse().and_then(|architecture| Blueprint::new(&architecture, task));
                blueprint.and_then(|it| Genome::from_blueprint(&it))
            }
            Self::Genome(genome) => genome.blueprint(task).map(|_| genome.clone()),
        };
        let checked = genome.and_then(|genome| match genome.units()[0].kind {
            Kind::Conv => Ok(genome),
            _ => Err(GenomeError("a network must begin with a convolution to evolve".to_owned())),
        });
        checked.map_err(|problem| GenomeError(format!("cannot start from {self}: {problem}")))
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Spelling(text) => f.write_str(text),
            Self::Genome(genome) => genome.architecture().fmt(f),
        }
    }
}
