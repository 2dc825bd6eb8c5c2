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

