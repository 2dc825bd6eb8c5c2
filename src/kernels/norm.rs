//! BatchNorm and ReLU in training, with the max pooling that may follow them.
//!
//! `y = relu(scale * z + shift)`, where `scale = gamma / sqrt(variance + epsilon)` and
//! `shift = beta - scale * mean`. That never falls as `z` rises (or never rises, for a negative gamma),
//! so max pooling can choose among the `z`, and all but two passes see only the pooled maps.

use bytemuck::Zeroable;
use fearless_simd::{f32x16, prelude::*};
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::{Lanes, Wide};
use super::maps::Maps;
use super::parallel;
use super::plan::Extent;
use super::pool::{self, with_size};
use super::window::Window;

/// Added to each variance.
pub const NORM_EPSILON: f32 = 1e-5;
/// A channel with one value in the batch has no variance. It is normalised by the running statistics,
/// which then move by this share.
pub const SINGLE_VALUE_MOMENTUM: f32 = 0.01;

/// What the passes need to know of one channel.
#[derive(Clone, Copy, Default)]
struct Channel {
    mean: f32,
    inverse_deviation: f32,
    scale: f32,
    shift: f32,
    /// The gradient that reaches `z` through the statistics is `slope * z + offset`.
    slope: f32,
    offset: f32,
}

struct Pooled<Cell> {
    window: Window,
    chosen: Maps<Cell>,
    winners: Maps<Cell>,
}

pub struct Norm<A: Arithmetic> {
    arithmetic: A,
    /// The `z`; after the backward pass, their gradient.
    pub sums: Maps<A::Cell>,
    pooled: Option<Pooled<A::Cell>>,
    channels: Vec<Channel>,
    /// Two sums for each row and channel.
    row_totals: Vec<[f32; 2]>,
}

/// The scale and shift of each channel under the running `statistics`.
pub fn folded(gamma: &[f32], beta: &[f32], statistics: &[f32]) -> (Vec<f32>, Vec<f32>) {
    let (means, variances) = statistics.split_at(gamma.len());
    (0..gamma.len())
        .map(|index| Channel::new([gamma[index], beta[index]], means[index], variances[index]))
        .map(|channel| (channel.scale, channel.shift))
        .unzip()
}

impl Channel {
    fn new([gamma, beta]: [f32; 2], mean: f32, variance: f32) -> Self {
        let inverse_deviation = 1.0 / (variance + NORM_EPSILON).sqrt();
        let scale = gamma * inverse_deviation;
        Self { mean, inverse_deviation, scale, shift: beta - scale * mean, slope: 0.0, offset: 0.0 }
    }

    /// The gradient before the ReLU.
    #[inline(always)]
    fn through_relu<S: Simd>(&self, z: Lanes<S>, upstream: Lanes<S>) -> Lanes<S> {
        let zero = Lanes::splat(z.0.simd, 0.0);
        z.affine(self.scale, self.shift).if_greater(zero, upstream, zero)
    }
}

impl<A: Arithmetic> Norm<A> {
    /// `pooling` must tile its input.
    pub fn new(arithmetic: A, extent: Extent, pooling: Option<Window>, images: usize) -> Self {
        let sums = Maps::new(extent, images);
        let pooled = pooling.map(|window| {
            assert!(window.tiles());
            let extent = Extent { height: window.rows.output, width: window.columns.output, ..extent };
            Pooled { window, chosen: Maps::new(extent, images), winners: Maps::new(extent, images) }
        });
        let row_totals = vec![[0.0; 2]; sums.rows() * extent.channels];
        Self { arithmetic, sums, pooled, channels: vec![Channel::default(); extent.channels], row_totals }
    }

    pub fn set_images(&mut self, images: usize) {
        self.sums.images = images;
        if let Some(pooled) = &mut self.pooled {
            (pooled.chosen.images, pooled.winners.images) = (images, images);
        }
    }

    /// The values of a channel in the batch.
    fn count(&self) -> f64 {
        (self.sums.images * self.sums.extent.height * self.sums.extent.width) as f64
    }

