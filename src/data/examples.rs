//! Images of one shape with their labels, in one block of memory.

use super::settings::ImageSize;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageShape {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
}

impl ImageShape {
    /// The number of values in one image.
    pub fn values(self) -> usize {
        self.channels * self.height * self.width
    }

    pub fn size(self) -> ImageSize {
        ImageSize { width: self.width, height: self.height }
    }
}

impl fmt::Display for ImageShape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.size(), if self.channels == 1 { "grey" } else { "colour" })
    }
}

/// Images as bytes, each row by row with a pixel's channels together (H x W x C), and a class index for each.
#[derive(Clone, PartialEq)]
pub struct Examples {
    shape: ImageShape,
    pixels: Vec<u8>,
    labels: Vec<u32>,
}

impl Examples {
    /// # Panics
    /// Unless `pixels` holds one image of `shape` for each label.
    pub fn new(shape: ImageShape, pixels: Vec<u8>, labels: Vec<u32>) -> Self {
        assert_eq!(pixels.len(), labels.len() * shape.values(), "one image for each label");
        Self { shape, pixels, labels }
    }

    pub fn empty(shape: ImageShape) -> Self {
        Self::new(shape, Vec::new(), Vec::new())
    }

    pub fn shape(&self) -> ImageShape {
        self.shape
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    pub fn image(&self, index: usize) -> &[u8] {
        &self.pixels[index * self.shape.values()..][..self.shape.values()]
    }

    /// All images, one after another.
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// How many examples each of `classes` classes has.
    pub fn class_counts(&self, classes: usize) -> Vec<usize> {
        let mut counts = vec![0; classes];
        for &label in &self.labels {
            counts[label as usize] += 1;
        }
        counts
    }

    /// Images with their labels: all, or about `most`, spread evenly over each class and with none missing.
    pub fn up_to(&self, most: usize) -> impl Iterator<Item = (&[u8], u32)> {
        self.indices_up_to(most).map(|index| (self.image(index), self.labels[index]))
    }

    pub(crate) fn indices_up_to(&self, most: usize) -> impl Iterator<Item = usize> {
        let mut seen = vec![0; self.labels.iter().max().map_or(0, |last| *last as usize + 1)];
        let kept = move |count: usize| (count * most.min(self.len())).div_ceil(self.len());
        self.labels.iter().enumerate().filter_map(move |(index, &label)| {
            let count = &mut seen[label as usize];
            *count += 1;
            (kept(*count) > kept(*count - 1)).then_some(index)
        })
    }

    pub(super) fn par_images(&self) -> impl IndexedParallelIterator<Item = &[u8]> {
        self.pixels.par_chunks_exact(self.shape.values())
    }

    pub(super) fn labels_mut(&mut self) -> &mut [u32] {
        &mut self.labels
    }

    pub(super) fn append(&mut self, mut other: Self) {
        assert_eq!(self.shape, other.shape, "images of one shape");
        self.pixels.append(&mut other.pixels);
        self.labels.append(&mut other.labels);
    }

    /// Keeps the examples that `order` names, each at most once, in that order. Works in place.
    pub(super) fn select(&mut self, order: &[usize]) {
        let values = self.shape.values();
        let mut position_of: Vec<usize> = (0..self.len()).collect();
        let mut example_at = position_of.clone();
        for (to, &example) in order.iter().enumerate() {
            let from = position_of[example];
            if from != to {
                let (front, back) = self.pixels.split_at_mut(from * values);
                front[to * values..][..values].swap_with_slice(&mut back[..values]);
                self.labels.swap(to, from);
                example_at[from] = example_at[to];
                position_of[example_at[from]] = from;
            }
        }
        self.pixels.truncate(order.len() * values);
        self.labels.truncate(order.len());
    }

    /// Removes and returns the examples from `at` on.
    pub(super) fn split_off(&mut self, at: usize) -> Self {
        let tail =
            Self::new(self.shape, self.pixels.split_off(at * self.shape.values()), self.labels.split_off(at));
        self.pixels.shrink_to_fit();
        tail
    }
}

impl fmt::Debug for Examples {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} examples of {}", self.len(), self.shape)
    }
}
