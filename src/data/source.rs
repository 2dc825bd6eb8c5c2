//! Where images come from, what is asked of a source, and what it answers.

use super::benchmarks::{BENCHMARKS, Benchmark};
use super::classes::Names;
use super::error::{DataError, Result, counted, some_of};
use super::examples::{Examples, ImageShape};
use super::settings::{DataSettings, ImageSize};
use super::{formats, limits, scaling};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use strum::{Display, EnumString, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];
    pub(super) const NOT_TEST: [Self; 2] = [Self::Train, Self::Validation];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Provenance {
    /// Made here from the published recipe; not the files that published results used.
    Regenerated,
    /// The benchmark's original files.
    Official,
    /// The user's own files.
    Own,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DataEvent {
    /// Something the user should know: what was scaled, skipped, regenerated or weighted.
    Note(String),
    /// Bytes of `file` received so far. The last event of a download has `done` equal to `total`.
    Downloading { file: String, done: u64, total: Option<u64> },
    /// Image files decoded so far. The last event of a split has `done` equal to `total`.
    Decoding { done: u64, total: u64 },
}

pub(super) type Report<'a> = &'a (dyn Fn(DataEvent) + Sync);

/// What a reader is asked for.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub settings: &'a DataSettings,
    /// The shape of an existing model. Without one, the settings and the images decide.
    pub shape: Option<ImageShape>,
    /// Only these are read.
    pub splits: &'a [Split],
    pub report: Report<'a>,
}

impl Request<'_> {
    pub fn note(&self, text: impl Into<String>) {
        (self.report)(DataEvent::Note(text.into()));
    }

    pub fn wants(&self, split: Split) -> bool {
        self.splits.contains(&split)
    }

    /// The size that a model or the user asks for.
    pub fn fixed_size(&self) -> Option<ImageSize> {
        self.shape.map(ImageShape::size).or(self.settings.image_size)
    }

    /// The size that images stored at `stored` are scaled to.
    pub fn size_for(&self, stored: ImageSize) -> ImageSize {
        self.fixed_size().unwrap_or_else(|| scaling::workable_size(stored))
    }

    /// The same request, for a second look at data that the user has already been told about.
    pub fn quiet(self) -> Self {
        Self { report: &|_| (), ..self }
    }
}

/// The images of one split.
pub(super) struct Part {
    pub examples: Examples,
    /// For each image the object that it shows, as a hash of its name. Empty without `--group-by`.
    pub groups: Vec<u64>,
}

impl Part {
    pub fn ungrouped(examples: Examples) -> Self {
        Self { examples, groups: Vec::new() }
    }

    pub fn append(&mut self, other: Self) {
        self.examples.append(other.examples);
        self.groups.extend(other.groups);
    }

    pub fn select(&mut self, order: &[usize]) {
        self.examples.select(order);
        if !self.groups.is_empty() {
            self.groups = order.iter().map(|&index| self.groups[index]).collect();
        }
    }
}

/// What a source holds, as far as it was asked for.
#[derive(Default)]
pub(super) struct Contents {
    /// The splits that the source has, also those that were not read.
    pub supplied: BTreeSet<Split>,
    /// What the labels in `parts` stand for.
    pub names: Names,
    pub parts: BTreeMap<Split, Part>,
    /// Whether each image is a file of its own, which users resize and save again.
    pub image_files: bool,
    /// How many test files are byte for byte a file of another split.
    pub copies_in_test: usize,
    /// Sizes that stored images were scaled from.
    pub scaled_from: BTreeSet<String>,
}

impl Contents {
    /// Adds images to a split, brought to the shape of those added before.
    pub fn add(&mut self, file: &str, split: Split, mut part: Part) -> Result<()> {
        if let Some(first) = self.parts.values().next() {
            part.examples = scaling::reshaped(file, part.examples, first.examples.shape())?;
        }
        match self.parts.get_mut(&split) {
            Some(earlier) => earlier.append(part),
            None => drop(self.parts.insert(split, part)),
        }
        Ok(())
    }

    /// Brings every part to the shape asked for, or else to grey if no training image has any colour.
    fn settle_shape(&mut self, request: &Request) -> Result<()> {
        let Some(first) = self.parts.values().next().map(|part| &part.examples) else { return Ok(()) };
        let shape = request.shape.unwrap_or_else(|| {
            let colour = scaling::has_colour(first.pixels(), first.shape().channels);
            request.fixed_size().unwrap_or(first.shape().size()).with_channels(if colour { 3 } else { 1 })
        });
        if first.shape().size() != shape.size() {
            self.scaled_from.insert(first.shape().size().to_string());
        }
        for part in self.parts.values_mut() {
            let stored = std::mem::replace(&mut part.examples, Examples::empty(shape));
            part.examples = scaling::reshaped(&request.settings.dataset, stored, shape)?;
        }
        if !self.scaled_from.is_empty() {
            let hint = if request.fixed_size().is_none() { "; --image-size sets another size" } else { "" };
            let sizes = match self.scaled_from.len() {
                1..=3 => some_of(&self.scaled_from),
                many => counted(many, "different size"),
            };
            request.note(format!("images of {sizes} were scaled to {}{hint}", shape.size()));
        }
        Ok(())
    }
}

pub(super) enum Source {
    Benchmark(&'static Benchmark),
    Path(PathBuf),
}

impl Source {
    pub fn of(settings: &DataSettings) -> Result<Self> {
        settings.check()?;
        let name = &settings.dataset;
        match Benchmark::find(name) {
            Some(benchmark) => Ok(Self::Benchmark(benchmark)),
            None if Path::new(name).try_exists().unwrap_or(true) => Ok(Self::Path(name.into())),
            None => Err(DataError::Setting(format!(
                "unknown data set {name:?}: no such file or folder, and no such benchmark; \
                 expected a path or one of {}",
                BENCHMARKS.iter().map(|benchmark| benchmark.name).collect::<Vec<_>>().join(", ")
            ))),
        }
    }

    /// A short name that is safe in a folder's name.
    pub fn name(&self) -> String {
        let path = match self {
            Self::Benchmark(benchmark) => return benchmark.name.to_owned(),
            Self::Path(path) => path.canonicalize().unwrap_or_else(|_| path.clone()),
        };
        let stem = path.file_prefix().unwrap_or_default().to_string_lossy();
        let words = stem.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let name: String = words.collect::<Vec<_>>().join("-").chars().take(40).collect();
        if name.is_empty() { "data".to_owned() } else { name }
    }

    pub fn provenance(&self, settings: &DataSettings) -> Provenance {
        match self {
            Self::Benchmark(benchmark) => benchmark.provenance(settings.official),
            Self::Path(_) => Provenance::Own,
        }
    }

    /// The splits asked for, all at one shape.
    pub fn read(&self, request: &Request) -> Result<Contents> {
        let mut contents = match self {
            Self::Benchmark(benchmark) => benchmark.read(request)?,
            Self::Path(path) => formats::read(path, request)?,
        };
        let file = &request.settings.dataset;
        if let Some(group_by) = &request.settings.group_by
            && contents.parts.values().any(|part| part.groups.len() != part.examples.len())
        {
            let problem = format!("has no subfolders, file names or CSV column to group by {group_by:?}");
            return Err(DataError::file(file, format!("{problem}; use --group-by none")));
        }
        limits::check_count(file, contents.parts.values().map(|part| part.examples.len() as u64).sum())?;
        contents.settle_shape(request)?;
        Ok(contents)
    }
}
