//! Stored numbers, and the grey levels that they stand for.

use crate::data::error::{DataError, Result};
use std::io::{self, Read};

/// The values that mean black and white.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Levels(f32, f32);

impl Levels {
    pub const UNIT: Self = Self(0.0, 1.0);
    pub const BYTE: Self = Self(0.0, 255.0);
    pub const SIGNED: Self = Self(-1.0, 1.0);
    pub const WORD: Self = Self(0.0, 65535.0);
    /// What numbers of no stated range may be, the narrowest first.
    pub const USUAL: &[Self] = &[Self::UNIT, Self::BYTE, Self::SIGNED];

    /// None outside the range. Rounding errors may lie a little outside it.
    fn byte(self, value: f32) -> Option<u8> {
        let level = (value - self.0) * (255.0 / (self.1 - self.0)) + 0.5;
        (0.0..256.0).contains(&level).then_some(level as u8)
    }

    pub fn convert(self, value: f32, place: impl FnOnce() -> String) -> Result<u8> {
        self.byte(value).ok_or_else(|| DataError::PixelRange { place: place(), value })
    }

    /// Reads with the first of `ranges` that holds every value. A wrong one shows within a few images, so
    /// starting again costs far less than keeping the numbers until their range is known.
    pub fn first_that_fits<T>(ranges: &[Self], mut read: impl FnMut(Self) -> Result<T>) -> Result<T> {
        let mut misfits = Vec::new();
        let mut levels = ranges[0];
        loop {
            let result = read(levels);
            let Err(DataError::PixelRange { value, .. }) = result else { return result };
            misfits.push(value);
            match ranges.iter().find(|range| misfits.iter().all(|&value| range.byte(value).is_some())) {
                Some(&wider) => levels = wider,
                None => return result,
            }
        }
    }
}

/// Appends exactly `count` bytes. The buffer grows only as they arrive, whatever a header promised.
pub(super) fn read_bytes(
    file: &str,
    content: &mut dyn Read,
    count: usize,
    buffer: &mut Vec<u8>,
) -> Result<()> {
    match content.take(count as u64).read_to_end(buffer) {
        Ok(read) if read == count => Ok(()),
        Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => {
            Err(DataError::file(file, format!("is damaged: {cause}")))
        }
        _ => Err(DataError::file(file, "is truncated: it ends before the data that its header promises")),
    }
}

/// Checks that nothing follows the data. Reaching the end also makes zip and gzip verify their checksums.
pub(super) fn expect_end(file: &str, content: &mut dyn Read) -> Result<()> {
    match content.read(&mut [0]) {
        Ok(0) => Ok(()),
        Ok(_) => Err(DataError::file(file, "holds more data than its header says")),
        Err(cause) => Err(DataError::file(file, format!("is damaged: {cause}"))),
    }
}

/// Checks that a file of at most `most_bytes` can hold an array of these dimensions.
pub(super) fn check_promise(file: &str, dimensions: &[u64], item_bytes: u64, most_bytes: u64) -> Result<()> {
    let bytes = dimensions.iter().fold(item_bytes, |bytes, &length| bytes.saturating_mul(length.max(1)));
    if bytes > most_bytes && dimensions.first() != Some(&0) {
        let shape = dimensions.iter().map(u64::to_string).collect::<Vec<_>>().join(" x ");
        let problem = format!(
            "its header promises {shape} values, more than the file holds; it is truncated or the header is wrong"
        );
        return Err(DataError::file(file, problem));
    }
    Ok(())
}

/// Checks that images and labels pair off.
pub(super) fn check_pairing(images: &str, count: usize, labels: &str, label_count: usize) -> Result<()> {
    if count != label_count {
        return Err(DataError::file(
            images,
            format!("has {count} images, but {labels} has {label_count} labels"),
        ));
    }
    Ok(())
}
