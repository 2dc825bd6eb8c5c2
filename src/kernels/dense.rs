//! A fully connected layer and its input gradient.
//!
//! The weights can be far larger than any cache and are used once a block, so each task packs a little of
//! them at a time and takes that through all blocks.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::{Lanes, Line, Wide};
use super::maps::Maps;
use super::pages::fetch;
use super::panels::{PANEL_WIDTH, pack_columns, pack_rows};
use super::parallel::{self, Interleaved, part, parts};
use super::tile::{self, Reach, Repeat, with_constant};

/// The most steps of a panel that is packed at a time.
const MOST_STEPS: usize = 128;
/// The lines of panels that are packed at a time.
const PACKED_LINES: usize = 3072;
/// The sums, and the weights, that one task keeps in the second-level cache.
const CACHED_SUMS: usize = 4096;
const CACHED_WEIGHTS: usize = 1 << 16;

/// `target[m] = sum over k of source[k] * weights[k][m]`.
pub fn forward<A: Arithmetic>(a: A, weights: &[f32], source: &Maps<A::Cell>, target: &mut Maps<A::Cell>) {
    forward_through(
        a,
        weights,
        source,
        target,
        #[inline(always)]
        |_, sums| a.store(sums),
    );
}

/// As [`forward`], then each output's `scale` and `shift`, then ReLU.
pub fn activations<A: Arithmetic>(
    a: A,
    [weights, scale, shift]: [&[f32]; 3],
    source: &Maps<A::Cell>,
    target: &mut Maps<A::Cell>,
) {
    forward_through(
        a,
        weights,
        source,
        target,
        #[inline(always)]
        |output, sums| a.store(sums.affine(scale[output], shift[output]).relu()),
    );
}

/// As [`forward`], but never rounded to bf16.
pub fn logits<A: Arithmetic>(a: A, weights: &[f32], source: &Maps<A::Cell>, target: &mut Maps<Wide>) {
    forward_through(
        a,
        weights,
        source,
        target,
        #[inline(always)]
        |_, sums| sums.to_wide(),
    );
}

fn forward_through<A: Arithmetic, Cell: Pod + Send + Sync>(
    a: A,
    weights: &[f32],
    source: &Maps<A::Cell>,
    target: &mut Maps<Cell>,
    store: impl Fn(usize, Lanes<A::Simd>) -> Cell + Sync,
) {
    let (length, maps) = (source.row_length(), target.row_length());
    assert_eq!((weights.len(), target.extent.height), (source.extent.height * length * maps, 1));
    // Memory is many times faster in long runs, so a task takes as much of each row of the weights as it can.
    let most_outputs = CACHED_SUMS / source.blocks().max(2);
    multiply(a, source, (target, most_outputs), store, |_, outputs, y, values, panels| {
        let matrix = &weights[(y * length + values.start) * maps..][..values.len() * maps];
        vectorized!(a, {
            for (index, rows) in matrix.chunks(8 * A::PAIR * maps).enumerate() {
                rows.chunks(maps).for_each(|row| fetch(&row[outputs.clone()]));
                let steps = rows.len().div_ceil(A::PAIR * maps);
                let panels = panels.chunks_mut(values.len().div_ceil(A::PAIR));
                for (outputs, panel) in parts(outputs.clone(), PANEL_WIDTH).zip(panels) {
                    pack_columns(a, (rows, maps), outputs.start, None, &mut panel[8 * index..][..steps]);
                }
            }
        })
    });
}

/// `target[k] = sum over m of gradient[m] * weights[k][m]`.
pub fn input_gradient<A: Arithmetic>(
    a: A,
    weights: &[f32],
    gradient: &Maps<A::Cell>,
    target: &mut Maps<A::Cell>,
) {
    let (length, maps) = (target.row_length(), gradient.row_length());
    assert_eq!((weights.len(), gradient.extent.height), (target.extent.height * length * maps, 1));
    let pack = |y: usize, outputs: &Range<usize>, _, values: Range<usize>, packed: &mut [Line]| {
        let rows = &weights[y * length * maps..];
        if values.start == 0 {
            fetch(&rows[outputs.start * maps..outputs.end * maps]);
        }
        let read = |output: usize, at: usize| &rows[output * maps..][values.start + at..values.end];
        vectorized!(a, {
            let panels = packed.chunks_mut(values.len().div_ceil(A::PAIR));
            for (outputs, panel) in parts(outputs.clone(), PANEL_WIDTH).zip(panels) {
                pack_rows(a, (read, values.len()), outputs, None, panel);
            }
        })
    };
    multiply(
        a,
        gradient,
        (target, PANEL_WIDTH * (CACHED_WEIGHTS / maps / PANEL_WIDTH).clamp(2, 16)),
        #[inline(always)]
        |_, sums| a.store(sums),
        pack,
    );
}

