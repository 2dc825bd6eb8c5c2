//! Networks and their training, against Burn's plain operations, PyTorch and formulas.
//! `scripts/make_fixtures.py` writes the numbers from PyTorch.

#[cfg(feature = "gpu")]
mod gpu;
mod initializers;
mod layers;
mod optimizers;
mod training;

use evocnn::config::{Layer, Settings};
use evocnn::data::Normalization;
use evocnn::genome::{Blueprint, Genome, Task};
use evocnn::kernels::Cpu;
use evocnn::network::{Backend, Engine, Network};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

fn random(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

fn settings(assignments: &[&str]) -> Settings {
    Settings::from_layers([Layer::from_assignments(assignments).unwrap()]).unwrap()
}

fn genome(arch: &str, task: Task) -> Genome {
    Genome::from_blueprint(&Blueprint::new(&arch.parse().unwrap(), task).unwrap()).unwrap()
}

fn network(genome: &Genome, task: Task, assignments: &[&str]) -> Network {
    let channels = task.input.channels;
    let normalization = Normalization { mean: vec![0.5; channels], std: vec![0.25; channels] };
    let (blueprint, init) = (genome.blueprint(task).unwrap(), settings(assignments).init);
    Network::new(genome, &blueprint, &normalization, &init, &mut random(0))
}

const PLAIN: Engine = Engine::Plain(Backend::Flex);

/// Burn's plain operations, our kernels at each level and precision that this machine has, and each other device.
fn engines() -> Vec<Engine> {
    let others = [("gpu", cfg!(feature = "gpu")), ("ndarray", cfg!(feature = "ndarray"))];
    let others = others
        .iter()
        .filter(|it| it.1)
        .map(|it| settings(&[&format!("compute.device={}", it.0)]).compute.engine().unwrap());
    [PLAIN].into_iter().chain(Cpu::available().into_iter().map(Engine::Kernels)).chain(others).collect()
}

fn is_bf16(engine: Engine) -> bool {
    matches!(engine, Engine::Kernels(cpu) if cpu.bf16)
}

/// The irregular values that the fixtures start from.
fn wave(count: usize, pace: f64) -> impl Iterator<Item = f64> {
    (1..=count).map(move |index| (pace * (index * index) as f64).sin())
}

/// The length of the difference, as a share of the length of `expected`.
fn distance(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let difference: f32 =
        found.iter().zip(expected).map(|(found, expected)| (found - expected).powi(2)).sum();
    (difference / expected.iter().map(|value| value * value).sum::<f32>().max(1e-12)).sqrt()
}
