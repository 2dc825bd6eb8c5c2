//! `gradient[tap][c][m] = sum over images and pixels of input[under the tap][c] * upstream[pixel][m]`.
//!
//! Here the images are summed over, so they cannot simply stay in the lanes. Two methods share the work:
//! [`by_image`] keeps them there and adds the lanes up at the end, which suits any shape with many pixels;
//! [`by_map`] transposes the maps into the lanes, which suits few pixels or a round number of maps.

mod bands;
mod by_image;
mod by_map;
mod groups;

use std::ops::Range;

use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::WORDS;
use super::maps::Maps;
use super::parallel::{self, Interleaved, part};
use super::window::{Direction, Filter};
use super::winograd::Winograd;
use bands::{Bands, View};

const MOST_SHARDS: usize = 16;
/// The most floats that the shards' separate sums may take.
const SHARD_FLOATS: usize = 1 << 18;
/// About the floats of a gradient that stay in the second-level cache until they are used.
const PIECE_FLOATS: usize = 1 << 16;

/// The pixels are dealt to a fixed number of *shards*, each with its own sum.
pub struct WeightGradient<A> {
    arithmetic: A,
    filter: Filter,
    winograd: Option<Winograd>,
}

impl<A: Arithmetic> WeightGradient<A> {
    pub fn new(arithmetic: A, filter: Filter) -> Self {
        Self { arithmetic, filter, winograd: Winograd::fastest(filter, Direction::Direct, A::PAIR, false) }
    }

    /// The floats of one shard's sum.
    fn sum_length(&self) -> usize {
        self.winograd.map_or(self.filter, |winograd| winograd.transformed(self.filter)).weights()
    }

    fn most_shards(&self) -> usize {
        (SHARD_FLOATS / self.filter.weights()).clamp(1, MOST_SHARDS)
    }

    /// The floats of `shards` that [`Self::compute`] needs. Without a transform, the first sum is the gradient.
    pub fn shard_floats(&self) -> usize {
        (self.most_shards() - usize::from(self.winograd.is_none())) * self.sum_length()
    }

    /// Overwrites `gradient`.
    pub fn compute(&self, [input, upstream]: [&Maps<A::Cell>; 2], shards: &mut [f32], gradient: &mut [f32]) {
        let Filter { window, channels, maps } = self.filter;
        assert_eq!(gradient.len(), self.filter.weights());
        assert_eq!(
            [input.extent.height, input.row_length()],
            [window.rows.input, window.columns.input * channels]
        );
        assert_eq!(
            [upstream.extent.height, upstream.row_length()],
            [window.rows.output, window.columns.output * maps]
        );
        if let Some(winograd) = &self.winograd {
            return self.compute_by_groups(winograd, [input, upstream], shards, gradient);
        }
        let bands =
            Bands::new(self.arithmetic, self.filter, [input, upstream].map(View::of), upstream.rows());
        let (count, weight_rows) = (self.most_shards().min(bands.count()), gradient.len() / maps);
        let splits = (4 * (parallel::threads() - 1)).div_ceil(count).min(weight_rows / 72).max(1);
        let split = Split { count: splits, unit: 12 * maps, cycles: self.cycles(upstream) };
        self.sum_shards(
            gradient,
            &mut shards[..(count - 1) * self.sum_length()],
            split,
            |shard, floats, sum| {
                bands.accumulate(
                    part(&(0..bands.count()), count, shard),
                    floats.start / maps..floats.end / maps,
                    true,
                    sum,
                )
            },
        );
    }

    /// The floats of each piece for [`Self::in_pieces`], if the gradient is too large for a cache.
    pub fn piece_length(&self) -> Option<usize> {
        let rows = (PIECE_FLOATS / self.filter.maps).max(48).next_multiple_of(12);
        (self.winograd.is_none() && self.filter.weights() > 2 * SHARD_FLOATS)
            .then_some(rows * self.filter.maps)
    }

    /// The sums of [`Self::compute`], never all stored: `consume` gets each piece with its item of `pieces`.
    pub fn in_pieces<I: IndexedParallelIterator>(
        &self,
        [input, upstream]: [&Maps<A::Cell>; 2],
        pieces: I,
        consume: impl Fn(I::Item, &[f32]) + Send + Sync,
    ) {
        let (length, maps) = (self.piece_length().expect("a large gradient"), self.filter.maps);
        let bands =
            Bands::new(self.arithmetic, self.filter, [input, upstream].map(View::of), upstream.rows());
        assert_eq!(pieces.len(), self.filter.weights().div_ceil(length));
        parallel::for_each(pieces.enumerate(), length, |(index, item)| {
            let floats = index * length..self.filter.weights().min((index + 1) * length);
            parallel::with_scratch(floats.len().next_multiple_of(WORDS), |sum: &mut [f32]| {
                let sum = &mut sum[..floats.len()];
                bands.accumulate(0..bands.count(), floats.start / maps..floats.end / maps, true, sum);
                consume(item, sum);
            })
        });
    }

    fn cycles(&self, upstream: &Maps<A::Cell>) -> usize {
        upstream.rows() * self.filter.window.columns.output * self.filter.weights() / A::PAIR
    }

    /// Lets `fill(shard, floats, sum)` write each part of `first` and of the `others`, then adds them into `first`.
    fn sum_shards(
        &self,
        first: &mut [f32],
        others: &mut [f32],
        split: Split,
        fill: impl Fn(usize, Range<usize>, &mut [f32]) + Send + Sync,
    ) {
        let (length, tasks) = (first.len(), (1 + others.len() / first.len()) * split.count);
        let (first_sum, other_sums) = (Interleaved::new(first), Interleaved::new(others));
        parallel::for_each((0..tasks).into_par_iter(), split.cycles / tasks, |task| {
            let units = part(&(0..length.div_ceil(split.unit)), split.count, task % split.count);
            let (shard, floats) =
                (task / split.count, split.unit * units.start..length.min(split.unit * units.end));
            // SAFETY: no other task has this shard and these floats.
            let sum = unsafe {
                match shard {
                    0 => first_sum.piece(floats.start, floats.len()),
                    _ => other_sums.piece((shard - 1) * length + floats.start, floats.len()),
                }
            };
            fill(shard, floats, sum);
        });
        vectorized!(self.arithmetic, {
            for shard in others.chunks_exact(length) {
                for (sum, addend) in first.iter_mut().zip(shard) {
                    *sum += addend;
                }
            }
        })
    }
}

/// How each shard's sum is cut into tasks. That changes no sum, so it may depend on the threads.
struct Split {
    count: usize,
    /// The floats that stay together.
    unit: usize,
    /// Of all tasks.
    cycles: usize,
}
