//! The data layer through its public interface, on small files that each test writes for itself.

mod augmentation;
mod bad_input;
mod benchmarks;
mod damaged;
mod evaluation;
mod fixtures;
mod forms;
mod pictures;
mod splits;
