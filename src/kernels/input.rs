//! From images as bytes to normalised cells.

use fearless_simd::{f32x16, i32x16, prelude::*};
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::{LANES, Lanes, WORDS, transpose};
use super::maps::{GAP, Maps};
use super::parallel;

const LINE_BYTES: usize = 4 * WORDS;

/// Fills `target` from `images`, each `[row][column][channel]`.
pub fn pack<A: Arithmetic>(a: A, images: &[&[u8]], normalization: &[[f32; 2]], target: &mut Maps<A::Cell>) {
    let (length, block_cells) = (target.row_length(), target.extent.height * target.pitch());
    let size = target.extent.height * length;
    assert!(images.iter().all(|image| image.len() == size));
    assert_eq!((images.len(), normalization.len()), (target.images, target.extent.channels));
    let blocks = target.cells_mut()[GAP..].par_chunks_mut(block_cells).zip(images.par_chunks(LANES));
    parallel::for_each(blocks, 6 * size, |(cells, images)| {
        vectorized!(a, {
            let simd = a.simd();
            let used = Lanes::used(simd, 0, images.len());
            let (low, high) = images.split_at(WORDS.min(images.len()));
            let (mut at, mut column, mut channel) = (0, 0, 0);
            for start in (0..size).step_by(LINE_BYTES) {
                let (low, high) = (words_by_image(simd, low, start), words_by_image(simd, high, start));
                for byte in 0..LINE_BYTES.min(size - start) {
                    let values = Lanes(byte_of(low[byte / 4], byte % 4), byte_of(high[byte / 4], byte % 4));
                    let [scale, shift] = normalization[channel];
                    cells[at] = a.store(values.affine(scale, shift) * used);
                    channel = if channel + 1 == normalization.len() { 0 } else { channel + 1 };
                    (at, column) =
                        if column + 1 == length { (at + 1 + GAP, 0) } else { (at + 1, column + 1) };
                }
            }
        })
    });
}

/// The 16 words from byte `start` on, each as a vector over up to 16 `images`.
#[inline(always)]
fn words_by_image<S: Simd>(simd: S, images: &[&[u8]], start: usize) -> [f32x16<S>; WORDS] {
    let mut rows = [f32x16::splat(simd, 0.0); WORDS];
    for (row, image) in rows.iter_mut().zip(images) {
        let bytes = &image[start..];
        let mut line = [0; LINE_BYTES];
        match bytes.first_chunk() {
            Some(whole) => line = *whole,
            None => line[..bytes.len()].copy_from_slice(bytes),
        }
        *row = f32x16::load_array(simd, bytemuck::must_cast(line));
    }
    transpose(rows)
}

#[inline(always)]
fn byte_of<S: Simd>(words: f32x16<S>, byte: usize) -> f32x16<S> {
    ((words.bitcast::<i32x16<S>>() >> (8 * byte as u32)) & 0xff).to_float()
}
