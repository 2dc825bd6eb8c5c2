//! What the methods that work on the whole loss share, and the simplest of them.

/// Weights with their loss and its gradient.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub weights: Vec<f32>,
    pub loss: f64,
    pub gradient: Vec<f32>,
}

/// A function to minimise.
pub trait Objective {
    fn evaluate(&mut self, weights: Vec<f32>) -> Point;
}

pub trait Descent {
    /// One step from `start`, with the learning rate times `factor`.
    fn step(&mut self, objective: &mut dyn Objective, start: Point, factor: f64) -> Point;

    /// The number and the vectors that it carries from step to step, to save or to restore.
    fn memory(&mut self) -> (&mut f64, Option<&mut Vec<Vec<f32>>>);
}

/// One step down the gradient.
pub struct GradientDescent {
    pub learning_rate: f64,
}

impl Descent for GradientDescent {
    fn step(&mut self, objective: &mut dyn Objective, start: Point, factor: f64) -> Point {
        objective.evaluate(moved(&start.weights, -self.learning_rate * factor, &start.gradient))
    }

    fn memory(&mut self) -> (&mut f64, Option<&mut Vec<Vec<f32>>>) {
        (&mut self.learning_rate, None)
    }
}

pub(super) fn dot(left: &[f32], right: &[f32]) -> f64 {
    left.iter().zip(right).map(|(left, right)| f64::from(*left) * f64::from(*right)).sum()
}

/// `start + distance * direction`.
pub(super) fn moved(start: &[f32], distance: f64, direction: &[f32]) -> Vec<f32> {
    start.iter().zip(direction).map(|(start, direction)| start + distance as f32 * direction).collect()
}

pub(super) fn negated(values: &[f32]) -> Vec<f32> {
    values.iter().map(|value| -value).collect()
}
