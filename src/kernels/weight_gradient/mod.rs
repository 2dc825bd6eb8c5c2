//! `gradient[tap][c][m] = sum over images and pixels of input[under the tap][c] * upstream[pixel][m]`.
//!
//! Here the images are summed over, so they cannot simply stay in the lanes. Two methods share the work:
//! [`by_image`] keeps them there and adds the lanes up at the end, which suits any shape with many pixels;
//! [`by_map`] transposes the maps into the lanes, which suits few pixels or a round number of maps.

mod by_image;
mod by_map;

use std::ops::Range;

use rayon::prelude::*;

use super::arithmetic::Arithmetic;
use super::maps::Maps;
use super::parallel::{self, Interleaved, part};
use super::window::Filter;

/// The most pixels of a band.
const BAND_PIXELS: usize = 64;
const MOST_SHARDS: usize = 16;
/// The most floats that the shards' separate sums may take.
const SHARD_FLOATS: usize = 1 << 18;

/// A rectangle of upstream pixels that stays in cache while every weight sums over it.
struct Band {
    /// Numbered through all blocks.
    rows: Range<usize>,
    columns: Range<usize>,
}

/// One band's contribution to some rows of the gradient, seen as a matrix of `[tap][channel]` x `[map]`.
struct Task<'a, A: Arithmetic> {
    a: A,
    filter: Filter,
    input: &'a Maps<A::Cell>,
    upstream: &'a Maps<A::Cell>,
    band: Band,
    weight_rows: Range<usize>,
    /// Whether the gradient holds nothing yet.
    is_first: bool,
}

/// A row of a band that a filter row meets: where its input row starts, and the number of its first pixel.
#[derive(Clone, Copy, Default)]
struct Meeting {
    input: usize,
    pixel: usize,
}

impl<A: Arithmetic> Task<'_, A> {
    fn pixels(&self) -> usize {
        self.band.rows.len() * self.band.columns.len()
    }

    /// The upstream pixels of the band, in order.
    #[inline(always)]
    fn upstream_pixels(&self) -> impl Iterator<Item = &[A::Cell]> {
        let (maps, columns) = (self.filter.maps, &self.band.columns);
        let rows = self.band.rows.clone();
        rows.flat_map(move |row| {
            self.upstream.row(row)[columns.start * maps..columns.end * maps].chunks_exact(maps)
        })
    }

    /// The rows of the band where filter row `tap` is not on padding.
    fn meetings<'m>(&self, tap: usize, room: &'m mut [Meeting; BAND_PIXELS]) -> &'m [Meeting] {
        let axis = self.filter.window.rows;
        let (mut block, mut y) = (self.band.rows.start / axis.output, self.band.rows.start % axis.output);
        let mut count = 0;
        for index in 0..self.band.rows.len() {
            if let Some(input_y) = axis.input_at(y, tap) {
                let input = self.input.row_start(block * axis.input + input_y);
                room[count] = Meeting { input, pixel: index * self.band.columns.len() };
                count += 1;
            }
            (block, y) = if y + 1 == axis.output { (block + 1, 0) } else { (block, y + 1) };
        }
        &room[..count]
    }

    /// The columns of the band where filter column `tap` is not on padding.
    #[inline(always)]
    fn columns_of(&self, tap: usize) -> Range<usize> {
        let valid = self.filter.window.columns.outputs_of(tap);
        valid.start.max(self.band.columns.start)..valid.end.min(self.band.columns.end)
    }

    /// Those of the task's weight rows that lie in `range`.
    #[inline(always)]
    fn own(&self, range: Range<usize>) -> Range<usize> {
        range.start.max(self.weight_rows.start)..range.end.min(self.weight_rows.end)
    }

    /// The filter rows that the task's weight rows belong to.
    fn filter_rows(&self) -> Range<usize> {
        let length = self.filter.window.columns.taps * self.filter.channels;
        self.weight_rows.start / length..self.weight_rows.end.div_ceil(length)
    }
}

/// The floats of `shards` that [`weight_gradient`] needs.
pub fn shard_floats(filter: &Filter) -> usize {
    (most_shards(filter) - 1) * filter.weights()
}

fn most_shards(filter: &Filter) -> usize {
    (SHARD_FLOATS / filter.weights()).clamp(1, MOST_SHARDS)
}

/// Overwrites `gradient`. The bands are dealt to a fixed number of shards, each with its own sum.
pub fn weight_gradient<A: Arithmetic>(
    a: A,
    filter: Filter,
    (input, upstream): (&Maps<A::Cell>, &Maps<A::Cell>),
    shards: &mut [f32],
    gradient: &mut [f32],
) {
    let (window, weights) = (filter.window, filter.weights());
    assert_eq!(gradient.len(), weights);
    assert_eq!(
        (input.extent.height, input.row_length()),
        (window.rows.input, window.columns.input * filter.channels)
    );
    assert_eq!(
        (upstream.extent.height, upstream.row_length()),
        (window.rows.output, window.columns.output * filter.maps)
    );
    let (rows, width) = (upstream.rows(), window.columns.output);
    let by_map = by_map::cost::<A>(&filter) < by_image::cost::<A>(&filter, rows * width);
    let band_pixels = if by_map { BAND_PIXELS } else { by_image::band_pixels::<A>() };
    let across = width.div_ceil(band_pixels);
    let down = rows.div_ceil((band_pixels / width).max(1));
    let shard_count = most_shards(&filter).min(across * down);

    // Splitting the weights as well changes no sum, so it may depend on the threads.
    let weight_rows = weights / filter.maps;
    let splits = (4 * (parallel::threads() - 1)).div_ceil(shard_count).min(weight_rows / 72).max(1);
    let shards = &mut shards[..(shard_count - 1) * weights];
    let (first_sum, other_sums) = (Interleaved::new(gradient), Interleaved::new(shards));
    let cycles = rows * width * weights / (A::PAIR * shard_count * splits);
    parallel::for_each((0..shard_count * splits).into_par_iter(), cycles, |index| {
        let (shard, dozens) = (index / splits, part(&(0..weight_rows.div_ceil(12)), splits, index % splits));
        let weight_rows = 12 * dozens.start..weight_rows.min(12 * dozens.end);
        let (start, length) = (weight_rows.start * filter.maps, weight_rows.len() * filter.maps);
        // SAFETY: no other task has this shard and these rows.
        let sum = unsafe {
            match shard {
                0 => first_sum.piece(start, length),
                _ => other_sums.piece((shard - 1) * weights + start, length),
            }
        };
        for (order, band) in part(&(0..across * down), shard_count, shard).enumerate() {
            let band = Band {
                rows: part(&(0..rows), down, band / across),
                columns: part(&(0..width), across, band % across),
            };
            let task = Task {
                a,
                filter,
                input,
                upstream,
                band,
                weight_rows: weight_rows.clone(),
                is_first: order == 0,
            };
            if by_map { by_map::accumulate(&task, sum) } else { by_image::accumulate(&task, sum) }
        }
    });
    add_shards(a, shards, gradient);
}

/// Adds each of `shards`, in order, to `total`.
fn add_shards<A: Arithmetic>(a: A, shards: &[f32], total: &mut [f32]) {
    super::arithmetic::vectorized!(a, {
        for shard in shards.chunks_exact(total.len()) {
            for (sum, addend) in total.iter_mut().zip(shard) {
                *sum += addend;
            }
        }
    })
}