    /// Fills `target`, and moves the running `statistics` toward those of the batch by `momentum`.
    pub fn forward(
        &mut self,
        [gamma, beta]: [&[f32]; 2],
        (statistics, momentum): (&mut [f32], f32),
        target: &mut Maps<A::Cell>,
    ) {
        let rows = self.sum_moments(gamma);
        let (a, count) = (self.arithmetic, self.count());
        let (means, variances) = statistics.split_at_mut(gamma.len());
        for index in 0..self.channels.len() {
            let [sum, squares] = self.total(rows, index);
            let (mean, variance) = (&mut means[index], &mut variances[index]);
            let parameters = [gamma[index], beta[index]];
            if count == 1.0 {
                self.channels[index] = Channel::new(parameters, *mean, *variance);
                let deviation = sum as f32 - *mean;
                *mean += SINGLE_VALUE_MOMENTUM * deviation;
                *variance += SINGLE_VALUE_MOMENTUM * (deviation * deviation - *variance);
            } else {
                let batch_mean = sum / count;
                let batch_variance = (squares / count - batch_mean * batch_mean).clamp(0.0, f64::INFINITY);
                self.channels[index] = Channel::new(parameters, batch_mean as f32, batch_variance as f32);
                *mean += momentum * (batch_mean as f32 - *mean);
                *variance += momentum * ((batch_variance * count / (count - 1.0)) as f32 - *variance);
            }
        }
        let (source, channels) = (self.activated(), &self.channels);
        assert_eq!(source.extent, target.extent);
        target.for_each_row(3, |number, row| {
            vectorized!(a, {
                let used = Lanes::used(a.simd(), number / source.extent.height, source.images);
                let pixels = source.row(number).chunks_exact(channels.len());
                for (pixel, sums) in row.chunks_exact_mut(channels.len()).zip(pixels) {
                    for ((cell, z), channel) in pixel.iter_mut().zip(sums).zip(channels) {
                        *cell = a.store(a.load(z).affine(channel.scale, channel.shift).relu() * used);
                    }
                }
            })
        });
    }

    /// The `z` that reach the output.
    fn activated(&self) -> &Maps<A::Cell> {
        self.pooled.as_ref().map_or(&self.sums, |pooled| &pooled.chosen)
    }

    /// Sums `z` and its square, pooling on the way while the rows are in cache. Returns the rows of totals.
    fn sum_moments(&mut self, gamma: &[f32]) -> usize {
        let (a, sums, channels) = (self.arithmetic, &self.sums, self.channels.len());
        let totals = self.row_totals.par_chunks_mut(channels);
        let Some(Pooled { window, chosen, winners }) = &mut self.pooled else {
            parallel::for_each(
                totals.take(sums.rows()).enumerate(),
                3 * sums.row_length(),
                |(number, totals)| sum_rows::<A, false>(a, number..number + 1, [sums, sums], &[], totals),
            );
            return sums.rows();
        };
        let (window, rows) = (*window, chosen.rows());
        let tasks = chosen.par_rows_mut().zip(winners.par_rows_mut()).zip(totals);
        parallel::for_each(tasks, 12 * sums.row_length(), |(((number, chosen), (_, winners)), totals)| {
            let (block, y) = (number / window.rows.output, number % window.rows.output);
            // The last row of windows also sums the rows that pooling drops.
            let end =
                if y + 1 == window.rows.output { window.rows.input } else { (y + 1) * window.rows.taps };
            let start = block * window.rows.input;
            sum_rows::<A, false>(a, start + y * window.rows.taps..start + end, [sums, sums], &[], totals);
            vectorized!(a, pool::choose_row(a, window, (sums, number), Some(gamma), [chosen, winners]))
        });
        rows
    }

    fn total(&self, rows: usize, channel: usize) -> [f64; 2] {
        let totals = self.row_totals[channel..].iter().step_by(self.channels.len()).take(rows);
        totals.fold([0.0; 2], |sum, row| [sum[0] + f64::from(row[0]), sum[1] + f64::from(row[1])])
    }

    /// Overwrites [`Self::sums`] with their gradient, and the gradients of gamma and beta.
    pub fn backward(&mut self, upstream: &Maps<A::Cell>, [gamma_gradient, beta_gradient]: [&mut [f32]; 2]) {
        let (a, count) = (self.arithmetic, self.count());
        let activated = self.pooled.as_ref().map_or(&self.sums, |pooled| &pooled.chosen);
        let totals = self.row_totals.par_chunks_mut(self.channels.len()).take(upstream.rows());
        parallel::for_each(totals.enumerate(), 5 * upstream.row_length(), |(number, totals)| {
            sum_rows::<A, true>(a, number..number + 1, [activated, upstream], &self.channels, totals)
        });
        for index in 0..self.channels.len() {
            let [sum, product] = self.total(upstream.rows(), index);
            let channel = &mut self.channels[index];
            beta_gradient[index] = sum as f32;
            gamma_gradient[index] = product as f32 * channel.inverse_deviation;
            if count > 1.0 {
                let factor = -channel.scale / count as f32;
                channel.slope = factor * gamma_gradient[index] * channel.inverse_deviation;
                channel.offset = factor * beta_gradient[index] - channel.slope * channel.mean;
            }
        }
        let (channels, height, images) = (&self.channels[..], self.sums.extent.height, self.sums.images);
        self.sums.for_each_row(5, |number, row| {
            vectorized!(a, {
                let used = Lanes::used(a.simd(), number / height, images);
                match &self.pooled {
                    None => propagate(a, channels, used, upstream.row(number), row),
                    Some(pooled) => pooled.propagate(a, channels, used, (upstream, number), row),
                }
            })
        });
    }
}

