//! MNIST, built into the binary: its 60,000 training digits and then its 10,000 test digits.

use super::recipes::{PIXELS, SIDE};
use lzma_rust2::XzReader;
use rayon::prelude::*;
use std::io::Read;
use std::ops::Range;

pub(super) const COUNT: usize = 70_000;
/// The pixels are packed in blocks, so that a split unpacks only its own, side by side.
const BLOCK_DIGITS: usize = 10_000;

macro_rules! packed {
    ($($name:literal),+) => { [$(include_bytes!(concat!("../../../datasets/mnist/", $name, ".xz"))),+] };
}
static BLOCKS: [&[u8]; 7] =
    packed!("pixels-0", "pixels-1", "pixels-2", "pixels-3", "pixels-4", "pixels-5", "pixels-6");
static LABELS: &[u8] = include_bytes!("../../../datasets/mnist/labels.xz");

fn unpack(packed: &[u8], out: &mut [u8]) {
    XzReader::new(packed, false).read_exact(out).expect("the built-in digits are whole");
}

/// The pixels and labels of the digits in `range`, which starts with a block.
pub(super) fn read(range: Range<usize>) -> (Vec<u8>, Vec<u32>) {
    assert!(range.start.is_multiple_of(BLOCK_DIGITS) && range.end <= COUNT);
    let (mut pixels, mut labels) = (vec![0; range.len() * PIXELS], vec![0; range.end]);
    let blocks = &BLOCKS[range.start / BLOCK_DIGITS..];
    pixels.par_chunks_mut(BLOCK_DIGITS * PIXELS).zip(blocks).for_each(|(out, packed)| unpack(packed, out));
    unpack(LABELS, &mut labels);
    (pixels, labels[range].iter().map(|&label| label.into()).collect())
}

/// Turns an image about its centre, with bilinear interpolation.
pub(super) fn rotate(image: &mut [u8], angle: f64) {
    // A black border, wide enough that no turned corner reaches past it.
    const MARGIN: usize = 8;
    const PADDED: usize = SIDE + 2 * MARGIN;
    let mut padded = [[0u8; PADDED]; PADDED];
    for (to, from) in padded[MARGIN..].iter_mut().zip(image.chunks_exact(SIDE)) {
        to[MARGIN..][..SIDE].copy_from_slice(from);
    }
    // The platform's own sine differs between machines in its last bit.
    let (sin, cos) = libm::sincos(angle);
    let centre = (SIDE - 1) as f64 / 2.0;
    for (at, pixel) in image.iter_mut().enumerate() {
        let (dx, dy) = ((at % SIDE) as f64 - centre, (at / SIDE) as f64 - centre);
        let (x, y) =
            (cos * dx - sin * dy + centre + MARGIN as f64, sin * dx + cos * dy + centre + MARGIN as f64);
        let (left, top) = (x as u32, y as u32);
        let mix = |a: f64, b: f64, share: f64| a + (b - a) * share;
        let along = |row: u32| {
            let pair = &padded[row as usize][left as usize..];
            mix(pair[0].into(), pair[1].into(), x - f64::from(left))
        };
        *pixel = (mix(along(top), along(top + 1), y - f64::from(top)) + 0.5) as u8;
    }
}
