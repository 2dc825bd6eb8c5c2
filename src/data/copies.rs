//! Finds images that are copies of one another, also after resizing or lossy saving.
//!
//! Comparing all pairs of thumbnails would take quadratic time, so only images that share a leaf of a random
//! projection tree are compared. The result depends on the images alone, not on their order.

use super::examples::Examples;
use super::thumbnail::{CELLS, COPY_DISTANCE, Thumbnail};
use rayon::prelude::*;
use std::collections::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Thumbnails this close may be copies: a small image changes that much when it is resized, but so do two digits.
const SUSPECT_DISTANCE: f32 = 0.2;
/// Suspicion alone makes no larger cluster than this, or chains of similar images would swallow a class.
const MOST_SUSPECTS: usize = 8;
/// A tree parts about one pair of copies in five, so all of them part very few.
const TREES: u64 = 8;
const LEAF_IMAGES: usize = 24;

/// A hash of each image's pixels, of 48 bits so that a model can remember many.
pub(super) fn fingerprints(examples: &Examples) -> Vec<u64> {
    examples.par_images().map(|image| xxh3_64(image) >> 16).collect()
}

/// Sets of images that belong together (a union-find forest).
pub(super) struct Clusters {
    parents: Vec<usize>,
    sizes: Vec<usize>,
}

/// Two images and the distance between them.
pub(super) type Pair = (usize, usize, f32);

impl Clusters {
    fn singletons(count: usize) -> Self {
        Self { parents: (0..count).collect(), sizes: vec![1; count] }
    }

    /// Clusters of the images that have the same pixels or the same group. `groups` may be empty.
    pub fn of_equals(fingerprints: &[u64], groups: &[u64]) -> Self {
        let mut clusters = Self::singletons(fingerprints.len());
        for keys in [fingerprints, groups] {
            let mut first = HashMap::with_capacity(keys.len());
            for (image, key) in keys.iter().enumerate() {
                clusters.join(image, *first.entry(key).or_insert(image));
            }
        }
        clusters
    }

    /// The image that stands for the cluster of `image`.
    pub fn root(&mut self, mut image: usize) -> usize {
        while self.parents[image] != image {
            self.parents[image] = self.parents[self.parents[image]];
            image = self.parents[image];
        }
        image
    }

    /// How many images the cluster of `image` has.
    pub fn size(&mut self, image: usize) -> usize {
        let root = self.root(image);
        self.sizes[root]
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        if a != b {
            self.parents[a.max(b)] = a.min(b);
            self.sizes[a.min(b)] += self.sizes[a.max(b)];
        }
    }

    /// Joins near copies. Returns the pairs that may be copies too, the closest first.
    pub fn join_copies(
        &mut self,
        thumbnails: &[Thumbnail],
        fingerprints: &[u64],
        labels: &[u32],
    ) -> Vec<Pair> {
        let mut distinct: Vec<usize> = (0..labels.len()).collect();
        distinct.sort_unstable_by_key(|&image| (fingerprints[image], labels[image]));
        distinct.dedup_by_key(|image| fingerprints[*image]);
        let in_tree = |tree| {
            let rank = |image: usize| xxh3_64_with_seed(&fingerprints[image].to_le_bytes(), tree);
            let mut images: Vec<Ranked> = distinct.iter().map(|&image| (0, rank(image), image)).collect();
            let mut pairs = Vec::new();
            pair_neighbours(&mut images, thumbnails, &mut pairs);
            pairs
        };
        let mut pairs: Vec<Pair> = (0..TREES).into_par_iter().flat_map_iter(in_tree).collect();
        let mut alike = Self::singletons(labels.len());
        pairs.extract_if(.., |pair| pair.2 <= COPY_DISTANCE).for_each(|(a, b, _)| alike.join(a, b));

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
        pairs
            .sort_unstable_by_key(|&(a, b, distance)| (distance.to_bits(), fingerprints[a], fingerprints[b]));
        pairs
    }

    /// Joins possible copies while their cluster stays a small part of its class. A wrong guess costs nothing.
    pub fn join_suspects(&mut self, suspects: &[Pair], labels: &[u32], class_counts: &[usize]) {
        for &(a, b, _) in suspects {
            let smaller_class = class_counts[labels[a] as usize].min(class_counts[labels[b] as usize]);
            if self.size(a) + self.size(b) <= MOST_SUSPECTS.min(smaller_class / 4) {
                self.join(a, b);
            }
        }
    }
}

/// An image's projection, its random rank, and its index.
type Ranked = (i32, u64, usize);

/// Halves `images` along the line through two of them, down to leaves, and pairs up close images in each leaf.
fn pair_neighbours(images: &mut [Ranked], thumbnails: &[Thumbnail], pairs: &mut Vec<Pair>) {
    if images.len() <= LEAF_IMAGES {
        return pair_in_leaf(images, thumbnails, pairs);
    }
    images.select_nth_unstable_by_key(1, |&(_, rank, _)| rank);
    let (from, to) = (&thumbnails[images[0].2].grey, &thumbnails[images[1].2].grey);
    let direction: [i16; CELLS] = std::array::from_fn(|cell| i16::from(to[cell]) - i16::from(from[cell]));
    for (projection, rank, image) in images.iter_mut() {
        *projection =
            thumbnails[*image].grey.iter().zip(&direction).map(|(&v, &d)| i32::from(v) * i32::from(d)).sum();
        *rank = xxh3_64(&rank.to_le_bytes());
    }
    let half = images.len() / 2;
    images.select_nth_unstable(half);
    let (low, high) = images.split_at_mut(half);
    pair_neighbours(low, thumbnails, pairs);
    pair_neighbours(high, thumbnails, pairs);
}

/// Keeps only the closest pairs that connect something new, or a leaf of look-alikes would yield hundreds.
fn pair_in_leaf(images: &[Ranked], thumbnails: &[Thumbnail], pairs: &mut Vec<Pair>) {
    let distance = |i: usize, j: usize| thumbnails[images[i].2].distance(&thumbnails[images[j].2]);
    let all = (0..images.len()).flat_map(|i| (0..i).map(move |j| (i, j, distance(i, j))));
    let mut close: Vec<Pair> = all.filter(|pair| pair.2 <= SUSPECT_DISTANCE).collect();
    close.sort_by(|a, b| a.2.total_cmp(&b.2));
    let mut leaf = Clusters::singletons(images.len());
    for (i, j, distance) in close {
        let is_new = if distance <= COPY_DISTANCE {
            leaf.root(i) != leaf.root(j)
        } else {
            leaf.size(i).min(leaf.size(j)) == 1
        };
        if is_new {
            leaf.join(i, j);
            pairs.push((images[i].2, images[j].2, distance));
        }
    }
}
