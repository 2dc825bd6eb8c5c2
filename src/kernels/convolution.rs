//! Convolution, and its adjoint: the input gradient, which is also the transposed convolution.
//!
//! `target[y][x][o] = sum over taps and i of source[under the tap][i] * weight[tap][i][o]`.
//! Adjacent taps of a filter row lie next to each other in memory, and are summed as one run of steps.

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::{Lanes, Line, Wide};
use super::maps::Maps;
use super::panels::{PANEL_WIDTH, pack_columns, pack_rows};
use super::parallel::{self, part, parts};
use super::tile::{self, Reach, Repeat, with_constant};
use super::window::{Direction, Filter, Spans};

/// The steps whose inputs and weights fit in the second-level cache together.
const CACHED_STEPS: usize = 2048;

pub struct Convolution<A> {
    arithmetic: A,
    filter: Filter,
    direction: Direction,
    source_channels: usize,
    target_channels: usize,
    rows: Spans,
    /// What each column of the target sums within one filter row.
    columns: Vec<Reach>,
    runs_per_row: usize,
    steps_per_run: usize,
}

/// One task: a row of the target, for the outputs of one tile and some rows of the filter.
struct Strip<'a> {
    input: &'a [Line],
    panel: (&'a [Line], usize),
    panel_start: usize,
    rows: Repeat,
    first_output: usize,
    is_first: bool,
    is_last: bool,
    shift: Option<&'a [f32]>,
}

impl<A: Arithmetic> Convolution<A> {
    const CELL_LINES: usize = 2 / A::PAIR;

    pub fn new(arithmetic: A, filter: Filter, direction: Direction) -> Self {
        let (channels, target_channels) = match direction {
            Direction::Direct => (filter.channels, filter.maps),
            Direction::Adjoint => (filter.maps, filter.channels),
        };
        let across = filter.window.columns.spans(direction);
        let taps = filter.window.columns.taps;
        let adjacent = filter.window.columns.dilation == 1
            && (direction == Direction::Direct || filter.window.columns.stride == 1);
        let runs_per_row = if adjacent { 1 } else { taps };
        let steps_per_run = (taps / runs_per_row * channels).div_ceil(A::PAIR);
        let columns = across.spans.iter().map(|span| {
            // Inputs count from one cell before the row: a run that starts inside a word reads the gap.
            let start = 1 + span.first_source * channels;
            let (start, panel_start, runs, steps) = if adjacent {
                let values = span.first_tap * channels..(span.first_tap + span.count) * channels;
                let first = values.start / A::PAIR;
                (start - values.start % A::PAIR, first, Repeat::ONCE, values.end.div_ceil(A::PAIR) - first)
            } else {
                let runs = Repeat {
                    count: span.count,
                    input_stride: across.source_step * channels * Self::CELL_LINES,
                    panel_stride: across.tap_step * steps_per_run,
                };
                (start, span.first_tap * steps_per_run, runs, steps_per_run)
            };
            Reach { input_start: start * Self::CELL_LINES, panel_start, rows: Repeat::ONCE, runs, steps }
        });
        Self {
            arithmetic,
            filter,
            direction,
            source_channels: channels,
            target_channels,
            rows: filter.window.rows.spans(direction),
            columns: columns.collect(),
            runs_per_row,
            steps_per_run,
        }
    }

    fn steps_per_row(&self) -> usize {
        self.runs_per_row * self.steps_per_run
    }

    fn panel_length(&self) -> usize {
        self.filter.window.rows.taps * self.steps_per_row()
    }

    /// The lines that [`Self::pack`] fills.
    pub fn packed_length(&self) -> usize {
        self.target_channels.div_ceil(PANEL_WIDTH) * self.panel_length()
    }

    /// Packs `weights` for [`Self::apply`], with those of each target channel multiplied by its `scale`.
    pub fn pack(&self, weights: &[f32], scale: Option<&[f32]>, packed: &mut [Line]) {
        assert_eq!(weights.len(), self.filter.weights());
        let (a, Filter { window, channels, maps }) = (self.arithmetic, self.filter);
        let taps_per_run = window.columns.taps / self.runs_per_row;
        let panels = packed[..self.packed_length()].par_chunks_mut(self.panel_length());
        let count = panels.len();
        parallel::for_each(panels.enumerate(), 4 * self.panel_length(), |(index, panel)| {
            let outputs = part(&(0..self.target_channels), count, index);
            vectorized!(a, {
                for (run, lines) in panel.chunks_mut(self.steps_per_run).enumerate() {
                    if self.direction == Direction::Direct {
                        let size = taps_per_run * channels * maps;
                        pack_columns(a, (&weights[run * size..][..size], maps), outputs.start, scale, lines);
                    } else {
                        let read = |channel: usize, value: usize| {
                            let tap = window.taps() - 1 - (run * taps_per_run + value / maps);
                            &weights[(tap * channels + channel) * maps..][value % maps..maps]
                        };
                        pack_rows(a, (read, taps_per_run * maps), outputs.clone(), scale, lines);
                    }
                }
            })
        });
    }

