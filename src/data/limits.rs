//! The largest input that is accepted. Each limit is checked before the work that it guards.

use super::error::{DataError, Result};
use super::examples::ImageShape;
use std::fmt::Display;
use std::sync::LazyLock;

/// Pixels in one stored image; the largest phone cameras take 200 million.
pub const MAX_IMAGE_PIXELS: u64 = 300_000_000;
/// Bytes in one image file.
pub const MAX_IMAGE_FILE_BYTES: u64 = 2 << 30;
/// Images, or files, in one data set.
pub const MAX_IMAGES: u64 = 10_000_000;
/// Bytes that an archive unpacks to.
pub const MAX_UNPACKED_BYTES: u64 = 200 << 30;
/// Bytes in one line of a text format.
pub const MAX_LINE_BYTES: u64 = 64 << 20;
/// Either side of the size that images are trained at.
pub const MAX_TRAINING_SIDE: usize = 1024;
/// Classes in one data set.
pub const MAX_CLASSES: usize = 10_000;

/// The machine's or the container's whole memory. Free memory would make a refusal depend on the moment.
pub(crate) static MEMORY: LazyLock<u64> = LazyLock::new(|| {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory();
    let known = [system.total_memory(), system.cgroup_limits().map_or(0, |limits| limits.total_memory)];
    known.into_iter().filter(|&bytes| bytes > 0).min().unwrap_or(u64::MAX)
});

pub(super) fn gibibytes(bytes: u64) -> String {
    format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))
}

pub(super) fn check_pixels(width: u64, height: u64) -> std::result::Result<(), String> {
    match width.saturating_mul(height) {
        0 => Err(format!("an image of {width}x{height} has no pixels")),
        1..=MAX_IMAGE_PIXELS => Ok(()),
        _ => Err(format!(
            "an image of {width}x{height} is past the limit of {} megapixels; scale it down first",
            MAX_IMAGE_PIXELS / 1_000_000
        )),
    }
}

pub(super) fn check_count(file: impl Display, count: u64) -> Result<()> {
    if count > MAX_IMAGES {
        return Err(DataError::file(
            file,
            format!("holds more than the limit of {MAX_IMAGES} images; use a sample"),
        ));
    }
    Ok(())
}

pub(super) fn check_unpacked(file: impl Display, bytes: u64) -> Result<()> {
    if bytes > MAX_UNPACKED_BYTES {
        let (bytes, limit) = (gibibytes(bytes), gibibytes(MAX_UNPACKED_BYTES));
        let problem =
            format!("unpacks to {bytes} or more, past the limit of {limit}; unpack it and name the folder");
        return Err(DataError::file(file, problem));
    }
    Ok(())
}

pub(crate) fn check_memory(file: impl Display, bytes: u64, needer: impl Display, advice: &str) -> Result<()> {
    if bytes > *MEMORY {
        let (bytes, memory) = (gibibytes(bytes), gibibytes(*MEMORY));
        return Err(DataError::file(
            file,
            format!("{needer} need {bytes} of memory and this machine has {memory}; {advice}"),
        ));
    }
    Ok(())
}

/// Makes room for `count` images of `shape` in all, unless they cannot fit in memory.
pub(super) fn reserve(
    file: impl Display,
    pixels: &mut Vec<u8>,
    count: usize,
    shape: ImageShape,
) -> Result<()> {
    const ADVICE: &str = "choose a smaller --image-size, or use fewer images";
    check_count(&file, count as u64)?;
    let bytes = count.saturating_mul(shape.values());
    // Splitting copies the held-out part, and the search for copies keeps a thumbnail of each image.
    let needed = (bytes as u64).saturating_add(bytes as u64 / 2);
    check_memory(&file, needed, format_args!("{count} images of {shape}"), ADVICE)?;
    pixels.try_reserve(bytes.saturating_sub(pixels.len())).map_err(|_| {
        DataError::file(
            file,
            format!("this process may not use the memory that {count} images of {shape} need; {ADVICE}"),
        )
    })
}
