//! NumPy arrays, in an `.npz` or side by side, named as Keras (`x_train`) or MedMNIST (`train_images`) does.

use super::naming;
use super::npy::Array;
use super::numbers::{Levels, check_pairing};
use crate::data::collector::{self, Channels, Collector};
use crate::data::error::{DataError, Result, some_of};
use crate::data::files::Entry;
use crate::data::source::{Contents, Request};
use crate::data::{ImageShape, limits};
use std::path::Path;

pub(super) fn is_array(entry: &Entry) -> bool {
    entry.has_extension(&["npy"])
}

pub(super) fn read(path: &Path, entries: &[&Entry], request: &Request) -> Result<Contents> {
    let is_class_list =
        |entry: &&Entry| ["classes", "class_names", "label_names", "target_names"].contains(&&*entry.stem());
    let (class_lists, arrays): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().copied().filter(|entry| is_array(entry)).partition(is_class_list);
    let classes = class_lists.first().map(|list| read_labels(list)).transpose()?.unwrap_or_default();
    let mut pairs = Vec::new();
    for pair in match arrays[..] {
        // What `numpy.savez(file, images, labels)` writes.
        [images, labels] if images.stem() == "arr_0" && labels.stem() == "arr_1" => vec![(images, labels)],
        _ => naming::pair_arrays(&arrays)?,
    } {
        // An empty array is a split that the file lacks. A damaged one fails when its split is read.
        if Array::open(pair.0, |images| Ok(images.shape.first() != Some(&0))).unwrap_or(true) {
            pairs.push((naming::split_of(pair.0), pair));
        }
    }
    if pairs.is_empty() {
        let problem = format!(
            "has no images with labels among its arrays ({}); expected x_train and y_train, train_images and train_labels, or x and y",
            some_of(arrays.iter().map(|array| array.stem()))
        );
        return Err(DataError::file(path.display(), problem));
    }
    naming::read_splits(pairs, request, |(images, labels), split, contents| {
        let names = read_labels(labels)?;
        // Labels are places in the list of classes, if there is one and they all fit it.
        let listed =
            names.iter().map(|label| classes.get(label.parse::<usize>().ok()?)).collect::<Option<Vec<_>>>();
        let indices: Vec<u32> = listed
            .unwrap_or_else(|| names.iter().collect())
            .into_iter()
            .map(|name| contents.names.index(name))
            .collect();
        let file = &images.shown;
        let ranges = Array::open(images, |array| Ok(array.possible_levels()))?;
        let collector = Levels::first_that_fits(ranges, |levels| {
            Array::open(images, |mut array| {
                let (shape, channels) = image_shape(file, &array.shape, request)?;
                check_pairing(file, array.shape[0], &labels.shown, indices.len())?;
                let mut collector = Collector::new(file, shape, channels, request)?;
                collector.read(indices.len(), |pixels, count| array.read_pixels(count, levels, pixels))?;
                array.finish().map(|()| collector)
            })
        })?;
        collector.finish(indices, Vec::new(), split, contents)
    })
}

fn image_shape(file: &str, dimensions: &[usize], request: &Request) -> Result<(ImageShape, Channels)> {
    let shape = |channels, height, width| ImageShape { channels, height, width };
    Ok(match *dimensions {
        [_, values] => {
            let flat = collector::flat_shape(values, request)
                .ok_or_else(|| collector::not_an_image(file, values))?;
            (flat, Channels::Unstated)
        }
        [_, height, width] => (shape(1, height, width), Channels::Last),
        [_, channels @ (1 | 3), height, width @ (2 | 4)] if height == width => {
            (shape(channels, height, width), Channels::First)
        }
        [_, height, width, channels @ 1..=4] => (shape(channels, height, width), Channels::Last),
        [_, channels @ 1..=4, height, width] => (shape(channels, height, width), Channels::First),
        _ => {
            let expected = "expected N x H x W, N x H x W x C or N x C x H x W, with at most 4 channels";
            return Err(DataError::file(file, format!("has the shape {dimensions:?}; {expected}")));
        }
    })
}

/// The class of each image: a name, a whole number, or the place of the 1 in a one-hot row.
fn read_labels(entry: &Entry) -> Result<Vec<String>> {
    let file = &entry.shown;
    Array::open(entry, |mut array| {
        let (count, columns) = match array.shape[..] {
            [count] => (count, 1),
            [count, columns @ 1..=limits::MAX_CLASSES] if columns == 1 || !array.is_text() => {
                (count, columns)
            }
            ref other => {
                return Err(DataError::file(
                    file,
                    format!("has the shape {other:?}; expected one label for each image"),
                ));
            }
        };
        limits::check_count(file, count as u64)?;
        if array.is_text() {
            return array.into_text();
        }
        let mut labels = Vec::new();
        for row in 1..=count {
            let label = match array.read_numbers(columns)?[..] {
                [number] => Some(number + 0.0).filter(|number| number.fract() == 0.0),
                ref hot => hot
                    .iter()
                    .position(|&value| value == 1.0)
                    .filter(|_| hot.iter().sum::<f64>() == 1.0)
                    .map(|place| place as f64),
            };
            let problem = || {
                format!(
                    "label {row} names no single class; expected a whole number, a name, or a one-hot row"
                )
            };
            labels.push(label.ok_or_else(|| DataError::file(file, problem()))?.to_string());
        }
        array.finish().map(|()| labels)
    })
}
