//! Makes a network that evolved under lowered limits as large as the real ones allow.

use super::Habitat;
use crate::genome::Genome;

/// `genome` with all its maps and neurons multiplied by the largest factor, up to `most`, that `habitat` affords.
pub fn widen(habitat: &Habitat, genome: &Genome, most: f64) -> Genome {
    let widened = habitat.scaled_to_fit(genome.units(), most);
    widened.and_then(|units| units.try_into().ok()).unwrap_or_else(|| genome.clone())
}
