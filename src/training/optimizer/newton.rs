//! Damped Newton steps without a Hessian (Martens, 2010).

use super::descent::{Descent, Objective, Point, dot, moved, negated};

/// How often a step that raises the loss is halved before it is given up.
const HALVINGS: i32 = 6;

pub struct Newton {
    /// The share of the Newton step that is tried first.
    pub learning_rate: f64,
    /// Added to the Hessian's diagonal; adapted after each step as Levenberg and Marquardt do.
    pub damping: f64,
    /// The most Hessian-vector products of a step.
    pub iterations: usize,
    /// How far apart the two gradients of a product are taken.
    pub difference: f64,
}

impl Newton {
    /// `(Hessian + damping) * direction`.
    fn product(&self, objective: &mut dyn Objective, at: &Point, direction: &[f32]) -> Vec<f32> {
        let distance = self.difference / dot(direction, direction).sqrt();
        let nearby = objective.evaluate(moved(&at.weights, distance, direction));
        let changes =
            nearby.gradient.iter().zip(&at.gradient).map(|(there, here)| (there - here) / distance as f32);
        changes.zip(direction).map(|(change, direction)| change + self.damping as f32 * direction).collect()
    }

    /// Solves `(Hessian + damping) * step = -gradient` by conjugate gradients, for as long as the loss curves
    /// upward. `None` if it does not even along the gradient.
    fn solve(&self, objective: &mut dyn Objective, at: &Point) -> Option<Vec<f32>> {
        let mut residual = negated(&at.gradient);
        let (mut direction, mut step) = (residual.clone(), vec![0.0; residual.len()]);
        let initial = dot(&residual, &residual);
        let mut squared = initial;
        for iteration in 0..self.iterations {
            if squared <= 1e-12 * initial {
                break;
            }
            let product = self.product(objective, at, &direction);
            let curvature = dot(&direction, &product);
            if curvature.is_nan() || curvature <= 0.0 {
                return (iteration > 0).then_some(step);
            }
            step = moved(&step, squared / curvature, &direction);
            residual = moved(&residual, -squared / curvature, &product);
            let before = std::mem::replace(&mut squared, dot(&residual, &residual));
            direction = moved(&residual, squared / before, &direction);
        }
        Some(step)
    }
}

impl Descent for Newton {
    fn step(&mut self, objective: &mut dyn Objective, start: Point, factor: f64) -> Point {
        let step = self.solve(objective, &start).unwrap_or_else(|| negated(&start.gradient));
        let slope = dot(&start.gradient, &step);
        for halvings in 0..=HALVINGS {
            let share = self.learning_rate * factor * 0.5_f64.powi(halvings);
            let end = objective.evaluate(moved(&start.weights, share, &step));
            if end.loss < start.loss {
                // The fall that the quadratic model promised, given that the step solves it.
                let achieved = (end.loss - start.loss) / (slope * (share - share * share / 2.0));
                if halvings > 0 || achieved < 0.25 {
                    self.damping *= 1.5;
                } else if achieved > 0.75 {
                    self.damping /= 1.5;
                }
                return end;
            }
        }
        self.damping *= 4.0;
        start
    }

    fn memory(&mut self) -> (&mut f64, Option<&mut Vec<Vec<f32>>>) {
        (&mut self.damping, None)
    }
}
