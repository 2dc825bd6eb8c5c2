//! The images to score a trained model on.

use super::copies::{self, Clusters};
use super::dataset::{Dataset, WholeDataset};
use super::error::{DataError, Result, counted, some_of};
use super::examples::{Examples, ImageShape};
use super::record::{DataRecord, Memory, Origin};
use super::settings::DataSettings;
use super::source::{Contents, DataEvent, Part, Provenance, Request, Source, Split};
use super::thumbnail::thumbnails;
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::HashSet;

/// One split of the data that `settings` names, at a model's `shape` and labelled with its `classes`.
///
/// Images that `record` says were trained or validated on are no test images, wherever their files now lie.
/// The one exception is a supplied test split that overlapped from the start: it stays whole, with a note.
pub fn load_split(
    settings: &DataSettings,
    record: &DataRecord,
    shape: ImageShape,
    classes: &[String],
    split: Split,
    report: &(dyn Fn(DataEvent) + Sync),
) -> Result<(Examples, Provenance)> {
    let source = Source::of(settings)?;
    let request = Request { settings, shape: Some(shape), splits: &Split::NOT_TEST, report };
    let scoring = Scoring { source, request, record, classes };
    let examples = if split == Split::Test { scoring.test_images()? } else { scoring.seen_images(split)? };
    if examples.is_empty() {
        let problem = format!(
            "has no {split} images for this model; expected images of its classes ({}) that it was not trained on. \
             Name other data with --dataset",
            some_of(classes)
        );
        return Err(DataError::file(&settings.dataset, problem));
    }
    Ok((examples, scoring.source.provenance(settings)))
}

struct Scoring<'a> {
    source: Source,
    /// For the training and validation splits, at the model's shape.
    request: Request<'a>,
    record: &'a DataRecord,
    classes: &'a [String],
}

