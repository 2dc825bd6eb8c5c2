//! The data that training sees, and how it comes from a source.

use super::classes::{Names, near_namesakes};
use super::copies::{self, Clusters};
use super::error::{DataError, Result, counted, some_of};
use super::examples::{Examples, ImageShape};
use super::limits::MAX_CLASSES;
use super::normalization::Normalization;
use super::record::{DataRecord, Memory};
use super::settings::DataSettings;
use super::source::{DataEvent, Part, Provenance, Request, Source, Split};
use super::splitting::Pool;
use super::thumbnail::thumbnails;
use std::collections::{BTreeSet, HashSet};

/// Classes are far from equal when the largest is at least this many times the smallest.
const UNEQUAL_RATIO: usize = 2;

/// Training and validation images. It holds no test image.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// Short, and safe in a folder's name.
    pub name: String,
    /// Sorted by name, or by value where all are numbers. Labels are indices into it.
    pub classes: Vec<String>,
    pub train: Examples,
    pub validation: Examples,
    /// From the training part alone.
    pub normalization: Normalization,
    pub(super) settings: DataSettings,
    pub(super) provenance: Provenance,
    /// The fingerprints of a test split that was made here.
    pub(super) held_out: Vec<u64>,
    pub(super) image_files: bool,
    pub(super) copies_in_test: usize,
}

impl Dataset {
    /// Reads or makes the training and validation splits. A test split that the source supplies is not read.
    pub fn open(settings: &DataSettings, report: &(dyn Fn(DataEvent) + Sync)) -> Result<Self> {
        let whole = WholeDataset::read(&Request { settings, shape: None, splits: &Split::NOT_TEST, report })?;
        Ok(whole.dataset)
    }

    pub fn shape(&self) -> ImageShape {
        self.train.shape()
    }

    pub fn provenance(&self) -> Provenance {
        self.provenance
    }

    /// A weight for each class that makes them all count the same, if they are far from equal.
    /// The mean weight over the training examples is 1.
    pub fn class_weights(&self) -> Option<Vec<f32>> {
        let counts = self.train.class_counts(self.classes.len());
        let share = self.train.len() as f32 / counts.len() as f32;
        let unequal = *counts.iter().max()? >= UNEQUAL_RATIO * counts.iter().min()?;
        unequal.then(|| counts.iter().map(|&count| share / count.max(1) as f32).collect())
    }

    /// What a model trained on this data remembers of it.
    pub fn record(&self) -> DataRecord {
        match self.provenance {
            Provenance::Own => DataRecord::own(Memory::of(self)),
            _ => DataRecord::benchmark(self.settings.resolved()),
        }
    }

    fn describe_classes(&self, request: &Request) {
        let counts = self.train.class_counts(self.classes.len());
        let by_size = || counts.iter().zip(&self.classes);
        if self.class_weights().is_some()
            && let (Some((most, largest)), Some((fewest, smallest))) = (by_size().max(), by_size().min())
        {
            request.note(format!(
                "the classes are unequal ({most} training images of {largest:?}, {fewest} of {smallest:?}), \
                 so training and fitness weigh each class equally"
            ));
        }
        let validated = self.validation.class_counts(self.classes.len());
        let missing = self.classes.iter().zip(validated).filter(|(_, count)| *count == 0);
        let missing = some_of(missing.map(|(class, _)| format!("{class:?}")));
        if !missing.is_empty() {
            request.note(format!("the validation split has no image of {missing}"));
        }
    }
}

/// A data set with its test split, to look at or to export. Training takes a [`Dataset`].
#[derive(Clone, Debug)]
pub struct WholeDataset {
    pub dataset: Dataset,
    pub test: Examples,
}

impl WholeDataset {
    pub fn open(settings: &DataSettings, report: &(dyn Fn(DataEvent) + Sync)) -> Result<Self> {
        Self::read(&Request { settings, shape: None, splits: &Split::ALL, report })
    }

    pub fn split(&self, split: Split) -> &Examples {
        match split {
            Split::Train => &self.dataset.train,
            Split::Validation => &self.dataset.validation,
            Split::Test => &self.test,
        }
    }

