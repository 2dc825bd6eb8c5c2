//! The images of one training step, by their numbers, so that a GPU can keep the pixels.

use super::{Change, Examples};

#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// The training and the validation images, which are numbered in this order.
    pub pools: [&'a Examples; 2],
    pub picks: &'a [u32],
    /// One for each pick, or none.
    pub changes: &'a [Change],
}

impl<'a> Batch<'a> {
    /// The pool of an image, and its index there.
    pub(crate) fn locate(pools: [&Examples; 2], pick: u32) -> (usize, usize) {
        (pick as usize).checked_sub(pools[0].len()).map_or((0, pick as usize), |index| (1, index))
    }

    fn places(self) -> impl Iterator<Item = (&'a Examples, usize)> {
        self.picks
            .iter()
            .map(move |pick| Self::locate(self.pools, *pick))
            .map(move |(pool, index)| (self.pools[pool], index))
    }

    pub fn labels(self) -> Vec<u32> {
        self.places().map(|(pool, index)| pool.labels()[index]).collect()
    }

    /// Those that are changed lie in `buffer`.
    pub fn images(self, buffer: &'a mut Vec<u8>) -> Vec<&'a [u8]> {
        let (shape, mut images) =
            (self.pools[0].shape(), Vec::from_iter(self.places().map(|(pool, index)| pool.image(index))));
        buffer.resize(self.changes.len() * shape.values(), 0);
        for ((image, change), changed) in
            images.iter_mut().zip(self.changes).zip(buffer.chunks_exact_mut(shape.values()))
        {
            change.apply(shape, image, changed);
            *image = changed;
        }
        images
    }
}
