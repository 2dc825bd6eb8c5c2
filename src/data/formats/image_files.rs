//! Data sets with a file for each image, labelled by its folder or by a CSV.

use super::folders::{self, Item};
use super::{decoding, label_table, naming, pictures, table};
use crate::data::error::{DataError, Result, counted, some_of};
use crate::data::files::Entry;
use crate::data::source::{Contents, DataEvent, Part, Request, Split};
use crate::data::{Examples, ImageShape, ImageSize, limits, scaling};
use rayon::prelude::*;
use regex_lite::Regex;
use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use xxhash_rust::xxh3::xxh3_64;

/// How many headers are read to find the typical size.
const SIZE_SAMPLE: usize = 101;

/// `named_table` is the CSV that the user gave as the data set, if they gave one.
pub(super) fn read(
    path: &Path,
    entries: &[&Entry],
    named_table: Option<&str>,
    request: &Request,
) -> Result<Contents> {
    let items = labelled_items(path, entries, named_table, request)?;
    let items = naming::settle_splits(items.into_iter().map(|item| (item.split, item)).collect());
    let of_split =
        |wanted: Split| items.iter().filter(move |(split, _)| *split == wanted).map(|(_, item)| item);
    let mut contents = Contents {
        supplied: items.iter().map(|(split, _)| *split).collect(),
        image_files: true,
        ..Contents::default()
    };
    if request.wants(Split::Train) {
        contents.copies_in_test = copies_in_test(&items);
        if contents.copies_in_test > 0 && !request.wants(Split::Test) {
            request.note(format!(
                "the splits overlap: the test split has {} of training or validation files",
                counted(contents.copies_in_test, "duplicate")
            ));
        }
    }

    let mut shape = request.shape;
    for split in Split::ALL.into_iter().filter(|&split| request.wants(split)) {
        let items: Vec<&Item> = of_split(split).collect();
        if items.is_empty() {
            continue;
        }
        let groups = groups(path, &items, request)?;
        let decoded = match shape {
            Some(shape) => decode_all(path, &items, shape, false, request)?,
            // Grey takes a third of the memory, so it is tried first. Colour shows within a few files.
            None => {
                let size =
                    request.fixed_size().unwrap_or_else(|| scaling::workable_size(typical_size(&items)));
                match decode_all(path, &items, size.with_channels(1), true, request)? {
                    None => decode_all(path, &items, size.with_channels(3), false, request)?,
                    grey => grey,
                }
            }
        };
        let Decoded { shape: found, pixels, outcomes } = decoded.expect("only the attempt at grey gives up");
        shape = Some(found);
        let labels = items
            .iter()
            .map(|item| contents.names.index(item.class.as_deref().unwrap_or_default()))
            .collect();
        let mut part = Part { examples: Examples::new(found, pixels, labels), groups };
        part.select(&readable(path, &items, &outcomes, request)?);
        let scaled = outcomes.iter().flatten().filter(|&&size| size != found.size());
        contents.scaled_from.extend(scaled.map(ImageSize::to_string));
        contents.parts.insert(split, part);
    }
    Ok(contents)
}

/// The images that have a class.
fn labelled_items<'a>(
    path: &Path,
    entries: &[&'a Entry],
    named_table: Option<&str>,
    request: &Request,
) -> Result<Vec<Item<'a>>> {
    let (pictures, others): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().partition(|entry| pictures::is_picture(entry));
    let pictures = pictures::without_converted(pictures);
    let mut items = folders::describe(&pictures);
    label_table::apply(entries, named_table, &mut items, request)?;
    let (items, unlabelled): (Vec<Item>, Vec<Item>) =
        items.into_iter().partition(|item| item.class.is_some());
    if let Some([split, other]) = folders::splits_in_disguise(&items) {
        let problem = format!(
            "the folders {split:?} and {other:?} have the same subfolders; if they are splits, call them train, \
             val or test, and if they are classes, give {split:?} another name"
        );
        return Err(DataError::file(path.display(), problem));
    }
    let has_splits = items.iter().chain(&unlabelled).any(|item| item.split.is_some());
    let in_splits = if has_splits { " inside the folders that are named for train, val or test" } else { "" };
    if items.is_empty() {
        let problem = format!(
            "has {} but no classes{in_splits}; expected a folder for each of at least two classes, or a CSV of file names and labels",
            counted(unlabelled.len(), "image")
        );
        return Err(DataError::file(path.display(), problem));
    }
    pictures::refuse(
        path,
        items.iter().map(|item| item.entry).filter(|entry| pictures::is_named_foreign(entry)).collect(),
    )?;
    if !unlabelled.is_empty() {
        let names = some_of(unlabelled.iter().map(|item| &item.entry.name));
        request.note(format!(
            "skipped {} without a class{in_splits}: {names}",
            counted(unlabelled.len(), "image")
        ));
    }
    let others: Vec<&String> =
        others.iter().filter(|entry| !table::is_table(entry)).map(|entry| &entry.name).collect();
    if !others.is_empty() && named_table.is_none() {
        request.note(format!(
            "ignored {} not named as an image: {}",
            counted(others.len(), "file"),
            some_of(others)
        ));
    }
    Ok(items)
}