/// Connects every cell of `source` to every cell of `target`. `pack(target row, outputs, source row, values,
/// panels)` supplies the weights between a piece of each.
fn multiply<A: Arithmetic, Cell: Pod + Send + Sync>(
    a: A,
    source: &Maps<A::Cell>,
    (target, most_outputs): (&mut Maps<Cell>, usize),
    store: impl Fn(usize, Lanes<A::Simd>) -> Cell + Sync,
    pack: impl Fn(usize, &Range<usize>, usize, Range<usize>, &mut [Line]) + Sync,
) {
    let (blocks, height, length) = (source.blocks(), target.extent.height, target.row_length());
    let (first_cell, pitch) = (target.row_start(0), target.pitch());
    let cells = Interleaved::new(target.cells_mut());
    let threads = parallel::threads().div_ceil(height);
    let pieces =
        length.div_ceil(most_outputs.max(1)).next_multiple_of(threads).min(length.div_ceil(PANEL_WIDTH));
    let cycles = length / pieces * source.rows() * source.row_length() / A::PAIR;
    parallel::for_each((0..height * pieces).into_par_iter(), cycles, |task| {
        let (target_y, outputs) = (task / pieces, part(&(0..length), pieces, task % pieces));
        let panels = outputs.len().div_ceil(PANEL_WIDTH);
        let most_steps = (PACKED_LINES / panels).clamp(32, MOST_STEPS);
        let packed_length = panels * most_steps;
        parallel::with_scratch(packed_length + 2 * blocks * outputs.len(), |scratch: &mut [Line]| {
            let (packed, sums) = scratch.split_at_mut(packed_length);
            let sums: &mut [Wide] = bytemuck::cast_slice_mut(sums);
            sums.fill(Wide::zeroed());
            for y in 0..source.extent.height {
                for start in (0..source.row_length()).step_by(most_steps * A::PAIR) {
                    let values = start..source.row_length().min(start + most_steps * A::PAIR);
                    let steps = values.len().div_ceil(A::PAIR);
                    pack(target_y, &outputs, y, values, packed);
                    for (block, sums) in sums.chunks_mut(outputs.len()).enumerate() {
                        let at = source.row_start(block * source.extent.height + y) + start;
                        accumulate(a, bytemuck::cast_slice(&source.cells()[at..]), packed, steps, sums);
                    }
                }
            }
            vectorized!(a, {
                for (block, sums) in sums.chunks(outputs.len()).enumerate() {
                    let at = first_cell + (block * height + target_y) * pitch + outputs.start;
                    // SAFETY: no other task has this row of a block and these outputs.
                    let piece = unsafe { cells.piece(at, outputs.len()) };
                    for ((output, cell), sum) in outputs.clone().zip(piece).zip(sums) {
                        *cell = store(output, Lanes::load(a.simd(), sum));
                    }
                }
            })
        })
    });
}

fn accumulate<A: Arithmetic>(a: A, input: &[Line], packed: &[Line], steps: usize, sums: &mut [Wide]) {
    let reach = Reach { input_start: 0, panel_start: 0, rows: Repeat::ONCE, runs: Repeat::ONCE, steps };
    for (outputs, panel) in parts(0..sums.len(), PANEL_WIDTH).zip(packed.chunks(steps)) {
        for tile in parts(outputs.clone(), tile::widest::<A>()) {
            let (panel, sums) = ((panel, tile.start - outputs.start), &mut sums[tile]);
            with_constant!(M = sums.len(), at most tile::widest::<A>() => vectorized!(a, {
                let total = tile::sums::<A, M>(a, input, panel, reach, Some(sums));
                sums.copy_from_slice(&total);
            }));
        }
    }
}
