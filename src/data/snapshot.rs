//! A data set as training sees it: a fingerprint that tells when it has changed, and a copy for other machines.

use super::error::{InFile, Result};
use super::{DataSettings, Dataset, Examples, ImageShape, Normalization, Provenance};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use xxhash_rust::xxh3::Xxh3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fingerprint {
    pub name: String,
    pub provenance: Provenance,
    pub classes: Vec<String>,
    pub shape: ImageShape,
    pub train: usize,
    pub validation: usize,
    /// Of the pixels and labels, in order.
    hash: String,
}

impl Fingerprint {
    /// How the data that it is `now` differs, if it does in anything that training sees.
    pub fn difference(&self, now: &Self) -> Option<String> {
        let counts = |it: &Self| format!("{} training and {} validation images", it.train, it.validation);
        let classes = |it: &Self| format!("the classes {}", super::error::some_of(&it.classes));
        let [was, is] = match () {
            () if self.classes != now.classes => [self, now].map(classes),
            () if self.shape != now.shape => [self, now].map(|it| format!("images of {}", it.shape)),
            () if counts(self) != counts(now) => [self, now].map(counts),
            () => return (self.hash != now.hash).then(|| "some pixels or labels differ".to_owned()),
        };
        Some(format!("it had {was}, and now has {is}"))
    }
}

impl Dataset {
    pub fn fingerprint(&self) -> Fingerprint {
        let mut hash = Xxh3::new();
        self.blocks().for_each(|block| hash.update(block));
        Fingerprint {
            name: self.name.clone(),
            provenance: self.provenance,
            classes: self.classes.clone(),
            shape: self.shape(),
            train: self.train.len(),
            validation: self.validation.len(),
            hash: format!("{:032x}", hash.digest128()),
        }
    }

    fn blocks(&self) -> impl Iterator<Item = &[u8]> {
        [&self.train, &self.validation]
            .into_iter()
            .flat_map(|it| [it.pixels(), bytemuck::cast_slice(it.labels())])
    }

    /// Writes a line with the fingerprint, and then the pixels and labels as they lie in memory.
    pub(crate) fn write_snapshot(&self, path: &Path) -> io::Result<()> {
        let mut file = File::create(path)?;
        writeln!(file, "{}", serde_json::to_string(&self.fingerprint())?)?;
        self.blocks().try_for_each(|block| file.write_all(block))
    }

    /// Data to train on. It does not know where it came from.
    pub(crate) fn read_snapshot(path: &Path) -> Result<Self> {
        let read = || -> io::Result<Self> {
            let (mut file, mut line) = (BufReader::new(File::open(path)?), String::new());
            file.read_line(&mut line)?;
            let Fingerprint { name, provenance, classes, shape, train, validation, .. } =
                serde_json::from_str(&line)?;
            let mut examples = |count: usize| -> io::Result<Examples> {
                let (mut pixels, mut labels) = (vec![0; count * shape.values()], vec![0; count]);
                file.read_exact(&mut pixels)?;
                file.read_exact(bytemuck::cast_slice_mut(&mut labels))?;
                Ok(Examples::new(shape, pixels, labels))
            };
            let (train, validation) = (examples(train)?, examples(validation)?);
            Ok(Self {
                name,
                classes,
                normalization: Normalization::of(&train),
                train,
                validation,
                settings: DataSettings::default(),
                provenance,
                held_out: Vec::new(),
                image_files: false,
                copies_in_test: 0,
            })
        };
        read().in_file(path.display())
    }
}
