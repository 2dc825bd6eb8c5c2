//! CIFAR's binary batches: records of a label and three 32x32 planes. CIFAR-100 puts a coarse label first.

use super::naming;
use crate::data::ImageShape;
use crate::data::collector::{Channels, Collector};
use crate::data::error::{DataError, InFile, Result};
use crate::data::files::Entry;
use crate::data::source::{Contents, Request, Split};
use std::io::Read;

const SHAPE: ImageShape = ImageShape { channels: 3, height: 32, width: 32 };

pub(super) fn is_batch(entry: &Entry) -> bool {
    entry.has_extension(&["bin"])
}

pub(in crate::data) fn read(entries: &[&Entry], request: &Request) -> Result<Contents> {
    let named = |name: &str| entries.iter().find(|entry| entry.file_name().eq_ignore_ascii_case(name));
    let fine_names = named("fine_label_names.txt");
    let mut classes = Vec::new();
    if let Some(list) = fine_names.or(named("batches.meta.txt")) {
        let text = String::from_utf8(list.bytes(1 << 20)?).in_file(&list.shown)?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        classes.extend(lines.filter(|line| !line.is_empty()).map(str::to_owned));
    }
    let label_bytes = if fine_names.is_some() { 2 } else { 1 };
    let record_bytes = label_bytes + SHAPE.values();

    // `data_batch_1.bin` names no split, and is for training.
    let batches = entries.iter().filter(|entry| is_batch(entry));
    let batches =
        batches.map(|entry| (naming::split_in(entry.file_name()).or(Some(Split::Train)), entry)).collect();
    naming::read_splits(batches, request, |batch, split, contents| {
        let file = &batch.shown;
        let (mut collector, mut numbers) =
            (Collector::new(file, SHAPE, Channels::First, request)?, Vec::new());
        batch.read(|content| {
            let mut record = Vec::with_capacity(record_bytes);
            while content.take(record_bytes as u64).read_to_end(&mut record).in_file(file)? > 0 {
                let number = numbers.len() + 1;
                if record.len() < record_bytes {
                    let problem = format!(
                        "is truncated in record {number}; expected CIFAR records of {record_bytes} bytes"
                    );
                    return Err(DataError::file(file, problem));
                }
                let label = record[label_bytes - 1];
                if !classes.is_empty() && usize::from(label) >= classes.len() {
                    let problem = format!(
                        "record {number} has the label {label}, but only {} classes are named",
                        classes.len()
                    );
                    return Err(DataError::file(file, problem));
                }
                numbers.push(label);
                collector.push(&record[label_bytes..])?;
                record.clear();
            }
            Ok(())
        })?;
        collector.finish(contents.names.numbered(&numbers, &classes), Vec::new(), split, contents)
    })
}