impl Scoring<'_> {
    fn is_the_models_benchmark(&self) -> bool {
        let (Origin::Benchmark(trained), Source::Benchmark(benchmark)) = (&self.record.0, &self.source)
        else {
            return false;
        };
        trained.dataset == benchmark.name
            && benchmark.provenance(trained.official) == benchmark.provenance(self.request.settings.official)
    }

    fn memory(&self) -> Result<Cow<'_, Memory>> {
        Ok(match &self.record.0 {
            Origin::Own(memory) => Cow::Borrowed(memory),
            Origin::Benchmark(settings) => Cow::Owned(Memory::of(
                &WholeDataset::read(&Request { settings, ..self.request.quiet() })?.dataset,
            )),
        })
    }

    /// The training and validation splits as they would be made today.
    fn current(&self) -> Result<Dataset> {
        Ok(WholeDataset::read(&self.request.quiet())?.dataset)
    }

    fn read(&self, splits: &[Split]) -> Result<Contents> {
        self.source.read(&Request { splits, ..self.request })
    }

    /// All of `contents` as one part, labelled with the model's classes.
    fn merged(&self, contents: Contents, split: Split) -> Part {
        let mut parts = contents.parts.into_values();
        let shape = self.request.shape.expect("a model has a shape");
        let mut merged = parts.next().unwrap_or_else(|| Part::ungrouped(Examples::empty(shape)));
        parts.for_each(|part| merged.append(part));
        contents.names.relabel(&mut merged, split, self.classes, &self.request);
        merged
    }

    /// The training or validation images of the model, or those of the data if it has none of the model's.
    fn seen_images(&self, split: Split) -> Result<Examples> {
        let (current, memory) = (self.current(), self.memory()?);
        if !current.as_ref().is_ok_and(|current| memory.describes(current)) {
            let remembered = if split == Split::Train { &memory.train } else { &memory.validation };
            let mut part = self.merged(self.read(&Split::ALL)?, split);
            let fingerprints = copies::fingerprints(&part.examples);
            keep(&mut part, |image| remembered.contains(fingerprints[image]));
            if !part.examples.is_empty() {
                let found = counted(part.examples.len(), &format!("{split} image"));
                self.request.note(format!(
                    "the data differs from the model's; found {found} of the model by content"
                ));
                return Ok(part.examples);
            }
            self.request.note(format!(
                "the data has none of the model's {split} images, so its own {split} split is scored"
            ));
        }
        let Dataset { classes, train, validation, .. } = current?;
        let mut contents = Contents::default();
        for class in &classes {
            contents.names.index(class);
        }
        contents.parts.insert(split, Part::ungrouped(if split == Split::Train { train } else { validation }));
        Ok(self.merged(contents, split).examples)
    }

    fn test_images(&self) -> Result<Examples> {
        let contents = self.read(&[Split::Test])?;
        if !contents.supplied.contains(&Split::Test) {
            return self.unseen_images();
        }
        let mut part = self.merged(contents, Split::Test);
        if self.is_the_models_benchmark() {
            return Ok(part.examples);
        }
        let memory = self.memory()?;
        let seen = seen_by(&memory, &part, &copies::fingerprints(&part.examples));
        let overlap = seen.iter().filter(|&&seen| seen).count();
        if overlap > 0 && self.current().is_ok_and(|current| memory.describes(&current)) {
            self.request.note(format!(
                "the splits overlap: {overlap} of the {} test images are copies or near copies of a training or validation image; \
                 the test split is kept as supplied, so its error may look better than it is",
                seen.len()
            ));
        } else if overlap > 0 {
            let overlap = counted(overlap, "test image");
            self.request.note(format!("left out {overlap} that the model was trained or validated on"));
            keep(&mut part, |image| !seen[image]);
        }
        Ok(part.examples)
    }

    /// For data with no test split of its own: what was held out at training time, and whatever is new since.
    fn unseen_images(&self) -> Result<Examples> {
        let (memory, mut part) = (self.memory()?, self.merged(self.read(&Split::NOT_TEST)?, Split::Test));
        let fingerprints = copies::fingerprints(&part.examples);
        let is_new = |image: usize| {
            !memory.test.contains(fingerprints[image]) && !memory.has_seen(fingerprints[image])
        };
        let new: Vec<usize> = (0..fingerprints.len()).filter(|&image| is_new(image)).collect();
        let mut in_test: Vec<bool> =
            fingerprints.iter().map(|&fingerprint| memory.test.contains(fingerprint)).collect();
        if !new.is_empty() {
            let seen = seen_by(&memory, &part, &fingerprints);
            let mut clusters = Clusters::of_equals(&fingerprints, &part.groups);
            clusters.join_copies(&thumbnails(&part.examples), &fingerprints, part.examples.labels());
            let tainted: HashSet<usize> =
                (0..seen.len()).filter(|&image| seen[image]).map(|image| clusters.root(image)).collect();
            new.iter().for_each(|&image| in_test[image] = !tainted.contains(&clusters.root(image)));
            let added = new.iter().filter(|&&image| in_test[image]).count();
            if added > 0 {
                self.request.note(format!(
                    "the test includes {} that the model has never met",
                    counted(added, "image")
                ));
            }
            if added < new.len() {
                let copies = counted(new.len() - added, "new image");
                self.request.note(format!(
                    "left out {copies} that copy, or share a group with, the model's training data"
                ));
            }
        }
        keep(&mut part, |image| in_test[image]);
        Ok(part.examples)
    }
}

/// For each image, whether the model was trained or validated on it or on a copy of it.
fn seen_by(memory: &Memory, part: &Part, fingerprints: &[u64]) -> Vec<bool> {
    let thumbnails = if memory.has_sketches() { thumbnails(&part.examples) } else { Vec::new() };
    let seen = |(image, &fingerprint): (usize, &u64)| {
        !memory.test.contains(fingerprint)
            && (memory.has_seen(fingerprint)
                || thumbnails.get(image).is_some_and(|small| memory.has_seen_copy_of(small)))
    };
    fingerprints.par_iter().enumerate().map(seen).collect()
}

fn keep(part: &mut Part, wanted: impl Fn(usize) -> bool) {
    part.select(&(0..part.examples.len()).filter(|&image| wanted(image)).collect::<Vec<_>>());
}
