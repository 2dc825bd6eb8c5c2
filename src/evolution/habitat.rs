//! What every operator must respect: the search space, on the task at hand.

use crate::genome::{Domain, Gene, Genome, Kind, Space, Task, Unit};

/// The kinds of unit that a genome may gain or lose.
pub(super) const HIDDEN_KINDS: [Kind; 3] = [Kind::Conv, Kind::Pool, Kind::Dense];

/// How often an operator draws again before it leaves its parents as they are.
pub(super) const ATTEMPTS: usize = 50;

#[derive(Clone, Debug)]
pub struct Habitat {
    pub(super) space: Space,
    pub(super) task: Task,
    pub(super) batch_size: usize,
    /// By kind.
    free_genes: [Vec<(Gene, Domain)>; 4],
}

impl Habitat {
    /// `space` must have passed [`Space::check`].
    pub fn new(space: Space, task: Task, batch_size: usize) -> Self {
        let free_genes =
            [Kind::Conv, Kind::Pool, Kind::Dense, Kind::Output].map(|kind| space.free_genes(kind));
        Self { space, task, batch_size, free_genes }
    }

    pub(super) fn free_genes(&self, kind: Kind) -> &[(Gene, Domain)] {
        &self.free_genes[kind as usize]
    }

    /// The genome of `units`, if it starts with a convolution, fits the input and keeps to the space's limits.
    pub fn admit(&self, mut units: Vec<Unit>) -> Option<Genome> {
        units.iter_mut().for_each(|unit| self.space.tie(unit));
        let genome = Genome::try_from(units).ok()?;
        let counted = HIDDEN_KINDS.iter().all(|&kind| {
            let allowed = self.space.count(kind);
            (allowed.min..=allowed.max).contains(&genome.count(kind))
        });
        let affordable = self.space.affords(&genome.blueprint(self.task).ok()?, self.batch_size);
        (genome.units()[0].kind == Kind::Conv && counted && affordable).then_some(genome)
    }
}
