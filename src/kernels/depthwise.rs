//! A convolution that gives each channel its own filter. Weights are `[row][column][channel]`.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::{Lanes, Line, words};
use super::maps::Maps;
use super::parallel::{self, part};
use super::window::{Direction, Filter, Span, Spans};

/// The separate sums of a weight gradient.
const SHARDS: usize = 8;

/// Calls `$method::<N>(first, ...)` on all `$channels`, `$wide` at a time where it can, to keep sums in flight.
macro_rules! by_channels {
    ($channels:expr, $wide:literal, $owner:ident.$method:ident($($argument:expr),*)) => {{
        let mut first = 0;
        while first + $wide <= $channels {
            $owner.$method::<$wide>(first, $($argument),*);
            first += $wide;
        }
        for first in first..$channels {
            $owner.$method::<1>(first, $($argument),*);
        }
    }};
}

pub struct Depthwise<A> {
    arithmetic: A,
    filter: Filter,
    direction: Direction,
    rows: Spans,
    columns: Spans,
}

impl<A: Arithmetic> Depthwise<A> {
    pub fn new(arithmetic: A, filter: Filter, direction: Direction) -> Self {
        let (rows, columns) = (filter.window.rows.spans(direction), filter.window.columns.spans(direction));
        Self { arithmetic, filter, direction, rows, columns }
    }

    pub fn apply(&self, weights: &[f32], source: &Maps<A::Cell>, target: &mut Maps<A::Cell>) {
        let (channels, taps, height) =
            (self.filter.channels, self.filter.window.taps(), self.rows.spans.len());
        assert_eq!(weights.len(), taps * channels);
        assert_eq!(
            (target.extent.height, target.row_length()),
            (height, self.columns.spans.len() * channels)
        );
        target.for_each_row(taps, |number, row| {
            let mut down = self.rows.spans[number % height];
            down.first_source += number / height * source.extent.height;
            vectorized!(self.arithmetic, {
                for (pixel, &across) in row.chunks_exact_mut(channels).zip(&self.columns.spans) {
                    if A::REGISTER_WORDS == 16 {
                        by_channels!(channels, 4, self.pixel(weights, source, [down, across], pixel));
                    } else {
                        by_channels!(channels, 2, self.pixel(weights, source, [down, across], pixel));
                    }
                }
            })
        });
    }

    #[inline(always)]
    fn pixel<const N: usize>(
        &self,
        first: usize,
        weights: &[f32],
        source: &Maps<A::Cell>,
        [down, across]: [Span; 2],
        pixel: &mut [A::Cell],
    ) {
        let (a, Filter { window, channels, .. }) = (self.arithmetic, self.filter);
        let cells = source.cells();
        let mut sums = [Lanes::splat(a.simd(), 0.0); N];
        for i in 0..down.count {
            let row = source.row_start(down.first_source + i * self.rows.source_step) + first;
            let row_tap = (down.first_tap + i * self.rows.tap_step) * window.columns.taps + across.first_tap;
            for j in 0..across.count {
                let tap = row_tap + j * self.columns.tap_step;
                let tap = if self.direction == Direction::Direct { tap } else { window.taps() - 1 - tap };
                let at = row + (across.first_source + j * self.columns.source_step) * channels;
                let (inputs, weights) = (&cells[at..at + N], &weights[tap * channels + first..][..N]);
                for n in 0..N {
                    sums[n] = a.load(&inputs[n]).mul_add(weights[n], sums[n]);
                }
            }
        }
        for n in 0..N {
            pixel[first + n] = a.store(sums[n]);
        }
    }

    /// The floats of `shards` that [`Self::weight_gradient`] needs.
    pub fn shard_floats(&self) -> usize {
        SHARDS * self.filter.window.taps() * self.filter.channels
    }

    /// Overwrites `gradient`.
    pub fn weight_gradient(
        &self,
        (input, upstream): (&Maps<A::Cell>, &Maps<A::Cell>),
        shards: &mut [f32],
        gradient: &mut [f32],
    ) {
        let (a, Filter { window, channels, .. }) = (self.arithmetic, self.filter);
        let (weights, height) = (window.taps() * channels, window.rows.output);
        assert_eq!(gradient.len(), weights);
        let shards = &mut shards[..SHARDS * weights];
        let cycles = upstream.rows() * window.columns.output * weights / SHARDS;
        parallel::for_each(shards.par_chunks_mut(weights).enumerate(), cycles, |(shard, totals)| {
            parallel::with_scratch(weights, |sums: &mut [Line]| {
                sums.fill(Line::zeroed());
                vectorized!(a, {
                    for number in part(&(0..upstream.rows()), SHARDS, shard) {
                        for (tap, sums) in sums.chunks_mut(channels).enumerate() {
                            let Some(y) = window.rows.input_at(number % height, tap / window.columns.taps)
                            else {
                                continue;
                            };
                            let rows =
                                [input.row(number / height * window.rows.input + y), upstream.row(number)];
                            by_channels!(channels, 8, self.correlate(tap % window.columns.taps, rows, sums));
                        }
                    }
                    for (total, sum) in totals.iter_mut().zip(sums.iter()) {
                        *total = a.register(&sum.0, 0).reduce_sum();
                    }
                })
            })
        });
        for (index, total) in gradient.iter_mut().enumerate() {
            *total = shards[index..].iter().step_by(weights).sum();
        }
    }

    /// Adds a row's products under one filter column to the first register of each of `totals`.
    #[inline(always)]
    fn correlate<const N: usize>(
        &self,
        first: usize,
        tap: usize,
        rows: [&[A::Cell]; 2],
        totals: &mut [Line],
    ) {
        let (a, axis, channels) = (self.arithmetic, self.filter.window.columns, self.filter.channels);
        let totals = &mut totals[first..][..N];
        let mut sums = [a.splat(0.0); N];
        for x in axis.outputs_of(tap) {
            let input_x = x * axis.stride + tap * axis.dilation - axis.padding;
            let (inputs, factors) =
                (&rows[0][input_x * channels + first..][..N], &rows[1][x * channels + first..][..N]);
            for turn in 0..A::CELL_WORDS / A::REGISTER_WORDS {
                for n in 0..N {
                    let (input, factor) = (words(&inputs[n]), words(&factors[n]));
                    sums[n] = a.multiply_add(a.register(input, turn), a.register(factor, turn), sums[n]);
                }
            }
        }
        for n in 0..N {
            (sums[n] + a.register(&totals[n].0, 0)).store_slice(&mut totals[n].0[..A::REGISTER_WORDS]);
        }
    }
}
