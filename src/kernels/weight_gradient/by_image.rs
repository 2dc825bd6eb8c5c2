//! The weight gradient with images in the lanes: a tile of 3 adjacent inputs x up to 8 maps.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::bands::{BAND_PIXELS, Meeting, Task};
use crate::kernels::arithmetic::{Arithmetic, Register, vectorized};
use crate::kernels::lanes::words;
use crate::kernels::parallel::{self, parts};
use crate::kernels::tile::with_constant;
use crate::kernels::window::Filter;

/// The inputs of a tile. They may straddle taps, and then overhang a row into its gap.
const INPUTS: usize = 3;
/// The bytes of upstream cells that a tile reads again and again, from the first-level cache.
const BAND_BYTES: usize = 32 * 1024;

const fn widest<A: Arithmetic>() -> usize {
    A::REGISTERS / 4
}

pub fn band_pixels<A: Arithmetic>() -> usize {
    (BAND_BYTES / (widest::<A>() * size_of::<A::Cell>())).min(BAND_PIXELS)
}

/// The inputs that lie next to each other under a filter row.
fn run_length(filter: &Filter) -> usize {
    let columns = filter.window.columns;
    if columns.dilation == 1 { columns.taps * filter.channels } else { filter.channels }
}

/// The time taken, relative to that of the multiplications alone.
pub fn cost<A: Arithmetic>(filter: &Filter, pixels: usize) -> f32 {
    let run = run_length(filter);
    let steps = pixels.min(band_pixels::<A>()) * A::CELL_WORDS / A::REGISTER_WORDS;
    1.1 * run.next_multiple_of(INPUTS) as f32 / run as f32 * (1.0 + 8.0 / steps as f32)
}

pub fn accumulate<A: Arithmetic>(task: &Task<A>, gradient: &mut [f32]) {
    if task.is_first {
        gradient.fill(0.0);
    }
    for maps in parts(0..task.filter.maps, widest::<A>()) {
        with_constant!(M = maps.len(), at most widest::<A>() => {
            parallel::with_scratch(task.pixels() * M, |upstream| accumulate_maps::<A, M>(task, maps.start, upstream, gradient))
        });
    }
}

#[inline(never)]
fn accumulate_maps<A: Arithmetic, const M: usize>(
    task: &Task<A>,
    first_map: usize,
    upstream: &mut [A::Cell],
    gradient: &mut [f32],
) {
    let Filter { window, channels, maps } = task.filter;
    let (row_length, run_length) = (window.columns.taps * channels, run_length(&task.filter));
    let mut room = [Meeting::default(); BAND_PIXELS];
    vectorized!(task.a, {
        // Side by side, because a stride of a power of two would fill only a few sets of the cache.
        let (upstream, _) = upstream.as_chunks_mut::<M>();
        for (copy, pixel) in upstream.iter_mut().zip(task.upstream_pixels()) {
            copy.copy_from_slice(&pixel[first_map..][..M]);
        }
        for filter_row in task.filter_rows() {
            let meetings = task.meetings(filter_row, &mut room);
            if meetings.is_empty() {
                continue;
            }
            for run_start in (filter_row * row_length..(filter_row + 1) * row_length).step_by(run_length) {
                let run = task.own(run_start..run_start + run_length);
                let mut taps = Taps::new(task, run.start - filter_row * row_length);
                for start in run.clone().step_by(INPUTS) {
                    let count = INPUTS.min(run.end - start);
                    let (offset, columns) = taps.advance(task, count);
                    if columns.is_empty() {
                        continue;
                    }
                    let sums = tile::<A, M>(task, meetings, (offset, columns), upstream);
                    for input in 0..count {
                        let at = (start + input - task.weight_rows.start) * maps + first_map;
                        let row = &mut gradient[at..][..M];
                        for m in 0..M {
                            row[m] += sums[input * widest::<A>() + m];
                        }
                    }
                }
            }
        }
    })
}

/// Walks along a filter row, dividing only where it reaches a new tap.
struct Taps {
    tap: usize,
    channel: usize,
    columns: Range<usize>,
}

impl Taps {
    #[inline(always)]
    fn new<A: Arithmetic>(task: &Task<A>, position: usize) -> Self {
        let tap = position / task.filter.channels;
        Self { tap, channel: position % task.filter.channels, columns: task.columns_of(tap) }
    }

    /// For the next `count` inputs: the cell of the first at column 0, counted from the start of the padding,
    /// and the columns where any of them is not on padding.
    #[inline(always)]
    fn advance<A: Arithmetic>(&mut self, task: &Task<A>, count: usize) -> (usize, Range<usize>) {
        let channels = task.filter.channels;
        let offset = self.tap * task.filter.window.columns.dilation * channels + self.channel;
        let mut columns = 0..0;
        for _ in 0..count {
            if columns.is_empty() {
                columns = self.columns.clone();
            } else if !self.columns.is_empty() {
                columns = columns.start.min(self.columns.start)..columns.end.max(self.columns.end);
            }
            self.channel += 1;
            if self.channel == channels {
                *self = Self { tap: self.tap + 1, channel: 0, columns: task.columns_of(self.tap + 1) };
            }
        }
        (offset, columns)
    }
}

/// The sums for each input, [`widest`] apart.
#[inline(always)]
fn tile<A: Arithmetic, const M: usize>(
    task: &Task<A>,
    meetings: &[Meeting],
    (offset, columns): (usize, Range<usize>),
    upstream: &[[A::Cell; M]],
) -> [f32; 32] {
    let (a, axis, cells) = (task.a, task.filter.window.columns, task.input.cells);
    let stride = axis.stride * task.filter.channels;
    let mut sums: [[Register<A>; M]; INPUTS] = [[a.splat(0.0); M]; INPUTS];
    for meeting in meetings {
        let mut at = meeting.input + offset + columns.start * stride - axis.padding * task.filter.channels;
        for pixel in &upstream[meeting.pixel + columns.start - task.band.columns.start..][..columns.len()] {
            let inputs = &cells[at..at + INPUTS];
            for turn in 0..A::CELL_WORDS / A::REGISTER_WORDS {
                let mut values = [a.splat(0.0); INPUTS];
                for input in 0..INPUTS {
                    values[input] = a.register(words(&inputs[input]), turn);
                }
                for m in 0..M {
                    let factor = a.register(words(&pixel[m]), turn);
                    for input in 0..INPUTS {
                        sums[input][m] = a.multiply_add(values[input], factor, sums[input][m]);
                    }
                }
            }
            at += stride;
        }
    }
    let mut registers = [a.splat(0.0); 32];
    for input in 0..INPUTS {
        for m in 0..M {
            registers[input * widest::<A>() + m] = sums[input][m];
        }
    }
    sum_each::<A>(registers)
}

/// The sum of each register's lanes. Each fold halves the registers, and the lanes that belong to one sum.
#[inline(always)]
fn sum_each<A: Arithmetic>(mut registers: [Register<A>; 32]) -> [f32; 32] {
    macro_rules! fold {
        ($($level:literal)*) => {$(
            if A::REGISTER_WORDS >> $level > 0 {
                for index in 0..A::REGISTERS >> $level {
                    let (even, odd) = registers[2 * index].deinterleave(registers[2 * index + 1]);
                    registers[index] = even + odd;
                }
            }
        )*};
    }
    fold!(1 2 3 4);
    let mut sums = [0.0; 32];
    for index in 0..A::REGISTERS / A::REGISTER_WORDS {
        registers[index].store_slice(&mut sums[index * A::REGISTER_WORDS..][..A::REGISTER_WORDS]);
    }
    sums
}
