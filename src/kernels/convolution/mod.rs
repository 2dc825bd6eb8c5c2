//! Convolution, and its adjoint: the input gradient, which is also the transposed convolution.
//!
//! `target[y][x][o] = sum over taps and i of source[under the tap][i] * weight[tap][i][o]`.
//! Adjacent taps of a filter row lie next to each other in memory, and are summed as one run of steps.

mod groups;

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::{Lanes, Line, WORDS, Wide};
use super::maps::{Maps, Rows};
use super::panels::{PANEL_WIDTH, pack_columns, pack_rows};
use super::parallel::{self, part, parts};
use super::tile::{self, Reach, Repeat, with_constant};
use super::window::{Direction, Filter, Spans};
use super::winograd::Winograd;

/// The steps whose inputs and weights fit in the second-level cache together.
const CACHED_STEPS: usize = 2048;
/// The steps of each panel that are packed at a time.
const PACKED_STEPS: usize = 16;

pub struct Convolution<A> {
    arithmetic: A,
    /// As it is packed: with the rows of the transform, if there is one.
    filter: Filter,
    winograd: Option<Winograd>,
    direction: Direction,
    source_channels: usize,
    target_channels: usize,
    rows: Spans,
    /// What each column of the target sums within one filter row.
    columns: Vec<Reach>,
    runs_per_row: usize,
    steps_per_run: usize,
}

/// Some filter rows along some columns of one row of the target, for the outputs of one tile.
struct Sweep<'a, Cell> {
    /// From one cell before the first row that is read, with `pitch` cells to the next.
    input: &'a [Cell],
    pitch: usize,
    first_tap: usize,
    tap_step: usize,
    count: usize,
    columns: Range<usize>,
    outputs: Range<usize>,
    panel: (&'a [Line], usize),
}

/// The outputs of a tile, with their panel and their first word there.
type Tile<'a> = (Range<usize>, (&'a [Line], usize));

/// A row of the target, and the shift that [`Convolution::apply`] takes.
type Destination<'a, Cell> = (&'a mut [Cell], Option<&'a [f32]>);

impl<A: Arithmetic> Convolution<A> {
    const CELL_LINES: usize = 2 / A::PAIR;

    pub fn new(arithmetic: A, filter: Filter, direction: Direction) -> Self {
        let (channels, target_channels) = filter.channels_in(direction);
        let winograd = Winograd::fastest(filter, direction, A::PAIR, true);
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
            filter: winograd.map_or(filter, |winograd| winograd.transformed(filter)),
            winograd,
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

    fn panel_lines(&self) -> usize {
        self.target_channels.div_ceil(PANEL_WIDTH) * self.panel_length()
    }

    /// The lines that [`Self::pack`] needs: the panels, then room for the transformed filter.
    pub fn packed_length(&self) -> usize {
        self.panel_lines() + self.winograd.map_or(0, |_| self.filter.weights().div_ceil(WORDS))
    }

    /// Packs `weights` for [`Self::apply`], with those of each target channel multiplied by its `scale`.
    pub fn pack<'a>(&self, mut weights: &'a [f32], scale: Option<&[f32]>, packed: &'a mut [Line]) {
        let (packed, room) = packed.split_at_mut(self.panel_lines());
        if let Some(winograd) = &self.winograd {
            let transformed = &mut bytemuck::cast_slice_mut(room)[..self.filter.weights()];
            winograd.transform_filter(self.arithmetic, self.direction, weights, transformed);
            weights = transformed;
        }
        assert_eq!(weights.len(), self.filter.weights());
        let (a, Filter { window, channels, maps }) = (self.arithmetic, self.filter);
        let taps_per_run = window.columns.taps / self.runs_per_row;
        let (count, length) = (self.target_channels.div_ceil(PANEL_WIDTH), self.panel_length());
        // A task takes a few rows of the weights at a time through many panels, so that it reads memory in order.
        let together = count.div_ceil(parallel::threads());
        let tasks = packed.par_chunks_mut(together * length).enumerate();
        parallel::for_each(tasks, 4 * together * length, |(task, panels)| {
            let outputs = |panel: usize| part(&(0..self.target_channels), count, task * together + panel);
            vectorized!(a, {
                for run in 0..length / self.steps_per_run {
                    let lines = run * self.steps_per_run..(run + 1) * self.steps_per_run;
                    if self.direction == Direction::Direct {
                        let size = taps_per_run * channels * maps;
                        let pieces = weights[run * size..][..size].chunks(PACKED_STEPS * A::PAIR * maps);
                        for (start, rows) in lines.clone().step_by(PACKED_STEPS).zip(pieces) {
                            for (index, panel) in panels.chunks_mut(length).enumerate() {
                                let lines = &mut panel[start..lines.end.min(start + PACKED_STEPS)];
                                pack_columns(a, (rows, maps), outputs(index).start, scale, lines);
                            }
                        }
                    } else {
                        let read = |channel: usize, value: usize| {
                            let tap = window.taps() - 1 - (run * taps_per_run + value / maps);
                            &weights[(tap * channels + channel) * maps..][value % maps..maps]
                        };
                        for (index, panel) in panels.chunks_mut(length).enumerate() {
                            let lines = &mut panel[lines.clone()];
                            pack_rows(a, (read, taps_per_run * maps), outputs(index), scale, lines);
                        }
                    }
                }
            })
        });
    }

