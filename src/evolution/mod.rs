//! EvoCNN's genetic algorithm, one operator a file. A [`Population`] proposes genomes and accepts their
//! fitness; how they are scored is not its concern.

pub mod crossover;
mod fitness;
mod habitat;
pub mod initialization;
pub mod mutation;
pub mod pareto;
pub mod polynomial;
mod population;
pub mod sbx;
mod settings;
pub mod survival;
pub mod tournament;

pub use fitness::{Fitness, Individual};
pub use habitat::Habitat;
pub use population::{Operator, Population, Proposal};
pub use settings::{EvolutionSettings, Survival};
