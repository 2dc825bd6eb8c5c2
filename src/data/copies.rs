//! Finds images that are copies of one another, also after resizing or lossy saving.
//!
//! Two images are copies when their small grey thumbnails and their mean colours nearly agree. Comparing all
//! pairs would take quadratic time, so only images that share a leaf of a random projection tree are compared.

use super::examples::{Examples, ImageShape};
use rayon::prelude::*;
use std::collections::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const SIDE: usize = 12;
const CELLS: usize = SIDE * SIDE;
/// Thumbnails of copies differ, in root mean square, by at most this many grey levels plus a share of their contrast.
const TOLERANCE_LEVELS: f32 = 1.5;
const TOLERANCE_OF_CONTRAST: f32 = 0.1;
/// A tree parts about one pair of copies in five, so all of them part very few.
const TREES: u64 = 6;
const LEAF_IMAGES: usize = 24;

/// A hash of each image's pixels, of 48 bits so that a model can remember many.
pub(super) fn fingerprints(examples: &Examples) -> Vec<u64> {
    examples.par_images().map(|image| xxh3_64(image) >> 16).collect()
}

pub(super) struct Thumbnail {
    grey: [u8; CELLS],
    colour: [u8; 3],
    tolerance: f32,
}

pub(super) fn thumbnails(examples: &Examples) -> Vec<Thumbnail> {
    examples.par_images().map(|image| Thumbnail::of(image, examples.shape())).collect()
}

impl Thumbnail {
    fn of(image: &[u8], shape: ImageShape) -> Self {
        let span = |cell: usize, side: usize| cell * side / SIDE..((cell + 1) * side).div_ceil(SIDE);
        let (mut grey, mut columns) = ([0; CELLS], vec![0u32; shape.width * shape.channels]);
        let mut colour = [0u64; 3];
        for (y, cells) in grey.chunks_exact_mut(SIDE).enumerate() {
            let rows = span(y, shape.height);
            columns.fill(0);
            for row in image.chunks_exact(columns.len()).take(rows.end).skip(rows.start) {
                columns.iter_mut().zip(row).for_each(|(sum, &value)| *sum += u32::from(value));
            }
            for (x, cell) in cells.iter_mut().enumerate() {
                let across = span(x, shape.width);
                let sums = &columns[across.start * shape.channels..across.end * shape.channels];
                *cell = (sums.iter().sum::<u32>() / (sums.len() * rows.len()) as u32) as u8;
            }
        }
        if shape.channels == 3 {
            for pixel in image.chunks_exact(3) {
                colour.iter_mut().zip(pixel).for_each(|(sum, &value)| *sum += u64::from(value));
            }
        }
        let mean = grey.iter().map(|&value| u32::from(value)).sum::<u32>() / CELLS as u32;
        let contrast = (squared_distance(&grey, &[mean as u8; CELLS]) as f32 / CELLS as f32).sqrt();
        Self {
            grey,
            colour: colour.map(|sum| (sum / (shape.height * shape.width) as u64) as u8),
            tolerance: TOLERANCE_LEVELS + TOLERANCE_OF_CONTRAST * contrast,
        }
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        let tolerance = self.tolerance.min(other.tolerance);
        squared_distance(&self.grey, &other.grey) as f32 <= tolerance * tolerance * CELLS as f32
            && self.colour.iter().zip(other.colour).all(|(a, b)| f32::from(a.abs_diff(b)) <= 2.0 * tolerance)
    }

    /// A perceptual hash: which of the 48 coarsest cosine patterns the image holds more of than the median.
    /// Those of copies differ in a few bits, and those of other photographs in about half.
    pub fn sketch(&self) -> u64 {
        static WAVES: std::sync::LazyLock<[[f64; SIDE]; 7]> = std::sync::LazyLock::new(|| {
            let angle = |wave: usize, at: usize| {
                std::f64::consts::PI * (wave * (2 * at + 1)) as f64 / (2 * SIDE) as f64
            };
            std::array::from_fn(|wave| std::array::from_fn(|at| libm::cos(angle(wave, at))))
        });
        let along_row = |wave: &[f64; SIDE], y: usize| -> f64 {
            self.grey[y * SIDE..].iter().zip(wave).map(|(&value, weight)| f64::from(value) * weight).sum()
        };
        let rows = WAVES.map(|wave| std::array::from_fn::<f64, SIDE, _>(|y| along_row(&wave, y)));
        let amounts: [f64; 48] = std::array::from_fn(|bit| {
            let pattern = bit + 1; // Pattern 0 is the brightness.
            rows[pattern % 7].iter().zip(WAVES[pattern / 7]).map(|(row, weight)| row * weight).sum()
        });
        let median = *amounts.clone().select_nth_unstable_by(24, f64::total_cmp).1;
        amounts.iter().fold(0, |bits, &amount| bits << 1 | u64::from(amount >= median))
    }
}

