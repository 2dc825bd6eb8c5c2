//! The `.amat` text of Larochelle et al.: on each line an image's values and then its label.

use super::numbers::Levels;
use super::{naming, table};
use crate::data::classes::class_name;
use crate::data::collector::{self, Channels, Collector};
use crate::data::error::{DataError, Result};
use crate::data::files::Entry;
use crate::data::source::{Contents, Request, Split};

/// The official files of these two sets hold their images column by column.
const TRANSPOSED: [&str; 2] = ["mnist_background_random_", "mnist_background_images_"];

pub(super) fn is_amat(entry: &Entry) -> bool {
    entry.has_extension(&["amat"])
}

pub(in crate::data) fn read(entries: &[&Entry], request: &Request) -> Result<Contents> {
    let mut files: Vec<&Entry> = entries.iter().copied().filter(|entry| is_amat(entry)).collect();
    // The official `convex.zip` keeps the benchmark's test set in `50k/`; a file of that name elsewhere is not it.
    let full_size: Vec<&Entry> =
        files.iter().copied().filter(|entry| entry.folder().ends_with("50k")).collect();
    files.retain(|entry| {
        full_size.iter().all(|full| full.name == entry.name || full.file_name() != entry.file_name())
    });
    let files = files.into_iter().map(|entry| (naming::split_of(entry), entry)).collect();
    naming::read_splits(files, request, |entry, split, contents| {
        Levels::first_that_fits(Levels::USUAL, |levels| read_file(entry, levels, split, contents, request))
    })
}

fn read_file(
    entry: &Entry,
    levels: Levels,
    split: Split,
    contents: &mut Contents,
    request: &Request,
) -> Result<()> {
    let file = &entry.shown;
    let transposed = TRANSPOSED.iter().any(|name| entry.file_name().starts_with(name));
    let (mut started, mut labels, mut image) = (None, Vec::new(), Vec::new());
    table::for_each_line(entry, |number, line| {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let (values, label) = line.rsplit_once([' ', '\t']).unwrap_or(("", line));
        let place = || format!("{file}, line {number}");
        image.clear();
        // Most values repeat the one before, and comparing is quicker than parsing.
        let mut previous = ("", 0);
        for text in values.split_ascii_whitespace() {
            if text != previous.0 {
                let value = text.parse().map_err(|_| table::not_a_number(place(), text))?;
                previous = (text, levels.convert(value, place)?);
            }
            image.push(previous.1);
        }
        let (collector, shape) = match &mut started {
            Some(started) => started,
            None => {
                let shape = collector::flat_shape(image.len(), request)
                    .ok_or_else(|| collector::not_an_image(&place(), image.len()))?;
                started.insert((Collector::new(file, shape, Channels::Unstated, request)?, shape))
            }
        };
        if image.len() != shape.values() {
            return Err(table::ragged(place(), image.len() + 1, shape.values() + 1));
        }
        if transposed {
            let at =
                |index: usize| image[index % shape.width * (image.len() / shape.width) + index / shape.width];
            image = (0..image.len()).map(at).collect();
        }
        if class_name(label).is_empty() {
            return Err(DataError::file(place(), format!("ends in {label}; expected a label")));
        }
        labels.push(contents.names.index(&class_name(label)));
        collector.push(&image)
    })?;
    let (collector, _) = started.ok_or_else(|| DataError::file(file, "holds no images"))?;
    collector.finish(labels, Vec::new(), split, contents)
}
