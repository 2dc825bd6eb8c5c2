//! Weights as a tile reads them. A *panel* has a line for each step, with a word for each output.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};

use super::arithmetic::Arithmetic;
use super::lanes::{Line, WORDS, load_padded, transpose};

/// The most outputs of a panel.
pub const PANEL_WIDTH: usize = 12;

/// The values that [`pack_rows`] transposes at a time.
const CHUNK: usize = 128;

/// Packs the columns from `first` on of a matrix `width` wide, whose rows are summed over.
/// Each column is multiplied by its entry in `scale`.
#[inline(always)]
pub fn pack_columns<A: Arithmetic>(
    a: A,
    (matrix, width): (&[f32], usize),
    first: usize,
    scale: Option<&[f32]>,
    panel: &mut [Line],
) {
    let simd = a.simd();
    let scale = match scale {
        Some(scale) => load_padded(simd, &scale[first..]),
        None => f32x16::splat(simd, 1.0),
    };
    for (step, line) in panel.iter_mut().enumerate() {
        let start = step * A::PAIR * width + first;
        let upper = load_padded(simd, &matrix[start..]) * scale;
        let lower = match matrix.get(start + width..) {
            Some(rest) if A::PAIR == 2 => load_padded(simd, rest) * scale,
            _ => f32x16::splat(simd, 0.0),
        };
        line.0 = a.zip_words(upper, lower).to_array();
    }
}

/// Packs the rows `outputs` of a matrix whose `length` columns are summed over. `read(row, column)` gives
/// some of a row, from that column on. Each row is multiplied by its entry in `scale`.
#[inline(always)]
pub fn pack_rows<'a, A: Arithmetic>(
    a: A,
    (read, length): (impl Fn(usize, usize) -> &'a [f32], usize),
    outputs: Range<usize>,
    scale: Option<&[f32]>,
    panel: &mut [Line],
) {
    let simd = a.simd();
    // Room for the last copy of each row to run over.
    let mut gathered = [[0.0; CHUNK + 2 * WORDS]; PANEL_WIDTH];
    for (chunk, lines) in panel.chunks_mut(CHUNK / A::PAIR).enumerate() {
        let count = CHUNK.min(length - chunk * CHUNK);
        for (output, row) in outputs.clone().zip(&mut gathered) {
            let scale = scale.map_or(1.0, |scale| scale[output]);
            let mut filled = 0;
            while filled < count {
                let values = read(output, chunk * CHUNK + filled);
                let taken = values.len().min(count - filled);
                let (whole, rest) = values[..taken].as_chunks::<WORDS>();
                for values in whole {
                    (f32x16::load_array_ref(simd, values) * scale).store_slice(&mut row[filled..][..WORDS]);
                    filled += WORDS;
                }
                for value in rest {
                    row[filled] = value * scale;
                    filled += 1;
                }
            }
            row[count] = 0.0;
        }
        for (square, lines) in lines.chunks_mut(WORDS).enumerate() {
            let mut rows = [f32x16::splat(simd, 0.0); WORDS];
            for output in 0..PANEL_WIDTH {
                let values = &gathered[output][square * WORDS * A::PAIR..][..2 * WORDS];
                rows[output] = a.chain_words(load_padded(simd, values), load_padded(simd, &values[WORDS..]));
            }
            store_lines(transpose(rows), lines);
        }
    }
}

/// Stores as many of `vectors` as there are `lines`.
#[inline(always)]
fn store_lines<S: Simd>(vectors: [f32x16<S>; WORDS], lines: &mut [Line]) {
    for index in 0..WORDS {
        if let Some(line) = lines.get_mut(index) {
            line.0 = vectors[index].to_array();
        }
    }
}