    /// Fills `target`. With a `shift`, that is added to each channel and ReLU follows.
    pub fn apply(
        &self,
        packed: &[Line],
        shift: Option<&[f32]>,
        source: &Maps<A::Cell>,
        target: &mut Maps<A::Cell>,
    ) {
        let height = self.rows.spans.len();
        assert_eq!(
            (target.extent.height, target.row_length()),
            (height, self.columns.len() * self.target_channels)
        );
        assert_eq!(source.row_length() % self.source_channels, 0);
        let rows_at_once = (CACHED_STEPS / self.steps_per_row()).max(1);
        target.for_each_row(self.panel_length(), |number, row| {
            let (block, span) = (number / height, self.rows.spans[number % height]);
            if span.count == 0 {
                return self.fill_without_taps(shift, row);
            }
            parallel::with_scratch(self.columns.len() * PANEL_WIDTH, |partial| {
                let panels = packed.chunks(self.panel_length());
                for (outputs, panel) in parts(0..self.target_channels, PANEL_WIDTH).zip(panels) {
                    for tile in parts(outputs.clone(), tile::widest::<A>()) {
                        for taps in parts(0..span.count, rows_at_once) {
                            let y = span.first_source + taps.start * self.rows.source_step;
                            let start = source.row_start(block * source.extent.height + y) - 1;
                            let strip = Strip {
                                input: bytemuck::cast_slice(&source.cells()[start..]),
                                panel: (panel, tile.start - outputs.start),
                                panel_start: (span.first_tap + taps.start * self.rows.tap_step)
                                    * self.steps_per_row(),
                                rows: self.repeat_rows(&taps, source),
                                first_output: tile.start,
                                is_first: taps.start == 0,
                                is_last: taps.end == span.count,
                                shift,
                            };
                            with_constant!(M = tile.len(), at most tile::widest::<A>() => {
                                self.strip::<M>(&strip, partial, row)
                            });
                        }
                    }
                }
            })
        });
    }

    fn repeat_rows(&self, taps: &Range<usize>, source: &Maps<A::Cell>) -> Repeat {
        Repeat {
            count: taps.len(),
            input_stride: self.rows.source_step * source.pitch() * Self::CELL_LINES,
            panel_stride: self.rows.tap_step * self.steps_per_row(),
        }
    }

    /// A stride larger than the filter leaves rows that no tap reaches.
    fn fill_without_taps(&self, shift: Option<&[f32]>, row: &mut [A::Cell]) {
        let a = self.arithmetic;
        let Some(shift) = shift else { return row.fill(Zeroable::zeroed()) };
        vectorized!(a, {
            for (cell, shift) in row.iter_mut().zip(shift.iter().cycle()) {
                *cell = a.store(Lanes::splat(a.simd(), shift.max(0.0)));
            }
        })
    }

    #[inline(never)]
    fn strip<const M: usize>(&self, strip: &Strip, partial: &mut [Wide], row: &mut [A::Cell]) {
        let a = self.arithmetic;
        vectorized!(a, {
            let pixels = row.chunks_exact_mut(self.target_channels).zip(partial.as_chunks_mut::<M>().0);
            for (column, (pixel, partial)) in self.columns.iter().zip(pixels) {
                let reach = Reach {
                    panel_start: column.panel_start + strip.panel_start,
                    rows: strip.rows,
                    ..*column
                };
                let earlier = if strip.is_first { None } else { Some(&partial[..]) };
                let sums = tile::sums::<A, M>(a, strip.input, strip.panel, reach, earlier);
                let cells = &mut pixel[strip.first_output..][..M];
                if !strip.is_last {
                    *partial = sums;
                } else if let Some(shift) = strip.shift {
                    let shift = &shift[strip.first_output..][..M];
                    for m in 0..M {
                        cells[m] = a.store((Lanes::load(a.simd(), &sums[m]) + shift[m]).relu());
                    }
                } else {
                    for m in 0..M {
                        cells[m] = a.store(Lanes::load(a.simd(), &sums[m]));
                    }
                }
            }
        })
    }
}
