//! IDX, the format of MNIST: two zero bytes, a type, the number of dimensions, each as a big-endian u32, the values.

use super::naming;
use super::numbers::{check_pairing, check_promise, expect_end, read_bytes};
use crate::data::ImageShape;
use crate::data::collector::{Channels, Collector};
use crate::data::error::{DataError, Result};
use crate::data::files::Entry;
use crate::data::source::{Contents, Request};
use std::io::Read;

const UNSIGNED_BYTE: u8 = 0x08;

pub(super) fn is_idx(entry: &Entry) -> bool {
    let name = entry.file_name().to_lowercase();
    let name = name.trim_end_matches(".gz");
    name.ends_with("ubyte") || [".idx", "idx1", "idx3", "idx4"].iter().any(|ending| name.ends_with(ending))
}

/// `classes` names the label values; those past its end are named by their number.
pub(in crate::data) fn read(entries: &[&Entry], classes: &[&str], request: &Request) -> Result<Contents> {
    let files: Vec<&Entry> = entries.iter().copied().filter(|entry| is_idx(entry)).collect();
    let pairs = naming::pair_arrays(&files)?;
    if pairs.is_empty() {
        let problem = "has no images beside it; expected a pair like train-images-idx3-ubyte and train-labels-idx1-ubyte";
        return Err(DataError::file(&files[0].shown, problem));
    }
    let pairs = pairs.into_iter().map(|pair| (naming::split_of(pair.0), pair)).collect();
    naming::read_splits(pairs, request, |(images, labels), split, contents| {
        let numbers = read_labels(labels)?;
        let file = &images.shown;
        images.read(|content| {
            let (count, height, width, channels) = match read_header(images, content)?[..] {
                [count, height, width] => (count, height, width, 1),
                [count, height, width, channels @ 1..=4] => (count, height, width, channels),
                ref other => {
                    return Err(DataError::file(
                        file,
                        format!("has the dimensions {other:?}; expected images as N x H x W"),
                    ));
                }
            };
            check_pairing(file, count, &labels.shown, numbers.len())?;
            let mut collector =
                Collector::new(file, ImageShape { channels, height, width }, Channels::Last, request)?;
            collector.read(count, |buffer, values| read_bytes(file, content, values, buffer))?;
            expect_end(file, content)?;
            collector.finish(contents.names.numbered(&numbers, classes), Vec::new(), split, contents)
        })
    })
}

fn read_labels(entry: &Entry) -> Result<Vec<u8>> {
    entry.read(|content| {
        let [count] = read_header(entry, content)?[..] else {
            return Err(DataError::file(
                &entry.shown,
                "has several dimensions; expected one label for each image",
            ));
        };
        crate::data::limits::check_count(&entry.shown, count as u64)?;
        let mut labels = Vec::new();
        read_bytes(&entry.shown, content, count, &mut labels)?;
        expect_end(&entry.shown, content)?;
        Ok(labels)
    })
}

fn read_header(entry: &Entry, content: &mut dyn Read) -> Result<Vec<usize>> {
    let (file, mut header) = (&entry.shown, Vec::new());
    read_bytes(file, content, 4, &mut header)?;
    let [0, 0, UNSIGNED_BYTE, rank] = header[..] else {
        let problem = format!(
            "starts with {header:02x?}; expected an IDX file of unsigned bytes, which starts with [00, 00, 08]"
        );
        return Err(DataError::file(file, problem));
    };
    read_bytes(file, content, 4 * usize::from(rank), &mut header)?;
    let dimensions: Vec<u64> =
        header[4..].as_chunks().0.iter().map(|&bytes| u32::from_be_bytes(bytes).into()).collect();
    check_promise(file, &dimensions, 1, entry.most_bytes())?;
    Ok(dimensions.into_iter().map(|length| length as usize).collect())
}
