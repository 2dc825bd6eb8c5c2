//! Each optimiser and schedule on problems whose course is known.

use std::collections::BTreeMap;

use burn::Tensor;
use burn::tensor::{Device, TensorData};
use evocnn::kernels::Update;
use evocnn::network::{Backend, Engine, updated};
use evocnn::training::Schedule;
use evocnn::training::optimizer::{
    ConjugateGradient, Descent, Formula, GradientDescent, Method, Newton, Objective, Point, Stochastic,
};

use crate::{PLAIN, distance, engines, settings, wave};

fn start() -> Vec<f32> {
    wave(4, 0.37).chain(wave(2, 0.11)).map(|value| value as f32).collect()
}

fn stochastic(name: &str) -> Stochastic {
    let name = format!("optimizer.name={name}");
    let settings = settings(&[&name, "optimizer.learning_rate=0.02", "optimizer.weight_decay=0.1"]);
    let Method::Stochastic(optimizer) = settings.optimizer.method() else {
        panic!("{name} takes whole passes")
    };
    optimizer
}

/// The weights after each of 20 steps down the fixtures' loss.
fn trajectory(mut optimizer: Stochastic, engine: Engine) -> Vec<Vec<f32>> {
    let updates = [(); 20].map(|()| optimizer.next_update(1.0));
    let (mut weights, mut moments) = (start(), [[0.0; 6]; 2]);
    let step = |update: Update| {
        for (range, target, update) in [(0..4, 0.5, update), (4..6, 0.3, update.without_decay())] {
            let gradient =
                Vec::from_iter(weights[range.clone()].iter().map(|it| 4.0 * it * (it * it - target)));
            let moments = moments.each_mut().map(|moment| &mut moment[range.clone()]);
            match engine {
                Engine::Kernels(cpu) => cpu.update(update, &mut weights[range], &gradient, moments),
                _ => update_on_burn(update, &mut weights[range], &gradient, moments),
            }
        }
        weights.clone()
    };
    updates.map(step).to_vec()
}

/// `layers.rs` holds the other engines to these.
fn has_own_update(engine: &Engine) -> bool {
    matches!(engine, Engine::Kernels(_) | Engine::Plain(Backend::Flex))
}

fn update_on_burn(update: Update, weights: &mut [f32], gradient: &[f32], [first, second]: [&mut [f32]; 2]) {
    let tensor = |values: &[f32]| Tensor::from_data(TensorData::from(values), &Device::flex());
    let (moved, [one, two]) =
        updated(update, tensor(weights), tensor(gradient), [tensor(first), tensor(second)]);
    for (values, tensor) in [(weights, moved), (first, one), (second, two)] {
        values.copy_from_slice(&Vec::from_iter(tensor.into_data().iter::<f32>()));
    }
}

fn assert_follows(found: &[Vec<f32>], expected: &[Vec<f32>], label: &str) {
    assert_eq!(found.len(), expected.len());
    for (step, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(distance(found, expected) < 1e-4, "{label}, step {step}: {found:?}, not {expected:?}");
    }
}

#[test]
fn each_optimiser_follows_pytorch_for_twenty_steps() {
    let cases: BTreeMap<String, Vec<Vec<f32>>> =
        serde_json::from_str(include_str!("../fixtures/optimizers.json")).unwrap();
    for (name, expected) in cases {
        for engine in engines().into_iter().filter(has_own_update) {
            assert_follows(&trajectory(stochastic(&name), engine), &expected, &format!("{name}, {engine}"));
        }
    }
}

