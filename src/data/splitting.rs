//! Makes the splits that a source lacks: stratified, decided by content, and never through a cluster.

use super::copies::{self, Clusters};
use super::examples::Examples;
use super::source::Part;
use super::thumbnail::thumbnails;
use xxhash_rust::xxh3::xxh3_64_with_seed;

struct Cluster {
    images: Vec<usize>,
    /// How many images it has of each class that it has any of.
    classes: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Fits,
    ComesCloser,
    AddsAClass,
}

impl Pass {
    /// Whether to hold `cluster` out, given how many images of each class are `taken` and `wanted`.
    fn takes(self, cluster: &Cluster, taken: &[usize], wanted: &[f64]) -> bool {
        let mut classes =
            cluster.classes.iter().map(|&(class, count)| (count as f64, taken[class] as f64, wanted[class]));
        let gain = |(count, taken, wanted): (f64, f64, f64)| {
            ((taken - wanted).powi(2) - (taken + count - wanted).powi(2)) / wanted
        };
        match self {
            Self::Fits => classes.all(|(count, taken, wanted)| taken + count <= wanted),
            Self::ComesCloser => classes.map(gain).sum::<f64>() > 0.0,
            Self::AddsAClass => classes.any(|(_, taken, _)| taken == 0.0),
        }
    }
}

/// The clusters that are not yet held out, in a random order that depends only on their pixels and the seed.
pub(super) struct Pool {
    clusters: Vec<Cluster>,
    classes: usize,
    /// How many images have a copy or share a group.
    pub clustered_images: usize,
}

impl Pool {
    pub fn new(part: &Part, classes: usize, seed: u64, near_copies: bool) -> Self {
        let (fingerprints, labels) = (copies::fingerprints(&part.examples), part.examples.labels());
        let mut forest = Clusters::of_equals(&fingerprints, &part.groups);
        let suspects = match near_copies {
            true => forest.join_copies(&thumbnails(&part.examples), &fingerprints, labels),
            false => Vec::new(),
        };
        let clustered_images = (0..labels.len()).filter(|&image| forest.size(image) > 1).count();
        forest.join_suspects(&suspects, labels, &part.examples.class_counts(classes));

        let rank = |image: usize| {
            (xxh3_64_with_seed(&fingerprints[image].to_le_bytes(), seed), labels[image], image)
        };
        let mut shuffled: Vec<_> = (0..labels.len()).map(rank).collect();
        shuffled.sort_unstable();

        let (mut clusters, mut cluster_of_root) = (Vec::new(), vec![None; labels.len()]);
        for (_, label, image) in shuffled {
            let index = *cluster_of_root[forest.root(image)].get_or_insert_with(|| {
                clusters.push(Cluster { images: Vec::with_capacity(1), classes: Vec::with_capacity(1) });
                clusters.len() - 1
            });
            let cluster = &mut clusters[index];
            cluster.images.push(image);
            match cluster.classes.iter_mut().find(|(class, _)| *class == label as usize) {
                Some((_, count)) => *count += 1,
                None => cluster.classes.push((label as usize, 1)),
            }
        }
        // A cluster's first image would otherwise put large clusters early, and so in the held-out splits.
        let order =
            |cluster: &Cluster| xxh3_64_with_seed(&fingerprints[cluster.images[0]].to_le_bytes(), !seed);
        clusters.sort_by_cached_key(order);
        Self { clusters, classes, clustered_images }
    }

    /// Takes about `fraction` of each class, and at least one image of it, while `spare` of its clusters remain.
    pub fn hold_out(&mut self, fraction: f64, spare: usize) -> Vec<usize> {
        let (mut images, mut remaining) = (vec![0; self.classes], vec![0; self.classes]);
        for &(class, count) in self.clusters.iter().flat_map(|cluster| &cluster.classes) {
            images[class] += count;
            remaining[class] += 1;
        }
        // Rounding the running total keeps the whole split at the fraction too.
        let share = |images: usize| (images as f64 * fraction).round();
        let shares = images.iter().scan(0, |total, count| {
            *total += count;
            Some((share(*total) - share(*total - count)).max(1.0))
        });
        let wanted: Vec<f64> = shares.collect();
        let (mut taken, mut held) = (vec![0; self.classes], Vec::new());

        // Clusters that fit the shares come first; then, smallest first, those that overshoot them.
        for pass in [Pass::Fits, Pass::ComesCloser, Pass::AddsAClass] {
            let mut order: Vec<usize> = (0..self.clusters.len()).collect();
            if pass != Pass::Fits {
                order.sort_by_key(|&index| self.clusters[index].images.len());
            }
            for index in order {
                let cluster = &mut self.clusters[index];
                let helps = pass.takes(cluster, &taken, &wanted);
                if helps && cluster.classes.iter().all(|&(class, _)| remaining[class] > spare) {
                    for &(class, count) in &cluster.classes {
                        taken[class] += count;
                        remaining[class] -= 1;
                    }
                    held.append(&mut cluster.images);
                }
            }
            self.clusters.retain(|cluster| !cluster.images.is_empty());
        }
        held
    }

    /// Leaves the pool's images in `examples`, and returns those of each held-out list.
    pub fn apply(
        self,
        examples: &mut Examples,
        validation: &[usize],
        test: &[usize],
    ) -> (Examples, Examples) {
        let mut order: Vec<usize> = self.clusters.into_iter().flat_map(|cluster| cluster.images).collect();
        let training = order.len();
        order.extend(validation.iter().chain(test));
        examples.select(&order);
        let test = examples.split_off(training + validation.len());
        (examples.split_off(training), test)
    }
}