    /// The rows that are computed together.
    pub fn group(&self) -> usize {
        self.winograd.map_or(1, |winograd| winograd.group)
    }

    /// Fills `target`. With a `shift`, that is added to each channel and ReLU follows.
    pub fn apply(
        &self,
        packed: &[Line],
        shift: Option<&[f32]>,
        source: &Maps<A::Cell>,
        target: &mut Maps<A::Cell>,
    ) {
        let size = (self.rows.spans.len(), self.columns.len() * self.target_channels);
        assert_eq!((target.extent.height, target.row_length()), size);
        target.for_each_group(self.group(), self.panel_length(), |mut rows| {
            self.fill(packed, shift, source, &mut rows)
        });
    }

    /// As [`Self::apply`], for the `rows` of one group.
    pub fn fill(
        &self,
        packed: &[Line],
        shift: Option<&[f32]>,
        source: &Maps<A::Cell>,
        rows: &mut Rows<A::Cell>,
    ) {
        assert_eq!(source.row_length() % self.source_channels, 0);
        if let Some(winograd) = &self.winograd {
            return self.fill_group(winograd, (packed, shift), source, rows);
        }
        let (y, row) = (rows.range.start, &mut rows.cells[..self.columns.len() * self.target_channels]);
        if self.rows.spans[y].count == 0 {
            return self.fill_without_taps(shift, row);
        }
        parallel::with_scratch(self.columns.len() * PANEL_WIDTH, |partial| {
            for tile in self.tiles(packed) {
                self.sweep(&self.whole_row(source, [rows.block, y], tile), partial, Some((row, shift)));
            }
        })
    }

    /// As [`Self::apply`] on one thread, for a target of one pixel. Each weight is fetched once for all blocks.
    pub fn apply_flat(
        &self,
        packed: &[Line],
        shift: Option<&[f32]>,
        source: &Maps<A::Cell>,
        target: &mut Maps<A::Cell>,
    ) {
        assert!(self.winograd.is_none() && self.columns.len() == 1 && target.extent.height == 1);
        let mut partial = [Wide::zeroed(); PANEL_WIDTH];
        for tile in self.tiles(packed) {
            for block in 0..target.blocks() {
                let sweep = self.whole_row(source, [block, 0], tile.clone());
                self.sweep(&sweep, &mut partial, Some((target.row_mut(block), shift)));
            }
        }
    }

    fn whole_row<'a>(
        &self,
        source: &'a Maps<A::Cell>,
        [block, y]: [usize; 2],
        (outputs, panel): Tile<'a>,
    ) -> Sweep<'a, A::Cell> {
        let span = self.rows.spans[y];
        Sweep {
            input: &source.cells()[source.row_start(block * source.extent.height + span.first_source) - 1..],
            pitch: self.rows.source_step * source.pitch(),
            first_tap: span.first_tap,
            tap_step: self.rows.tap_step,
            count: span.count,
            columns: 0..self.columns.len(),
            outputs,
            panel,
        }
    }

    fn tiles<'a>(&self, packed: &'a [Line]) -> impl Iterator<Item = Tile<'a>> {
        let panels = parts(0..self.target_channels, PANEL_WIDTH).zip(packed.chunks(self.panel_length()));
        panels.flat_map(|(outputs, panel)| {
            parts(outputs.clone(), tile::widest::<A>())
                .map(move |tile| (tile.clone(), (panel, tile.start - outputs.start)))
        })
    }

    /// Leaves the sums in `destination` if there is one, else in `partial` as `[column][output]`.
    fn sweep(
        &self,
        sweep: &Sweep<A::Cell>,
        partial: &mut [Wide],
        mut destination: Option<Destination<A::Cell>>,
    ) {
        for taps in parts(0..sweep.count, (CACHED_STEPS / self.steps_per_row()).max(1)) {
            let destination = destination.take_if(|_| taps.end == sweep.count);
            with_constant!(M = sweep.outputs.len(), at most tile::widest::<A>() => {
                self.strip::<M>(sweep, taps, partial, destination)
            });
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
    fn strip<const M: usize>(
        &self,
        sweep: &Sweep<A::Cell>,
        taps: Range<usize>,
        partial: &mut [Wide],
        mut destination: Option<Destination<A::Cell>>,
    ) {
        let (a, input) = (self.arithmetic, bytemuck::cast_slice(&sweep.input[taps.start * sweep.pitch..]));
        let panel_start = (sweep.first_tap + taps.start * sweep.tap_step) * self.steps_per_row();
        let rows = Repeat {
            count: taps.len(),
            input_stride: sweep.pitch * Self::CELL_LINES,
            panel_stride: sweep.tap_step * self.steps_per_row(),
        };
        vectorized!(a, {
            for (x, partial) in sweep.columns.clone().zip(partial.as_chunks_mut::<M>().0) {
                let reach =
                    Reach { panel_start: self.columns[x].panel_start + panel_start, rows, ..self.columns[x] };
                let earlier = if taps.start == 0 { None } else { Some(&partial[..]) };
                let sums = tile::sums::<A, M>(a, input, sweep.panel, reach, earlier);
                let Some((row, shift)) = &mut destination else {
                    *partial = sums;
                    continue;
                };
                let cells = &mut row[x * self.target_channels + sweep.outputs.start..][..M];
                if let Some(shift) = shift {
                    let shift = &shift[sweep.outputs.start..][..M];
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
