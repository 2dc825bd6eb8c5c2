//! Makes the splits that a source lacks: stratified, decided by content, and never through a cluster.

use super::copies::{self, Clusters};
use super::examples::Examples;
use super::source::Part;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Clusters of the images that have the same pixels or the same group.
pub(super) fn exact_clusters(fingerprints: &[u64], groups: &[u64]) -> Clusters {
    let mut clusters = Clusters::singletons(fingerprints.len());
    clusters.join_equal(fingerprints);
    clusters.join_equal(groups);
    clusters
}

/// The images of a part in clusters that must stay on one side: copies, and shots of one object.
pub(super) fn clusters(part: &Part, fingerprints: &[u64], near_copies: bool) -> Clusters {
    let mut clusters = exact_clusters(fingerprints, &part.groups);
    if near_copies {
        clusters.join_copies(&copies::thumbnails(&part.examples), fingerprints, part.examples.labels());
    }
    clusters
}

struct Cluster {
    images: Vec<usize>,
    /// How many images it has of each class that it has any of.
    classes: Vec<(usize, usize)>,
}

/// The clusters that are not yet held out, in a random order that depends only on their pixels and the seed.
pub(super) struct Pool {
    clusters: Vec<Cluster>,
    classes: usize,
}

impl Pool {
    pub fn new(part: &Part, classes: usize, seed: u64, near_copies: bool) -> Self {
        let (fingerprints, labels) = (copies::fingerprints(&part.examples), part.examples.labels());
        let mut forest = clusters(part, &fingerprints, near_copies);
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
        Self { clusters, classes }
    }

    /// How many images share their cluster with another.
    pub fn clustered_images(&self) -> usize {
        self.clusters.iter().map(|cluster| cluster.images.len()).filter(|&images| images > 1).sum()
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

        let comes_closer = |cluster: &Cluster, taken: &[usize]| {
            let gain = |&(class, count): &(usize, usize)| {
                let miss = |taken: usize| (taken as f64 - wanted[class]).powi(2) / wanted[class];
                miss(taken[class]) - miss(taken[class] + count)
            };
            cluster.classes.iter().map(gain).sum::<f64>() > 0.0
        };
        let adds_a_class =
            |cluster: &Cluster, taken: &[usize]| cluster.classes.iter().any(|&(class, _)| taken[class] == 0);
        for last_resort in [false, true] {
            let mut order: Vec<usize> = (0..self.clusters.len()).collect();
            if last_resort {
                order.sort_by_key(|&index| self.clusters[index].images.len());
            }
            for index in order {
                let cluster = &mut self.clusters[index];
                let helps =
                    if last_resort { adds_a_class(cluster, &taken) } else { comes_closer(cluster, &taken) };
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
