//! What a trained model remembers of its data. It holds no path, no time and nothing of a supplied test split.

use super::copies::{self, Thumbnail};
use super::dataset::Dataset;
use super::settings::DataSettings;
use base64::prelude::{BASE64_STANDARD, Engine};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Sketches of copies differ in at most this many of their 48 bits.
const SKETCH_RADIUS: u32 = 4;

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
    /// Perceptual hashes of the training and validation images, where those tell images apart.
    sketches: Hashes,
    /// The overlap that a supplied test split had from the start.
    copies_in_test: usize,
}

impl Memory {
    pub fn of(dataset: &Dataset) -> Self {
        let mut sketches = Vec::new();
        if dataset.image_files {
            for examples in [&dataset.train, &dataset.validation] {
                sketches.par_extend(copies::thumbnails(examples).par_iter().map(Thumbnail::sketch));
            }
            // No validation image is a copy of a training image, so matches between them are false alarms.
            // Simple drawings and digits raise many.
            let (train, validation) = sketches.split_at(dataset.train.len());
            let sample: Vec<u64> =
                validation.iter().copied().step_by(validation.len().div_ceil(1000).max(1)).collect();
            if 50 * sample.par_iter().filter(|&&sketch| resembles(train, sketch)).count() > sample.len() {
                sketches.clear();
            }
        }
        Self {
            train: Hashes::new(copies::fingerprints(&dataset.train)),
            validation: Hashes::new(copies::fingerprints(&dataset.validation)),
            test: Hashes::new(dataset.held_out.clone()),
            sketches: Hashes::new(sketches),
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
        resembles(&self.sketches.0, thumbnail.sketch())
    }
}

fn resembles(sketches: &[u64], sketch: u64) -> bool {
    sketches.iter().any(|other| (other ^ sketch).count_ones() <= SKETCH_RADIUS)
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
