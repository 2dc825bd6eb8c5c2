//! Cuts the upstream pixels into bands, and says what each band meets of the input.

use std::ops::Range;

use super::{by_image, by_map};
use crate::kernels::arithmetic::Arithmetic;
use crate::kernels::maps::{GAP, Maps};
use crate::kernels::parallel::part;
use crate::kernels::window::Filter;

/// The most pixels of a band.
pub const BAND_PIXELS: usize = 64;

/// Rows of cells, laid out as in [`Maps`].
#[derive(Clone, Copy)]
pub struct View<'a, Cell> {
    pub cells: &'a [Cell],
    pub pitch: usize,
}

impl<'a, Cell: bytemuck::Pod + Send + Sync> View<'a, Cell> {
    pub fn of(maps: &'a Maps<Cell>) -> Self {
        Self { cells: maps.cells(), pitch: maps.pitch() }
    }

    #[inline(always)]
    fn row_start(&self, row: usize) -> usize {
        GAP + row * self.pitch
    }
}

/// A weight gradient over `rows` rows of upstream pixels, as bands.
pub struct Bands<'a, A: Arithmetic> {
    a: A,
    filter: Filter,
    views: [View<'a, A::Cell>; 2],
    rows: usize,
    by_map: bool,
    across: usize,
    down: usize,
}

impl<'a, A: Arithmetic> Bands<'a, A> {
    /// `views` are the input and the upstream gradient.
    pub fn new(a: A, filter: Filter, views: [View<'a, A::Cell>; 2], rows: usize) -> Self {
        let width = filter.window.columns.output;
        let by_map = by_map::cost::<A>(&filter) < by_image::cost::<A>(&filter, rows * width);
        let pixels = if by_map { BAND_PIXELS } else { by_image::band_pixels::<A>() };
        let (across, down) = (width.div_ceil(pixels), rows.div_ceil((pixels / width).max(1)));
        Self { a, filter, views, rows, by_map, across, down }
    }

    pub fn count(&self) -> usize {
        self.across * self.down
    }

    /// Adds the contribution of some `bands` to `sum`, which holds `weight_rows`; or overwrites it, if `is_new`.
    pub fn accumulate(&self, bands: Range<usize>, weight_rows: Range<usize>, is_new: bool, sum: &mut [f32]) {
        let Self { a, filter, views: [input, upstream], across, .. } = *self;
        for number in bands.clone() {
            let band = Band {
                rows: part(&(0..self.rows), self.down, number / across),
                columns: part(&(0..filter.window.columns.output), across, number % across),
            };
            let is_first = is_new && number == bands.start;
            let task = Task { a, filter, input, upstream, band, weight_rows: weight_rows.clone(), is_first };
            if self.by_map { by_map::accumulate(&task, sum) } else { by_image::accumulate(&task, sum) }
        }
    }
}

/// A rectangle of upstream pixels that stays in cache while every weight sums over it.
pub struct Band {
    /// Numbered through all blocks.
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// One band's contribution to some rows of the gradient, seen as a matrix of `[tap][channel]` x `[map]`.
pub struct Task<'a, A: Arithmetic> {
    pub a: A,
    pub filter: Filter,
    pub input: View<'a, A::Cell>,
    pub upstream: View<'a, A::Cell>,
    pub band: Band,
    pub weight_rows: Range<usize>,
    /// Whether the gradient holds nothing yet.
    pub is_first: bool,
}

/// A row of a band that a filter row meets: where its input row starts, and the number of its first pixel.
#[derive(Clone, Copy, Default)]
pub struct Meeting {
    pub input: usize,
    pub pixel: usize,
}

impl<A: Arithmetic> Task<'_, A> {
    pub fn pixels(&self) -> usize {
        self.band.rows.len() * self.band.columns.len()
    }

    /// The upstream pixels of the band, in order.
    #[inline(always)]
    pub fn upstream_pixels(&self) -> impl Iterator<Item = &[A::Cell]> {
        let (maps, columns) = (self.filter.maps, &self.band.columns);
        let rows = self.band.rows.clone();
        rows.flat_map(move |row| {
            self.upstream.cells[self.upstream.row_start(row)..][columns.start * maps..columns.end * maps]
                .chunks_exact(maps)
        })
    }

    /// The rows of the band where filter row `tap` is not on padding.
    pub fn meetings<'m>(&self, tap: usize, room: &'m mut [Meeting; BAND_PIXELS]) -> &'m [Meeting] {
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
    pub fn columns_of(&self, tap: usize) -> Range<usize> {
        let valid = self.filter.window.columns.outputs_of(tap);
        valid.start.max(self.band.columns.start)..valid.end.min(self.band.columns.end)
    }

    /// Those of the task's weight rows that lie in `range`.
    #[inline(always)]
    pub fn own(&self, range: Range<usize>) -> Range<usize> {
        range.start.max(self.weight_rows.start)..range.end.min(self.weight_rows.end)
    }

    /// The filter rows that the task's weight rows belong to.
    pub fn filter_rows(&self) -> Range<usize> {
        let length = self.filter.window.columns.taps * self.filter.channels;
        self.weight_rows.start / length..self.weight_rows.end.div_ceil(length)
    }
}
