//! Genomes, settings and the genetic operators, on seeded random cases. Nothing here is trained.

mod config;
mod genomes;
mod limits;
mod operators;
mod selection;

use evocnn::config::{Layer, Settings};
use evocnn::evolution::Habitat;
use evocnn::genome::{Shape, Task};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

const DIGITS: Task = Task { input: Shape { channels: 1, height: 28, width: 28 }, classes: 10 };

fn random(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn settings(config: &str) -> Settings {
    assigned(config, &[]).unwrap()
}

fn assigned(config: &str, assignments: &[&str]) -> evocnn::Result<Settings> {
    Settings::from_layers([Layer::open(config)?, Layer::from_assignments(assignments)?])
}

/// Each built-in space on a square, a small and a thin input.
fn worlds() -> impl Iterator<Item = (Settings, Task, Habitat)> {
    let tasks = [
        DIGITS,
        Task { input: [3, 8, 8].into(), classes: 2 },
        Task { input: [3, 13, 40].into(), classes: 7 },
    ];
    ["quick", "default", "paper", "all-layers"].into_iter().flat_map(move |config| {
        tasks.map(|task| (settings(config), task, Habitat::new(settings(config).space, task, 32)))
    })
}
