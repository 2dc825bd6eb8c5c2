//! The feature maps of a batch.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use memmap2::MmapMut;
use rayon::prelude::*;

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::LANES;
use super::parallel::{self, Interleaved};
use super::plan::Extent;

/// Zero cells before and after every row. A tile may overhang a row by that much, and needs no edge case.
pub const GAP: usize = 2;

/// `[block][row][column][channel]` cells. Rows are numbered through all the blocks.
///
/// In training, lanes that hold no image are zero, so sums over lanes need no mask.
pub struct Maps<Cell> {
    memory: MmapMut,
    pub extent: Extent,
    pub images: usize,
    cell: PhantomData<Cell>,
}

/// Room for some rows of one block.
pub struct Rows<'a, Cell> {
    pub block: usize,
    pub range: Range<usize>,
    /// From the start of the first row, with `pitch` cells to the next.
    pub cells: &'a mut [Cell],
    pub pitch: usize,
}

impl<Cell: Pod + Send + Sync> Maps<Cell> {
    /// Zeroed maps with room for `images` images.
    pub fn new(extent: Extent, images: usize) -> Self {
        let cells = GAP + images.div_ceil(LANES) * extent.height * (extent.width * extent.channels + GAP);
        let mut memory = MmapMut::map_anon(cells * size_of::<Cell>()).expect("memory for feature maps");
        super::pages::prefer_huge_pages(&mut memory);
        Self { memory, extent, images, cell: PhantomData }
    }

    #[inline(always)]
    pub fn blocks(&self) -> usize {
        self.images.div_ceil(LANES)
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.blocks() * self.extent.height
    }

    #[inline(always)]
    pub fn row_length(&self) -> usize {
        self.extent.width * self.extent.channels
    }

    #[inline(always)]
    pub fn pitch(&self) -> usize {
        self.row_length() + GAP
    }

    /// Where a row starts in [`Self::cells`].
    #[inline(always)]
    pub fn row_start(&self, row: usize) -> usize {
        GAP + row * self.pitch()
    }

    #[inline(always)]
    pub fn cells(&self) -> &[Cell] {
        bytemuck::cast_slice(&self.memory)
    }

    /// All cells; the gaps must stay zero.
    pub fn cells_mut(&mut self) -> &mut [Cell] {
        bytemuck::cast_slice_mut(&mut self.memory)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[Cell] {
        &self.cells()[self.row_start(row)..][..self.row_length()]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [Cell] {
        let (start, length) = (self.row_start(row), self.row_length());
        &mut self.cells_mut()[start..][..length]
    }

    /// The rows in use, with their numbers.
    pub fn par_rows_mut(&mut self) -> impl IndexedParallelIterator<Item = (usize, &mut [Cell])> {
        let (rows, pitch) = (self.rows(), self.pitch());
        self.cells_mut()[GAP..][..rows * pitch]
            .par_chunks_exact_mut(pitch)
            .map(move |row| &mut row[..pitch - GAP])
            .enumerate()
    }

    /// Runs `body` on each row in use, given about how many cycles a cell takes.
    pub fn for_each_row(&mut self, cycles: usize, body: impl Fn(usize, &mut [Cell]) + Send + Sync) {
        let cycles = cycles * self.row_length();
        parallel::for_each(self.par_rows_mut(), cycles, |(number, row)| body(number, row));
    }

    /// As [`Self::for_each_row`], with `group` rows at a time, or what is left of a block.
    pub fn for_each_group(&mut self, group: usize, cycles: usize, body: impl Fn(Rows<Cell>) + Send + Sync) {
        let (height, pitch) = (self.extent.height, self.pitch());
        let (groups, cycles) = (height.div_ceil(group), cycles * self.row_length());
        let (tasks, cells) = (0..self.blocks() * groups, Interleaved::new(self.cells_mut()));
        parallel::for_each(tasks.into_par_iter(), cycles, |task| {
            let (block, y) = (task / groups, task % groups * group);
            let range = y..height.min(y + group);
            // SAFETY: no other task has these rows of this block.
            let cells = unsafe { cells.piece(GAP + (block * height + y) * pitch, range.len() * pitch) };
            body(Rows { block, range, cells, pitch });
        });
    }
}

/// A skip connection: adds to `target` those channels of `source` that both have.
pub fn add<A: Arithmetic>(a: A, source: &Maps<A::Cell>, target: &mut Maps<A::Cell>) {
    let (from, to) = (source.extent, target.extent);
    assert_eq!((from.height, from.width), (to.height, to.width));
    target.for_each_row(3, |number, row| {
        vectorized!(a, {
            let pixels = source.row(number).chunks_exact(from.channels);
            for (sums, addends) in row.chunks_exact_mut(to.channels).zip(pixels) {
                for (sum, addend) in sums.iter_mut().zip(addends) {
                    *sum = a.store(a.load(sum) + a.load(addend));
                }
            }
        })
    });
}
