//! EvoCNN's genetic algorithm, one operator a file. A [`Population`] proposes genomes and accepts their
//! fitness; how they are scored is not its concern.

pub mod crossover;
mod fitness;
mod habitat;
pub mod initialization;
pub mod mutation;
mod operators;
pub mod pareto;
pub mod polynomial;
mod population;
pub mod sbx;
mod seeds;
mod settings;
pub mod shaped;
pub mod smallest;
pub mod survival;
pub mod tournament;
pub mod widening;

pub use fitness::{Fitness, Individual, Measure};
pub use habitat::Habitat;
pub use operators::{Context, EvoCnn, Operators};
pub use population::{Operator, Population, Proposal};
pub use seeds::Seed;
pub use settings::{EvolutionSettings, Initialization, Strategy, Survival};