    pub(super) fn read(request: &Request) -> Result<Self> {
        let settings = request.settings;
        let source = Source::of(settings)?;
        let provenance = source.provenance(settings);
        let mut contents = source.read(request)?;
        let Some(mut train) = contents.parts.remove(&Split::Train) else {
            return Err(DataError::file(&settings.dataset, "holds no training images"));
        };
        let classes = training_classes(&contents.names, &train, &settings.dataset)?;
        contents.names.relabel(&mut train, Split::Train, &classes, request);
        for (&split, part) in &mut contents.parts {
            contents.names.relabel(part, split, &classes, request);
            report_overlap(&train, part, split, contents.image_files, request);
        }

        let (made_validation, made_test) =
            make_missing(&mut train, &contents.supplied, classes.len(), provenance, request);
        let held_out = copies::fingerprints(&made_test);
        let mut supplied_or = |split, made| contents.parts.remove(&split).map_or(made, |part| part.examples);
        let (validation, test) =
            (supplied_or(Split::Validation, made_validation), supplied_or(Split::Test, made_test));
        if validation.is_empty() {
            let problem = "leaves no image for validation; expected at least two different images \
                           (or groups) of a class, or a validation split with the training classes";
            return Err(DataError::file(&settings.dataset, problem));
        }
        let dataset = Dataset {
            name: source.name(),
            classes,
            normalization: Normalization::of(&train.examples),
            train: train.examples,
            validation,
            settings: settings.clone(),
            provenance,
            held_out,
            image_files: contents.image_files,
            copies_in_test: contents.copies_in_test,
        };
        dataset.describe_classes(request);
        Ok(Self { dataset, test })
    }
}

fn training_classes(names: &Names, train: &Part, file: &str) -> Result<Vec<String>> {
    let classes = names.sorted(train.examples.labels());
    let problem = match classes.len() {
        0 => "holds no training images".to_owned(),
        1 => {
            format!("has only one class, {:?}; expected at least two, such as a folder for each", classes[0])
        }
        2..=MAX_CLASSES => match near_namesakes(&classes) {
            Some([first, second]) => format!(
                "has the classes {first:?} and {second:?}; spell them alike if they are one, or else more differently"
            ),
            None => return Ok(classes),
        },
        count => format!("has {count} different labels, past the limit of {MAX_CLASSES} classes"),
    };
    Err(DataError::file(file, problem))
}

/// Takes the validation and test splits out of `train`. One that the source supplies comes back empty.
fn make_missing(
    train: &mut Part,
    supplied: &BTreeSet<Split>,
    classes: usize,
    provenance: Provenance,
    request: &Request,
) -> (Examples, Examples) {
    let (settings, shape, own) = (request.settings, train.examples.shape(), provenance == Provenance::Own);
    let lacks_validation = !supplied.contains(&Split::Validation);
    let lacks_test = !supplied.contains(&Split::Test) && settings.test_fraction > 0.0;
    if !lacks_validation && !lacks_test {
        return (Examples::empty(shape), Examples::empty(shape));
    }
    let mut pool = Pool::new(train, classes, settings.split_seed, own);
    let clustered = pool.clustered_images;
    // A small class serves training first, then validation, then the test.
    let test = if lacks_test {
        pool.hold_out(settings.test_fraction, 1 + usize::from(lacks_validation))
    } else {
        Vec::new()
    };
    let validation =
        if lacks_validation { pool.hold_out(settings.validation_fraction, 1) } else { Vec::new() };
    if own {
        let made = [(validation.len(), "validation"), (test.len(), "the test")]
            .into_iter()
            .filter(|made| made.0 > 0);
        let made: Vec<_> =
            made.map(|(count, split)| format!("{} for {split}", counted(count, "image"))).collect();
        if !made.is_empty() {
            request.note(format!("held out {}, in proportion to the classes", made.join(" and ")));
        }
        if clustered > 0 {
            let kind = if train.groups.is_empty() {
                "have a copy or near copy"
            } else {
                "share a group or have a copy"
            };
            request.note(format!("{clustered} images {kind}; each such set stays in one split"));
        }
    }
    pool.apply(&mut train.examples, &validation, &test)
}

/// Tells how many images of a supplied split are in the training split too, or show an object that is.
fn report_overlap(train: &Part, other: &Part, split: Split, near_copies: bool, request: &Request) {
    let both = |of: fn(&Part) -> Vec<u64>| [of(train), of(other)].concat();
    let fingerprints = both(|part| copies::fingerprints(&part.examples));
    let mut clusters = Clusters::of_equals(&fingerprints, &both(|part| part.groups.clone()));
    if near_copies {
        let thumbnails: Vec<_> = [train, other].iter().flat_map(|part| thumbnails(&part.examples)).collect();
        clusters.join_copies(
            &thumbnails,
            &fingerprints,
            &[train.examples.labels(), other.examples.labels()].concat(),
        );
    }
    let trained: HashSet<usize> = (0..train.examples.len()).map(|image| clusters.root(image)).collect();
    let overlap = (train.examples.len()..fingerprints.len())
        .filter(|&image| trained.contains(&clusters.root(image)))
        .count();
    if overlap > 0 {
        let grouped = if train.groups.is_empty() { "" } else { ", or share a group with one" };
        request.note(format!(
            "the splits overlap: {overlap} of the {} {split} images are copies or near copies of a training image{grouped}; \
             the splits are kept as supplied, so the {split} error may look better than it is",
            other.examples.len()
        ));
    }
}
