//! Max and average pooling, without padding.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::Lanes;
use super::maps::{Maps, Rows};
use super::parallel;
use super::window::{Axis, Window};

/// The cells under one row of windows.
#[derive(Clone, Copy)]
struct Windows<'a, Cell> {
    cells: &'a [Cell],
    pitch: usize,
    channels: usize,
    stride: usize,
}

impl<'a, Cell: bytemuck::Pod + Send + Sync> Windows<'a, Cell> {
    #[inline(always)]
    fn new(window: Window, source: &'a Maps<Cell>, target_row: usize) -> Self {
        let Axis { input, output, stride, .. } = window.rows;
        let start = source.row_start(target_row / output * input + target_row % output * stride);
        let channels = source.extent.channels;
        Self {
            cells: &source.cells()[start..],
            pitch: source.pitch(),
            channels,
            stride: window.columns.stride,
        }
    }

    #[inline(always)]
    fn at(&self, x: usize, [dy, dx]: [usize; 2], channel: usize) -> &'a Cell {
        &self.cells[dy * self.pitch + (x * self.stride + dx) * self.channels + channel]
    }

    /// The largest value of a window, or its sum.
    #[inline(always)]
    fn reduce<A: Arithmetic<Cell = Cell>, const MAX: bool>(
        &self,
        a: A,
        x: usize,
        [height, width]: [usize; 2],
        channel: usize,
    ) -> Lanes<A::Simd> {
        let mut result = Lanes::splat(a.simd(), if MAX { f32::NEG_INFINITY } else { 0.0 });
        for dy in 0..height {
            for dx in 0..width {
                let value = a.load(self.at(x, [dy, dx], channel));
                result = if MAX { result.max(value) } else { result + value };
            }
        }
        result
    }
}

/// Evaluates `$body` with the window's size, as constants for the usual 2 x 2 so that its loops unroll.
macro_rules! with_size {
    ($window:expr, $size:pat => $body:expr) => {
        match [$window.rows.taps, $window.columns.taps] {
            [2, 2] => {
                let $size = [2, 2];
                $body
            }
            $size => $body,
        }
    };
}
pub(super) use with_size;

/// Keeps the largest value of each window, for scoring.
pub fn maximum<A: Arithmetic>(a: A, window: Window, source: &Maps<A::Cell>, target: &mut Maps<A::Cell>) {
    reduce::<A, true>(a, window, source, target);
}

pub fn average<A: Arithmetic>(a: A, window: Window, source: &Maps<A::Cell>, target: &mut Maps<A::Cell>) {
    reduce::<A, false>(a, window, source, target);
}

fn reduce<A: Arithmetic, const MAX: bool>(
    a: A,
    window: Window,
    source: &Maps<A::Cell>,
    target: &mut Maps<A::Cell>,
) {
    target.for_each_row(2 * window.taps(), |number, row| {
        let windows = Windows::new(window, source, number);
        vectorized!(
            a,
            with_size!(window, [height, width] => {
                for (x, pixel) in row.chunks_exact_mut(windows.channels).enumerate() {
                    for (channel, cell) in pixel.iter_mut().enumerate() {
                        let result = windows.reduce::<A, MAX>(a, x, [height, width], channel);
                        *cell = a.store(if MAX { result } else { result * (1.0 / (height * width) as f32) });
                    }
                }
            })
        )
    });
}

/// Takes `rows` of the input, which come in order, into `target`. `window` tiles its input.
pub fn absorb<A: Arithmetic, const MAX: bool>(
    a: A,
    window: Window,
    rows: &Rows<A::Cell>,
    target: &mut Maps<A::Cell>,
) {
    let (channels, Window { rows: down, columns }) = (target.extent.channels, window);
    let (mut y, share) = (rows.range.start, 1.0 / window.taps() as f32);
    while y < rows.range.end {
        let end = rows.range.end.min((y + 1).next_multiple_of(down.taps));
        let cells = &rows.cells[(y - rows.range.start) * rows.pitch..];
        let windows = Windows { cells, pitch: rows.pitch, channels, stride: columns.stride };
        let (row, is_first) = (target.row_mut(rows.block * down.output + y / down.taps), y % down.taps == 0);
        vectorized!(a, {
            for (x, pixel) in row.chunks_exact_mut(channels).enumerate() {
                for (channel, cell) in pixel.iter_mut().enumerate() {
                    let mut result = windows.reduce::<A, MAX>(a, x, [end - y, columns.taps], channel);
                    result = if MAX { result } else { result * share };
                    if !is_first {
                        result = if MAX { result.max(a.load(cell)) } else { result + a.load(cell) };
                    }
                    *cell = a.store(result);
                }
            }
        });
        y = end;
    }
}

