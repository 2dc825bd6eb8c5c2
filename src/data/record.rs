//! What a trained model remembers of its data. It holds no path, no time and nothing of a supplied test split.

use super::copies;
use super::dataset::Dataset;
use super::settings::DataSettings;
use super::thumbnail::{self, Sketch, Thumbnail, thumbnails};
use base64::prelude::{BASE64_STANDARD, Engine};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Lets [`load_split`](super::load_split) tell, by content, which images a model has seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataRecord(pub(super) Origin);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Origin {
    /// A benchmark never changes, so its settings stand for its images.
    Benchmark(DataSettings),
    Own(Memory),
}

impl DataRecord {
    pub(super) fn benchmark(settings: DataSettings) -> Self {
        Self(Origin::Benchmark(settings))
    }

    pub(super) fn own(memory: Memory) -> Self {
        Self(Origin::Own(memory))
    }
}

/// The fingerprints of a model's images, at the model's shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Memory {
    pub train: Hashes,
    pub validation: Hashes,
    /// Empty unless the test split was made here.
    pub test: Hashes,
    /// Of the training and validation images, where sketches tell them apart.
    sketches: Sketches,
    /// The overlap that a supplied test split had from the start.
    copies_in_test: usize,
}

impl Memory {
    pub fn of(dataset: &Dataset) -> Self {
        Self {
            train: Hashes::new(copies::fingerprints(&dataset.train)),
            validation: Hashes::new(copies::fingerprints(&dataset.validation)),
            test: Hashes::new(dataset.held_out.clone()),
            sketches: if dataset.image_files { Sketches::of(dataset) } else { Sketches::new(Vec::new()) },
            copies_in_test: dataset.copies_in_test,
        }
    }

    /// Whether `dataset` is still what the model was trained on.
    pub fn describes(&self, dataset: &Dataset) -> bool {
        self.train == Hashes::new(copies::fingerprints(&dataset.train))
            && self.validation == Hashes::new(copies::fingerprints(&dataset.validation))
            && self.copies_in_test >= dataset.copies_in_test
    }

    /// Whether the model was trained or validated on the image with this fingerprint.
    pub fn has_seen(&self, fingerprint: u64) -> bool {
        self.train.contains(fingerprint) || self.validation.contains(fingerprint)
    }

    pub fn has_sketches(&self) -> bool {
        !self.sketches.0.is_empty()
    }

    /// Whether the model has seen an image that looks like this one, even if that image is gone.
    pub fn has_seen_copy_of(&self, thumbnail: &Thumbnail) -> bool {
        thumbnail::has_copy(&self.sketches.0, &thumbnail.sketch())
    }
}

/// Sorted by brightness, and stored as base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Sketches(Vec<Sketch>);

impl Sketches {
    fn new(mut sketches: Vec<Sketch>) -> Self {
        sketches.sort_by_cached_key(|sketch| (thumbnail::brightness(sketch).to_bits(), *sketch));
        Self(sketches)
    }

    /// No validation image is a copy of a training image, so matches between the two are false alarms.
    /// Digits and simple drawings raise more than one in a hundred, and then no sketches are kept.
    fn of(dataset: &Dataset) -> Self {
        let sketches = |examples| thumbnails(examples).iter().map(Thumbnail::sketch).collect::<Vec<_>>();
        let (train, validation) = (Self::new(sketches(&dataset.train)), sketches(&dataset.validation));
        let alarms = validation.par_iter().filter(|sketch| thumbnail::has_copy(&train.0, sketch)).count();
        Self::new(if alarms > validation.len().div_ceil(100) {
            Vec::new()
        } else {
            [train.0, validation].concat()
        })
    }
}

impl From<Sketches> for String {
    fn from(sketches: Sketches) -> Self {
        BASE64_STANDARD.encode(sketches.0.as_flattened())
    }
}

impl TryFrom<String> for Sketches {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self::new(BASE64_STANDARD.decode(text)?.as_chunks().0.to_vec()))
    }
}

/// A sorted list of 48-bit hashes, stored as base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Hashes(Vec<u64>);

impl Hashes {
    const BYTES: usize = 6;

    fn new(mut hashes: Vec<u64>) -> Self {
        hashes.sort_unstable();
        Self(hashes)
    }

    pub fn contains(&self, hash: u64) -> bool {
        self.0.binary_search(&hash).is_ok()
    }
}

impl From<Hashes> for String {
    fn from(hashes: Hashes) -> Self {
        let bytes = hashes.0.iter().flat_map(|hash| hash.to_le_bytes().into_iter().take(Hashes::BYTES));
        BASE64_STANDARD.encode(bytes.collect::<Vec<u8>>())
    }
}

impl TryFrom<String> for Hashes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let hash = |bytes: &[u8]| bytes.iter().rev().fold(0, |hash, &byte| hash << 8 | u64::from(byte));
        Ok(Self::new(BASE64_STANDARD.decode(text)?.chunks(Self::BYTES).map(hash).collect()))
    }
}
