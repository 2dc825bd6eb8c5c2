//! Bounded simulated binary crossover (Deb and Agrawal, 1995).

use rand::prelude::*;

use crate::genome::Interval;

/// Two children spread around the parents' mean. A larger `index` keeps them closer to the parents.
/// Near a bound, the spread is drawn from the part of its distribution that stays inside.
pub fn simulated_binary(
    [first, second]: [f64; 2],
    bounds: Interval,
    index: f64,
    rng: &mut impl Rng,
) -> [f64; 2] {
    let (low, high) = (first.min(second), first.max(second));
    if high - low < 1e-12 {
        return [first, second];
    }
    let draw: f64 = rng.random();
    let spread = |room: f64| {
        let mass = 2.0 - (1.0 + 2.0 * room / (high - low)).powf(-(index + 1.0));
        let base = if draw * mass <= 1.0 { draw * mass } else { 1.0 / (2.0 - draw * mass) };
        base.powf(1.0 / (index + 1.0))
    };
    let (mean, half) = (low.midpoint(high), (high - low) / 2.0);
    let lower = (mean - half * spread(low - bounds.min)).max(bounds.min);
    let upper = (mean + half * spread(bounds.max - high)).min(bounds.max);
    if rng.random() { [lower, upper] } else { [upper, lower] }
}
