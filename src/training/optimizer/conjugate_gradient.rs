//! Nonlinear conjugate gradients with a line search.

use serde::{Deserialize, Serialize};

use super::descent::{Descent, Objective, Point, dot, moved, negated};

/// The strong Wolfe conditions: the share of the promised fall to reach, and of the slope that may remain.
const LEAST_FALL: f64 = 1e-4;
const MOST_SLOPE: f64 = 0.1;

/// How much of the last direction the next one keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Formula {
    #[default]
    PolakRibiere,
    FletcherReeves,
}

pub struct ConjugateGradient {
    formula: Formula,
    /// Where the next line search looks first.
    distance: f64,
    /// The most evaluations of a line search.
    evaluations: usize,
    /// The last direction, and the gradient that it started from; or nothing.
    last: Vec<Vec<f32>>,
}

impl ConjugateGradient {
    pub fn new(formula: Formula, first_distance: f64, evaluations: usize) -> Self {
        Self { formula, distance: first_distance, evaluations, last: Vec::new() }
    }

    fn direction(&self, gradient: &[f32]) -> Vec<f32> {
        let steepest = negated(gradient);
        let [direction, before] = &self.last[..] else { return steepest };
        let shared = if self.formula == Formula::PolakRibiere { dot(gradient, before) } else { 0.0 };
        let kept = ((dot(gradient, gradient) - shared) / dot(before, before)).max(0.0);
        Some(moved(&steepest, kept, direction)).filter(|it| dot(it, gradient) < 0.0).unwrap_or(steepest)
    }

    /// The lowest point found along `direction`, and how far it is. Each guess is where the slope would vanish
    /// if it were linear, so on a quadratic the second is exact.
    fn search(
        &self,
        objective: &mut dyn Objective,
        start: &Point,
        direction: &[f32],
    ) -> Option<(f64, Point)> {
        let first_slope = dot(&start.gradient, direction);
        // Distances with their slopes: the furthest known to descend, and the nearest known to be too far.
        let (mut near, mut far) = ((0.0, first_slope), None);
        let (mut distance, mut best) = (self.distance, None::<(f64, Point)>);
        for attempt in 0..self.evaluations {
            let point = objective.evaluate(moved(&start.weights, distance, direction));
            let slope = dot(&point.gradient, direction);
            let has_fallen = point.loss <= start.loss + LEAST_FALL * distance * first_slope;
            if has_fallen && best.as_ref().is_none_or(|(_, best)| point.loss <= best.loss) {
                best = Some((distance, point));
            }
            if attempt > 0 && has_fallen && slope.abs() <= MOST_SLOPE * first_slope.abs() {
                break;
            }
            let secant = near.0 - near.1 * (distance - near.0) / (slope - near.1);
            if has_fallen && slope < 0.0 {
                near = (distance, slope);
            } else {
                far = Some(distance);
            }
            distance = match far {
                _ if secant > near.0 && secant <= far.unwrap_or(20.0 * near.0) => secant,
                Some(far) => near.0.midpoint(far),
                None => 4.0 * near.0,
            };
        }
        best
    }
}

impl Descent for ConjugateGradient {
    fn step(&mut self, objective: &mut dyn Objective, start: Point, _factor: f64) -> Point {
        let direction = self.direction(&start.gradient);
        let Some((distance, end)) = self.search(objective, &start, &direction) else {
            (self.distance, self.last) = (self.distance / 10.0, Vec::new());
            return start;
        };
        (self.distance, self.last) = (distance, vec![direction, start.gradient]);
        end
    }

    fn memory(&mut self) -> (&mut f64, Option<&mut Vec<Vec<f32>>>) {
        (&mut self.distance, Some(&mut self.last))
    }
}
