//! The weight gradient as a matrix product: maps in the lanes, and each word of an input cell broadcast.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};

use super::bands::{BAND_PIXELS, Meeting, Task};
use crate::kernels::arithmetic::{Arithmetic, Register, vectorized};
use crate::kernels::lanes::{WORDS, Wide, load_padded, transpose, words};
use crate::kernels::parallel::{self, parts};
use crate::kernels::tile::{self, with_constant};
use crate::kernels::window::Filter;

/// The maps of a group, whose transposed form is `[pixel][word of a cell][map]`.
const GROUP: usize = 2 * WORDS;
/// The bytes of transposed groups that stay in the second-level cache.
const CACHED_BYTES: usize = 256 * 1024;

/// The time taken, relative to that of the multiplications alone.
pub fn cost<A: Arithmetic>(filter: &Filter) -> f32 {
    let empty_lanes = filter.maps.next_multiple_of(A::REGISTER_WORDS) as f32 / filter.maps as f32;
    let registers = filter.maps.div_ceil(A::REGISTER_WORDS);
    let lone_register = 1.0 + 0.3 * (registers % 2) as f32 / registers as f32;
    // Too few sums in flight leave the multipliers waiting.
    let latency = (6.0 / filter.channels as f32).max(1.0);
    let transposing = 1.0 + 6.0 / (filter.window.taps() * filter.channels) as f32;
    empty_lanes * lone_register * latency * transposing
}

/// Some inputs under one tap, with all the pixels of the band where that tap is not on padding.
struct Tile<'a> {
    meetings: &'a [Meeting],
    columns: Range<usize>,
    /// The cell of the first input at column 0, counted from the start of the padding.
    offset: usize,
    maps: Range<usize>,
    transposed: &'a [Wide],
}

pub fn accumulate<A: Arithmetic>(task: &Task<A>, gradient: &mut [f32]) {
    let Filter { window, channels, maps: all_maps } = task.filter;
    let group_length = task.pixels() * A::CELL_WORDS;
    let maps_at_once = GROUP * (CACHED_BYTES / (group_length * size_of::<Wide>())).max(1);
    let mut room = [Meeting::default(); BAND_PIXELS];
    for first_map in (0..all_maps).step_by(maps_at_once) {
        let maps = first_map..all_maps.min(first_map + maps_at_once);
        parallel::with_scratch(maps.len().div_ceil(GROUP) * group_length, |transposed| {
            transpose_band(task, &maps, transposed);
            for filter_row in task.filter_rows() {
                let meetings = task.meetings(filter_row, &mut room);
                for tap in 0..window.columns.taps {
                    let start = (filter_row * window.columns.taps + tap) * channels;
                    let columns = task.columns_of(tap);
                    for inputs in parts(task.own(start..start + channels), tile::widest::<A>()) {
                        let tile = Tile {
                            meetings: if columns.is_empty() { &[] } else { meetings },
                            columns: columns.clone(),
                            offset: tap * window.columns.dilation * channels + inputs.start - start,
                            maps: maps.clone(),
                            transposed,
                        };
                        let rows = &mut gradient[(inputs.start - task.weight_rows.start) * all_maps..];
                        with_constant!(K = inputs.len(), at most tile::widest::<A>() => {
                            all_maps_of::<A, K>(task, &tile, rows)
                        });
                    }
                }
            }
        });
    }
}

fn transpose_band<A: Arithmetic>(task: &Task<A>, maps: &Range<usize>, transposed: &mut [Wide]) {
    let (simd, pixels) = (task.a.simd(), task.pixels());
    vectorized!(task.a, {
        for (number, pixel) in task.upstream_pixels().enumerate() {
            for (index, cells) in pixel[maps.clone()].chunks(WORDS).enumerate() {
                let target =
                    &mut transposed[(index / 2 * pixels + number) * A::CELL_WORDS..][..A::CELL_WORDS];
                for (line, target) in target.as_chunks_mut::<WORDS>().0.iter_mut().enumerate() {
                    let mut square = [f32x16::splat(simd, 0.0); WORDS];
                    for map in 0..WORDS {
                        if let Some(cell) = cells.get(map) {
                            square[map] = load_padded(simd, &words(cell)[line * WORDS..]);
                        }
                    }
                    let square = transpose(square);
                    for word in 0..WORDS {
                        target[word][index % 2].0 = square[word].to_array();
                    }
                }
            }
        }
    })
}

#[inline(never)]
fn all_maps_of<A: Arithmetic, const K: usize>(task: &Task<A>, tile: &Tile, rows: &mut [f32]) {
    vectorized!(task.a, {
        for first in tile.maps.clone().step_by(2 * A::REGISTER_WORDS) {
            if tile.maps.end - first > A::REGISTER_WORDS {
                registers_of::<A, K, 2>(task, tile, first, rows);
            } else {
                registers_of::<A, K, 1>(task, tile, first, rows);
            }
        }
    })
}

/// `K` inputs x `V` registers of maps from `first` on.
#[inline(always)]
fn registers_of<A: Arithmetic, const K: usize, const V: usize>(
    task: &Task<A>,
    tile: &Tile,
    first: usize,
    rows: &mut [f32],
) {
    let (a, axis, cells) = (task.a, task.filter.window.columns, task.input.cells);
    let stride = axis.stride * task.filter.channels;
    let group = &tile.transposed[(first - tile.maps.start) / GROUP * task.pixels() * A::CELL_WORDS..];
    let register = first % GROUP / (2 * A::REGISTER_WORDS) * 2;
    let mut sums: [[Register<A>; V]; K] = [[a.splat(0.0); V]; K];
    for meeting in tile.meetings {
        let mut at =
            meeting.input + tile.offset + tile.columns.start * stride - axis.padding * task.filter.channels;
        let start = meeting.pixel + tile.columns.start - task.band.columns.start;
        for pixel in
            group[start * A::CELL_WORDS..][..tile.columns.len() * A::CELL_WORDS].chunks_exact(A::CELL_WORDS)
        {
            let inputs = &cells[at..at + K];
            for word in 0..A::CELL_WORDS {
                let mut factors = [a.splat(0.0); V];
                for v in 0..V {
                    factors[v] = a.register(words(&pixel[word]), register + v);
                }
                for k in 0..K {
                    let value = a.splat(words(&inputs[k])[word]);
                    for v in 0..V {
                        sums[k][v] = a.multiply_add(factors[v], value, sums[k][v]);
                    }
                }
            }
            at += stride;
        }
    }
    let count = (V * A::REGISTER_WORDS).min(tile.maps.end - first);
    if count == V * A::REGISTER_WORDS {
        for k in 0..K {
            let row = &mut rows[k * task.filter.maps + first..][..V * A::REGISTER_WORDS];
            for v in 0..V {
                let sum = if task.is_first { sums[k][v] } else { sums[k][v] + a.register(row, v) };
                sum.store_slice(&mut row[v * A::REGISTER_WORDS..][..A::REGISTER_WORDS]);
            }
        }
    } else {
        let mut spilled = [[0.0; GROUP]; K];
        for k in 0..K {
            for v in 0..V {
                sums[k][v].store_slice(&mut spilled[k][v * A::REGISTER_WORDS..][..A::REGISTER_WORDS]);
            }
        }
        for k in 0..K {
            for (total, sum) in rows[k * task.filter.maps + first..][..count].iter_mut().zip(spilled[k]) {
                *total = if task.is_first { sum } else { *total + sum };
            }
        }
    }
}
