//! Makes a network that evolved under lowered limits as large as the real ones allow.

use super::Habitat;
use crate::genome::{Gene, Genome};

/// `genome` with all its maps and neurons multiplied by the largest factor, up to `most`, that `habitat` affords.
pub fn widen(habitat: &Habitat, genome: &Genome, most: f64) -> Genome {
    let factors =
        std::iter::successors(Some(most), |factor| Some(factor * 0.99)).take_while(|factor| *factor > 1.0);
    let widened = factors.map(|factor| {
        let mut units = genome.units().to_vec();
        for unit in &mut units {
            for gene in [Gene::Maps, Gene::Neurons] {
                if let Some(&width) = unit.genes.get(&gene) {
                    habitat.set_nearest(unit, gene, factor * width.round());
                }
            }
        }
        units
    });
    let mut affordable = widened.filter(|units| habitat.load(units).is_some_and(|load| load <= 1.0));
    affordable.next().and_then(|units| units.try_into().ok()).unwrap_or_else(|| genome.clone())
}