/// Counts the test files that are byte for byte another split's. Only files of equal size are read.
fn copies_in_test(items: &[(Split, Item)]) -> usize {
    let side = |test: bool| {
        items.iter().filter(move |(split, _)| (*split == Split::Test) == test).map(|(_, item)| item.entry)
    };
    let hashes = |test: bool| -> Vec<u64> {
        let sizes: HashSet<u64> = side(!test).map(|entry| entry.size).collect();
        let suspects: Vec<&Entry> =
            side(test).filter(|entry| entry.size > 0 && sizes.contains(&entry.size)).collect();
        suspects
            .par_iter()
            .filter_map(|entry| Some(xxh3_64(&entry.bytes(limits::MAX_IMAGE_FILE_BYTES).ok()?)))
            .collect()
    };
    let trained: HashSet<u64> = hashes(false).into_iter().collect();
    hashes(true).iter().filter(|hash| trained.contains(hash)).count()
}

/// The group of each image under `--group-by`: its subfolder, its value in a CSV column, or a part of its name.
fn groups(path: &Path, items: &[&Item], request: &Request) -> Result<Vec<u64>> {
    let Some(group_by) = request.settings.group_by.as_deref() else { return Ok(Vec::new()) };
    let by_column = items.iter().any(|item| item.group.is_some());
    let by_subfolder = ["subfolder", "folder"].contains(&group_by.to_lowercase().as_str());
    let pattern = Regex::new(group_by);
    let name = |item: &Item| -> Option<u64> {
        let name = if by_column {
            item.group.as_deref().unwrap_or(&item.entry.name)
        } else if by_subfolder {
            item.subfolder?
        } else {
            let found = pattern.as_ref().ok()?.captures(item.entry.file_name())?;
            found.get(1).or(found.get(0))?.as_str()
        };
        Some(xxh3_64(name.as_bytes()))
    };
    let no_group = |item: &Item| {
        let invalid = pattern.as_ref().err().map(|cause| format!(" ({cause})")).unwrap_or_default();
        let problem = format!(
            "--group-by {group_by:?} gives {} no group{invalid}; expected \"subfolder\" with a folder for each object \
             inside each class, the title of a CSV column, or a regular expression such as '^([^_]+)_' that fits every file name. \
             A model's run passes its grouping on; --group-by none turns that off",
            item.entry.name
        );
        DataError::file(path.display(), problem)
    };
    items.iter().map(|item| name(item).ok_or_else(|| no_group(item))).collect()
}

/// The median width and height of a sample of the images.
fn typical_size(items: &[&Item]) -> ImageSize {
    let sample = items.par_iter().step_by(items.len().div_ceil(SIZE_SAMPLE));
    let sizes: Vec<ImageSize> = sample.filter_map(|item| decoding::size(item.entry).ok()).collect();
    let median = |side: fn(&ImageSize) -> usize| {
        let mut sides: Vec<usize> = sizes.iter().map(side).collect();
        sides.sort_unstable();
        // With no readable header in the sample, any large size leads to the default.
        sides.get(sides.len() / 2).copied().unwrap_or(limits::MAX_TRAINING_SIDE)
    };
    ImageSize { width: median(|size| size.width), height: median(|size| size.height) }
}

struct Decoded {
    shape: ImageShape,
    pixels: Vec<u8>,
    /// For each file its own size, or why it cannot be read.
    outcomes: Vec<Result<ImageSize>>,
}

/// Decodes each file straight into its place. With `only_grey`, gives up at the first image that has colour.
fn decode_all(
    path: &Path,
    items: &[&Item],
    shape: ImageShape,
    only_grey: bool,
    request: &Request,
) -> Result<Option<Decoded>> {
    // Zeroed memory costs nothing until it is written, so the reservation is only a check.
    limits::reserve(path.display(), &mut Vec::new(), items.len(), shape)?;
    let mut pixels = vec![0; items.len() * shape.values()];
    let (done, total) = (AtomicU64::new(0), items.len() as u64);
    let decode = |(item, out): (&&Item, &mut [u8])| {
        let picture = decoding::decode(item.entry, shape.size());
        if only_grey
            && picture
                .as_ref()
                .is_ok_and(|picture| scaling::has_colour(&picture.pixels, picture.shape.channels))
        {
            return None;
        }
        (request.report)(DataEvent::Decoding { done: done.fetch_add(1, Ordering::Relaxed), total });
        Some(picture.map(|picture| {
            scaling::scale_into(&picture.pixels, picture.shape, shape, out);
            picture.original
        }))
    };
    let outcomes: Option<Vec<_>> =
        items.par_iter().zip(pixels.par_chunks_exact_mut(shape.values())).map(decode).collect();
    (request.report)(DataEvent::Decoding { done: total, total });
    Ok(outcomes.map(|outcomes| Decoded { shape, pixels, outcomes }))
}

/// The positions of the files that were decoded. The others are named and counted.
fn readable(
    path: &Path,
    items: &[&Item],
    outcomes: &[Result<ImageSize>],
    request: &Request,
) -> Result<Vec<usize>> {
    const NAMED: usize = 20;
    let (good, bad): (Vec<usize>, Vec<usize>) = (0..items.len()).partition(|&index| outcomes[index].is_ok());
    pictures::refuse(
        path,
        bad.iter().map(|&index| items[index].entry).filter(|entry| decoding::is_foreign(entry)).collect(),
    )?;
    let causes: String = outcomes
        .iter()
        .filter_map(|outcome| outcome.as_ref().err())
        .take(NAMED)
        .map(|cause| format!("\n  {cause}"))
        .collect();
    let unreadable = format!(
        "{}{}:{causes}",
        counted(bad.len(), "unreadable image"),
        if bad.len() > NAMED { ", among them" } else { "" }
    );
    if good.is_empty() {
        return Err(DataError::file(path.display(), format!("has only {unreadable}")));
    }
    if !bad.is_empty() {
        request.note(format!("skipped {unreadable}"));
    }
    Ok(good)
}
