//! Bounded polynomial mutation (Deb, 2001).

use rand::prelude::*;

use crate::genome::Interval;

/// `value` moved up or down, never past a bound. A larger `index` makes smaller moves.
pub fn polynomial(value: f64, Interval { min, max }: Interval, index: f64, rng: &mut impl Rng) -> f64 {
    if min == max {
        return value;
    }
    let (sign, room) = if rng.random() { (1.0, max - value) } else { (-1.0, value - min) };
    let draw: f64 = rng.random();
    let base = draw + (1.0 - draw) * (1.0 - room / (max - min)).powf(index + 1.0);
    (value + sign * (1.0 - base.powf(1.0 / (index + 1.0))) * (max - min)).clamp(min, max)
}