/// Keeps the largest value of each window, and in `winners` the first tap that has it.
pub fn choose<A: Arithmetic>(
    a: A,
    window: Window,
    source: &Maps<A::Cell>,
    [target, winners]: [&mut Maps<A::Cell>; 2],
) {
    let cycles = 3 * window.taps() * target.row_length();
    parallel::for_each(
        target.par_rows_mut().zip(winners.par_rows_mut()),
        cycles,
        |((number, row), (_, winners))| {
            vectorized!(a, choose_row(a, window, (source, number), None, [row, winners]))
        },
    );
}

/// One row of [`choose`]. A channel whose entry in `signs` is negative keeps its smallest value instead.
#[inline(always)]
pub fn choose_row<A: Arithmetic>(
    a: A,
    window: Window,
    (source, number): (&Maps<A::Cell>, usize),
    signs: Option<&[f32]>,
    [row, winners]: [&mut [A::Cell]; 2],
) {
    assert!(window.taps() <= 256, "bf16 holds whole numbers up to 256");
    let windows = Windows::new(window, source, number);
    let pixels = row.chunks_exact_mut(windows.channels).zip(winners.chunks_exact_mut(windows.channels));
    with_size!(window, [height, width] => {
        for (x, (pixel, winners)) in pixels.enumerate() {
            for (channel, (cell, winner_cell)) in pixel.iter_mut().zip(winners).enumerate() {
                let sign = signs.map_or(1.0, |signs| 1.0_f32.copysign(signs[channel]));
                let mut best = a.load(windows.at(x, [0, 0], channel)) * sign;
                let mut winner = Lanes::splat(a.simd(), 0.0);
                let mut tap = winner;
                for dy in 0..height {
                    for dx in usize::from(dy == 0)..width {
                        let value = a.load(windows.at(x, [dy, dx], channel)) * sign;
                        tap = tap + 1.0;
                        winner = value.if_greater(best, tap, winner);
                        best = best.max(value);
                    }
                }
                (*cell, *winner_cell) = (a.store(best * sign), a.store(winner));
            }
        }
    })
}

/// The outputs whose windows cover `input`.
#[inline(always)]
fn covering(axis: Axis, input: usize) -> std::ops::Range<usize> {
    (input + 1).saturating_sub(axis.taps).div_ceil(axis.stride)..(input / axis.stride + 1).min(axis.output)
}

/// Overwrites `target` with the gradient of a pooling's input: of max pooling if there are `winners`.
pub fn input_gradient<A: Arithmetic>(
    a: A,
    window: Window,
    (upstream, winners): (&Maps<A::Cell>, Option<&Maps<A::Cell>>),
    target: &mut Maps<A::Cell>,
) {
    let (Window { rows, columns }, channels) = (window, target.extent.channels);
    let share = 1.0 / window.taps() as f32;
    target.for_each_row(4, |number, row| {
        let (block, y) = (number / rows.input, number % rows.input);
        vectorized!(a, {
            for (x, pixel) in row.chunks_exact_mut(channels).enumerate() {
                let mut is_first = true;
                for output_y in covering(rows, y) {
                    for output_x in covering(columns, x) {
                        let at = upstream.row_start(block * rows.output + output_y) + output_x * channels;
                        let gradients = &upstream.cells()[at..][..channels];
                        let winners = winners.map(|winners| &winners.cells()[at..][..channels]);
                        let tap = (y - output_y * rows.stride) * columns.taps + x - output_x * columns.stride;
                        for channel in 0..channels {
                            let gradient = a.load(&gradients[channel]);
                            let gradient = match winners {
                                Some(winners) => gradient.where_equal(a.load(&winners[channel]), tap as f32),
                                None => gradient * share,
                            };
                            pixel[channel] =
                                a.store(if is_first { gradient } else { gradient + a.load(&pixel[channel]) });
                        }
                        is_first = false;
                    }
                }
                if is_first {
                    pixel.fill(Zeroable::zeroed());
                }
            }
        })
    });
}
