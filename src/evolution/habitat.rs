//! What every operator must respect: the search space, on the task at hand.

use crate::genome::{Blueprint, Bound, Domain, Gene, Genome, GenomeError, Kind, Space, Task, Unit};

/// The kinds of unit that a genome may gain or lose.
pub(super) const HIDDEN_KINDS: [Kind; 3] = [Kind::Conv, Kind::Pool, Kind::Dense];

/// The genes that say how wide a unit is.
pub(super) const WIDTHS: [Gene; 2] = [Gene::Maps, Gene::Neurons];

/// Enough to find a width to the last map.
const HALVINGS: usize = 12;

/// How often an operator draws again before it leaves its parents as they are.
pub(super) const ATTEMPTS: usize = 50;

#[derive(Clone, Debug)]
pub struct Habitat {
    pub(super) space: Space,
    pub(super) task: Task,
    pub(super) bounds: Vec<Bound>,
    /// By kind.
    free_genes: [Vec<(Gene, Domain)>; 4],
}

impl Habitat {
    /// `space` must have passed [`Space::check`].
    pub fn new(space: Space, task: Task, batch_size: usize) -> Self {
        let free_genes =
            [Kind::Conv, Kind::Pool, Kind::Dense, Kind::Output].map(|kind| space.free_genes(kind));
        Self { bounds: space.bounds(batch_size).collect(), space, task, free_genes }
    }

    pub(super) fn free_genes(&self, kind: Kind) -> &[(Gene, Domain)] {
        &self.free_genes[kind as usize]
    }

    /// Gives a gene the allowed value that is nearest to `value`.
    pub(super) fn set_nearest(&self, unit: &mut Unit, gene: Gene, value: f64) {
        if let Some((_, domain)) = self.free_genes(unit.kind).iter().find(|(free, _)| *free == gene) {
            unit.genes.insert(gene, domain.value_at(domain.position_of(value)));
            self.space.tie(unit);
        }
    }

    pub(super) fn has_allowed_counts(&self, genome: &Genome) -> bool {
        HIDDEN_KINDS.iter().all(|&kind| {
            let allowed = self.space.count(kind);
            (allowed.min..=allowed.max).contains(&genome.count(kind))
        })
    }

    fn blueprint(&self, units: &[Unit]) -> Option<Blueprint> {
        Genome::try_from(units.to_vec()).ok()?.blueprint(self.task).ok()
    }

    /// The largest share that the network of `units` takes of any limit; `None` unless it fits the input.
    pub(super) fn load(&self, units: &[Unit]) -> Option<f64> {
        let blueprint = self.blueprint(units)?;
        Some(
            self.bounds
                .iter()
                .map(|bound| bound.size(&blueprint) as f64 / bound.most as f64)
                .fold(0.0, f64::max),
        )
    }

    /// Whether `genome` fits the input and the limits.
    pub fn holds(&self, genome: &Genome) -> bool {
        let is_within = |network| self.bounds.iter().all(|bound| bound.size(&network) <= bound.most);
        genome.blueprint(self.task).is_ok_and(is_within)
    }

    /// The genome of `units`, if it starts with a convolution and fits the input. One that is over a limit is
    /// narrowed to fit, since the best networks are at the limits, and so half of their children beyond.
    pub fn admit(&self, mut units: Vec<Unit>) -> Option<Genome> {
        units.iter_mut().for_each(|unit| self.space.tie(unit));
        let genome = Genome::try_from(units.clone()).ok()?;
        if units[0].kind != Kind::Conv || !self.has_allowed_counts(&genome) {
            return None;
        }
        self.pool_large_maps(&mut units);
        if self.load(&units)? > 1.0 {
            units = self.scaled_to_fit(&units, 1.0)?;
        }
        units.try_into().ok()
    }

    /// `units` with all maps and neurons multiplied by the largest factor, up to `most`, that the limits allow.
    /// Narrowing only where that saves the most would pinch one layer ever thinner between wide ones.
    pub(super) fn scaled_to_fit(&self, units: &[Unit], most: f64) -> Option<Vec<Unit>> {
        let fitted = |factor: f64| {
            let mut units = units.to_vec();
            for unit in &mut units {
                for gene in WIDTHS {
                    if let Some(&width) = unit.genes.get(&gene) {
                        self.set_nearest(unit, gene, factor * width);
                    }
                }
            }
            self.load(&units).is_some_and(|load| load <= 1.0).then_some(units)
        };
        if let Some(units) = fitted(most) {
            return Some(units);
        }
        let (mut best, mut low, mut high) = (fitted(0.0)?, 0.0, most);
        for _ in 0..HALVINGS {
            let factor = f64::midpoint(low, high);
            match fitted(factor) {
                Some(units) => (best, low) = (units, factor),
                None => high = factor,
            }
        }
        Some(best)
    }

    /// Turns global pooling on, if the space has it, where maps are too large to flatten. A fully connected layer on
    /// large maps learns fast, so it would win short trainings with shallow networks that lose long ones.
    pub(super) fn pool_large_maps(&self, units: &mut [Unit]) {
        let flattened = self.blueprint(units).map_or(0, |blueprint| blueprint.flattened() as u64);
        if let (Some(most), Some(output)) = (self.space.max_flattened.0, units.last_mut())
            && flattened > most
        {
            self.set_nearest(output, Gene::GlobalPool, 1.0);
        }
    }

    /// Allows as many units as `seed` has, so that it can have children. Fails if it is over a limit.
    pub(super) fn make_room_for(&mut self, seed: &Genome) -> Result<(), GenomeError> {
        let blueprint = seed.blueprint(self.task)?;
        if let Some(bound @ Bound { key, unit, most, .. }) =
            self.bounds.iter().find(|it| it.size(&blueprint) > it.most)
        {
            let (arch, size) = (seed.architecture(), bound.size(&blueprint));
            return Err(GenomeError(format!(
                "cannot start from {arch}: it takes {size} {unit}, and space.{key} is {most}"
            )));
        }
        let Space { conv, pool, dense, .. } = &mut self.space;
        for (kind, allowed) in
            HIDDEN_KINDS.into_iter().zip([&mut conv.count, &mut pool.count, &mut dense.count])
        {
            (allowed.min, allowed.max) =
                (allowed.min.min(seed.count(kind)), allowed.max.max(seed.count(kind)));
        }
        Ok(())
    }
}