#[test]
fn rmsprop_nesterov_follows_the_books_algorithm() {
    let (mut weights, mut velocity, mut squares, mut expected) =
        (start(), [0.0; 6], [0.0_f32; 6], Vec::new());
    for _ in 0..20 {
        for at in 0..6 {
            let (ahead, (target, decay)) =
                (weights[at] + 0.9 * velocity[at], if at < 4 { (0.5, 0.1) } else { (0.3, 0.0) });
            let gradient = 4.0 * ahead * (ahead * ahead - target) + decay * ahead;
            squares[at] = 0.99 * squares[at] + 0.01 * gradient * gradient;
            velocity[at] = 0.9 * velocity[at] - 0.02 * gradient / squares[at].sqrt();
            weights[at] += velocity[at];
        }
        expected.push((0..6).map(|at| weights[at] + 0.9 * velocity[at]).collect());
    }
    for engine in engines().into_iter().filter(has_own_update) {
        assert_follows(&trajectory(stochastic("rmsprop-nesterov"), engine), &expected, &engine.to_string());
    }
}

#[test]
fn adam_sgd_is_adam_until_the_validation_loss_stalls_and_then_momentum() {
    for (losses, same_as) in [([1.0, 1.1, 0.9, 1.0], "adam"), ([1.0, 0.9, 0.95, 0.9], "momentum")] {
        let mut optimizer = stochastic("adam-sgd");
        losses.into_iter().for_each(|loss| optimizer.observe_validation(loss));
        assert_eq!(trajectory(optimizer, PLAIN), trajectory(stochastic(same_as), PLAIN));
    }
}

#[test]
fn schedules_follow_pytorch() {
    let cases: BTreeMap<String, Vec<f64>> =
        serde_json::from_str(include_str!("../fixtures/schedules.json")).unwrap();
    for (name, expected) in cases {
        let schedule: Schedule = serde_json::from_value(name.into()).unwrap();
        for (step, expected) in expected.iter().enumerate() {
            assert!((schedule.factor(step, 20) / expected - 1.0).abs() < 1e-4, "{schedule:?}, step {step}");
        }
    }
}

/// Half of `(w - LOWEST)' * CURVATURE * (w - LOWEST)`.
struct Quadratic;

const LOWEST: [f32; 4] = [1.0, -2.0, 0.5, 3.0];
const CURVATURE: [[f32; 4]; 4] =
    [[9.0, 2.0, 0.0, 1.0], [2.0, 4.0, -1.0, 0.0], [0.0, -1.0, 2.0, 0.5], [1.0, 0.0, 0.5, 1.0]];

impl Objective for Quadratic {
    fn evaluate(&mut self, weights: Vec<f32>) -> Point {
        let along = |row: &[f32]| (0..4).map(|at| row[at] * (weights[at] - LOWEST[at])).sum::<f32>();
        let gradient: Vec<f32> = CURVATURE.iter().map(|row| along(row)).collect();
        Point { loss: f64::from(along(&gradient)) / 2.0, gradient, weights }
    }
}

fn miss_after(steps: usize, mut descent: impl Descent) -> f32 {
    let end = (0..steps)
        .fold(Quadratic.evaluate(vec![0.0; 4]), |point, _| descent.step(&mut Quadratic, point, 1.0));
    distance(&end.weights, &LOWEST)
}

#[test]
fn newton_solves_a_quadratic_in_one_undamped_step() {
    let newton = |damping| Newton { learning_rate: 1.0, damping, iterations: 4, difference: 0.1 };
    assert!(miss_after(1, newton(0.0)) < 1e-3 && miss_after(1, newton(1.0)) > 0.1);
}

#[test]
fn conjugate_gradients_solve_a_quadratic_of_four_variables_in_four_steps() {
    for formula in [Formula::PolakRibiere, Formula::FletcherReeves] {
        let [three, four] = [3, 4].map(|steps| miss_after(steps, ConjugateGradient::new(formula, 0.1, 6)));
        assert!(three > 1e-2 && four < 1e-4, "{formula:?}: {three}, {four}");
    }
}

#[test]
fn gradient_descent_steps_down_the_gradient() {
    let start = Quadratic.evaluate(vec![0.0; 4]);
    let expected: Vec<f32> = start.gradient.iter().map(|slope| -0.05 * slope).collect();
    let end = GradientDescent { learning_rate: 0.1 }.step(&mut Quadratic, start, 0.5);
    assert!(distance(&end.weights, &expected) < 1e-6);
}