/// For each channel, the sums of `z` and `z * z`; or with `GRADIENT`, of the gradient before the ReLU, and of
/// that times `z - mean`.
fn sum_rows<A: Arithmetic, const GRADIENT: bool>(
    a: A,
    rows: std::ops::Range<usize>,
    [sums, upstream]: [&Maps<A::Cell>; 2],
    channels: &[Channel],
    totals: &mut [[f32; 2]],
) {
    parallel::with_scratch(totals.len(), |running: &mut [Wide]| {
        vectorized!(a, {
            running.fill(Wide::zeroed());
            for number in rows {
                let pixels = sums.row(number).chunks_exact(totals.len());
                for (pixel, gradients) in pixels.zip(upstream.row(number).chunks_exact(totals.len())) {
                    for (index, ((running, z), gradient)) in
                        running.iter_mut().zip(pixel).zip(gradients).enumerate()
                    {
                        let z = a.load(z);
                        let (value, factor) = match GRADIENT {
                            true => {
                                (channels[index].through_relu(z, a.load(gradient)), z - channels[index].mean)
                            }
                            false => (z, z),
                        };
                        let Lanes(sum, products) = Lanes::load(a.simd(), running);
                        let products = value.1.mul_add(factor.1, value.0.mul_add(factor.0, products));
                        *running = Lanes(sum + (value.0 + value.1), products).to_wide();
                    }
                }
            }
            for (total, [sum, products]) in totals.iter_mut().zip(running.iter()) {
                total[0] = f32x16::load_array_ref(a.simd(), &sum.0).reduce_sum();
                total[1] = f32x16::load_array_ref(a.simd(), &products.0).reduce_sum();
            }
        })
    })
}

/// Turns a row of `z` into its gradient.
#[inline(always)]
fn propagate<A: Arithmetic>(
    a: A,
    channels: &[Channel],
    used: Lanes<A::Simd>,
    upstream: &[A::Cell],
    row: &mut [A::Cell],
) {
    for (pixel, gradients) in row.chunks_exact_mut(channels.len()).zip(upstream.chunks_exact(channels.len()))
    {
        for ((cell, gradient), channel) in pixel.iter_mut().zip(gradients).zip(channels) {
            let z = a.load(cell);
            let direct = channel.through_relu(z, a.load(gradient));
            *cell = a.store(direct.mul_add(channel.scale, z.affine(channel.slope, channel.offset)) * used);
        }
    }
}

impl<Cell: bytemuck::Pod + Send + Sync> Pooled<Cell> {
    /// Turns row `number` of `z` into its gradient.
    #[inline(always)]
    fn propagate<A: Arithmetic<Cell = Cell>>(
        &self,
        a: A,
        channels: &[Channel],
        used: Lanes<A::Simd>,
        (upstream, number): (&Maps<Cell>, usize),
        row: &mut [Cell],
    ) {
        let (Window { rows, columns }, count) = (self.window, channels.len());
        let (block, y) = (number / rows.input, number % rows.input);
        let covered = if y / rows.taps < rows.output { columns.output * columns.taps } else { 0 };
        let (under_windows, dropped) = row.split_at_mut(covered * count);
        if covered > 0 {
            let pooled_row = block * rows.output + y / rows.taps;
            let first_tap = y % rows.taps * columns.taps;
            with_size!(self.window, [_, width] => {
                for (x, cells) in under_windows.chunks_exact_mut(width * count).enumerate() {
                    let chosen = &self.chosen.row(pooled_row)[x * count..][..count];
                    let winners = &self.winners.row(pooled_row)[x * count..][..count];
                    let gradients = &upstream.row(pooled_row)[x * count..][..count];
                    for (index, channel) in channels.iter().enumerate() {
                        let direct = channel.through_relu(a.load(&chosen[index]), a.load(&gradients[index]));
                        let winner = a.load(&winners[index]) - first_tap as f32;
                        for dx in 0..width {
                            let cell = &mut cells[dx * count + index];
                            let indirect = a.load(cell).affine(channel.slope, channel.offset) * used;
                            *cell = a.store(direct.where_equal(winner, dx as f32).mul_add(channel.scale, indirect));
                        }
                    }
                }
            })
        }
        for pixel in dropped.chunks_exact_mut(count) {
            for (cell, channel) in pixel.iter_mut().zip(channels) {
                *cell = a.store(a.load(cell).affine(channel.slope, channel.offset) * used);
            }
        }
    }
}