fn squared_distance(a: &[u8; CELLS], b: &[u8; CELLS]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(i16::from(a) - i16::from(b)).pow(2)).sum()
}

/// Sets of images that belong together (a union-find forest).
pub(super) struct Clusters {
    parents: Vec<usize>,
}

impl Clusters {
    pub fn singletons(count: usize) -> Self {
        Self { parents: (0..count).collect() }
    }

    /// The image that stands for the cluster of `image`.
    pub fn root(&mut self, mut image: usize) -> usize {
        while self.parents[image] != image {
            self.parents[image] = self.parents[self.parents[image]];
            image = self.parents[image];
        }
        image
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b);
    }

    /// Joins the images that have the same key.
    pub fn join_equal(&mut self, keys: &[u64]) {
        let mut first = HashMap::with_capacity(keys.len());
        for (image, key) in keys.iter().enumerate() {
            self.join(image, *first.entry(key).or_insert(image));
        }
    }

    /// Joins near copies. The result depends on the images alone, not on their order.
    pub fn join_copies(&mut self, thumbnails: &[Thumbnail], fingerprints: &[u64], labels: &[u32]) {
        let mut distinct: Vec<usize> = (0..labels.len()).collect();
        distinct.sort_unstable_by_key(|&image| (fingerprints[image], labels[image]));
        distinct.dedup_by_key(|image| fingerprints[*image]);
        let in_tree = |tree| {
            let mut images: Vec<(i32, u64, usize)> = (distinct.iter())
                .map(|&image| (0, xxh3_64_with_seed(&fingerprints[image].to_le_bytes(), tree), image))
                .collect();
            let mut pairs = Vec::new();
            pair_copies(&mut images, thumbnails, &mut pairs);
            pairs
        };
        let mut alike = Self::singletons(labels.len());
        for (a, b) in (0..TREES).into_par_iter().map(in_tree).collect::<Vec<_>>().into_iter().flatten() {
            alike.join(a, b);
        }

        // When most of a class looks the same, as parts on a production line do, those are not copies.
        let (mut in_class, mut in_cluster) = (HashMap::new(), HashMap::new());
        for &image in &distinct {
            *in_class.entry(labels[image]).or_insert(0) += 1;
            *in_cluster.entry((alike.root(image), labels[image])).or_insert(0) += 1;
        }
        let mut too_large = vec![false; labels.len()];
        for ((root, label), count) in in_cluster {
            too_large[root] |= count > 1 && 2 * count > in_class[&label];
        }
        for image in distinct {
            let root = alike.root(image);
            if !too_large[root] {
                self.join(image, root);
            }
        }
    }
}

/// Halves `images` (a projection, a random rank and an index each) along the line through two of them, down
/// to leaves, and pairs each image with the copies in its leaf.
fn pair_copies(images: &mut [(i32, u64, usize)], thumbnails: &[Thumbnail], pairs: &mut Vec<(usize, usize)>) {
    if images.len() <= LEAF_IMAGES {
        // Only pairs that connect something new are kept, or a leaf of look-alikes would yield hundreds.
        let mut leaf = Clusters::singletons(images.len());
        for (i, &(.., a)) in images.iter().enumerate() {
            for (j, &(.., b)) in images[..i].iter().enumerate() {
                if thumbnails[a].is_copy_of(&thumbnails[b]) && leaf.root(i) != leaf.root(j) {
                    leaf.join(i, j);
                    pairs.push((a, b));
                }
            }
        }
        return;
    }
    images.select_nth_unstable_by_key(1, |&(_, rank, _)| rank);
    let (from, to) = (&thumbnails[images[0].2].grey, &thumbnails[images[1].2].grey);
    let direction: [i16; CELLS] = std::array::from_fn(|cell| i16::from(to[cell]) - i16::from(from[cell]));
    for (projection, rank, image) in images.iter_mut() {
        *projection =
            thumbnails[*image].grey.iter().zip(direction).map(|(&v, d)| i32::from(v) * i32::from(d)).sum();
        *rank = xxh3_64(&rank.to_le_bytes());
    }
    let half = images.len() / 2;
    images.select_nth_unstable(half);
    let (low, high) = images.split_at_mut(half);
    pair_copies(low, thumbnails, pairs);
    pair_copies(high, thumbnails, pairs);
}
