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

/// Turns an image about its centre. Cubic interpolation keeps the official contrast, which bilinear blurs away.
pub(super) fn rotate(image: &mut [u8], angle: f64) {
    // A black border, wide enough that no turned corner reaches past it.
    const MARGIN: usize = 9;
    const PADDED: usize = SIDE + 2 * MARGIN;
    let mut padded = [[0.0; PADDED]; PADDED];
    for (at, &value) in image.iter().enumerate() {
        padded[MARGIN + at / SIDE][MARGIN + at % SIDE] = f32::from(value);
    }
    // The platform's own sine differs between machines in its last bit.
    let (sin, cos) = libm::sincosf(angle as f32);
    let centre = (SIDE - 1) as f32 / 2.0;
    for (at, pixel) in image.iter_mut().enumerate() {
        let (dx, dy) = ((at % SIDE) as f32 - centre, (at / SIDE) as f32 - centre);
        let (left, across) = taps(cos * dx - sin * dy + centre + MARGIN as f32);
        let (top, down) = taps(sin * dx + cos * dy + centre + MARGIN as f32);
        let rows = &padded[top..top + 4];
        let column = |x: usize| {
            rows.iter().zip(down).map(|(row, weight)| row[left..left + 4][x] * weight).sum::<f32>()
        };
        *pixel = ((0..4).map(|x| column(x) * across[x]).sum::<f32>() + 0.5) as u8;
    }
}

/// The first of the four pixels around a position, and their weights in Mitchell and Netravali's filter.
fn taps(position: f32) -> (usize, [f32; 4]) {
    const B: f32 = 0.15;
    const C: f32 = (1.0 - B) / 2.0;
    let near = |t: f32| ((2.0 - 1.5 * B - C) * t + (2.0 * B + C - 3.0)) * t * t + (1.0 - B / 3.0);
    let far = |t: f32| ((B / 6.0 + C) * t - C) * t * t;
    let whole = position as u32;
    let part = position - whole as f32;
    (whole as usize - 1, [far(1.0 - part), near(part), near(1.0 - part), far(part)])
}
