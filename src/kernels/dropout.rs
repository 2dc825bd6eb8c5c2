//! Dropout whose mask is a hash of the position, so that no pass has to store it.

use fearless_simd::{f32x16, prelude::*, u32x16};

use super::arithmetic::{Arithmetic, vectorized};
use super::lanes::{LANES, Lanes, WORDS};
use super::maps::Maps;

/// Chris Wellons's `lowbias32`, for one number or a vector of them.
macro_rules! hash {
    ($value:expr, $multiply:expr) => {{
        let value = $value;
        let value = $multiply(value ^ (value >> 16), 0x7feb_352d_u32);
        let value = $multiply(value ^ (value >> 15), 0x846c_a68b_u32);
        value ^ (value >> 16)
    }};
}

/// The mask of one stage in one step.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    pub seed: u32,
    pub threshold: u32,
    pub kept_factor: f32,
}

impl Dropout {
    /// A mask that drops the share `rate`.
    pub fn new(rate: f32, step_seed: u32, stage: usize) -> Self {
        Self {
            seed: hash!(step_seed.wrapping_add(stage as u32), u32::wrapping_mul),
            threshold: (f64::from(rate) * f64::from(u32::MAX)) as u32,
            kept_factor: 1.0 / (1.0 - rate),
        }
    }

    /// What multiplies the value at `position` of a batch that is `[image][row][column][channel]`.
    pub fn factor(&self, position: usize) -> f32 {
        let hash = hash!(self.seed.wrapping_add(position as u32), u32::wrapping_mul);
        if hash >= self.threshold { self.kept_factor } else { 0.0 }
    }

    #[inline(always)]
    fn factors<S: Simd>(&self, positions: u32x16<S>) -> f32x16<S> {
        let hash = hash!(positions + self.seed, std::ops::Mul::mul);
        let (kept, dropped) = (f32x16::splat(hash.simd, self.kept_factor), f32x16::splat(hash.simd, 0.0));
        hash.simd_ge(self.threshold).select(kept, dropped)
    }

    /// Masks values or their gradients.
    pub(super) fn apply<A: Arithmetic>(&self, a: A, maps: &mut Maps<A::Cell>) {
        let (height, length) = (maps.extent.height, maps.row_length());
        maps.for_each_row(8, |number, row| {
            let mut starts = [0; LANES];
            for (lane, start) in starts.iter_mut().enumerate() {
                *start = (((number / height * LANES + lane) * height + number % height) * length) as u32;
            }
            vectorized!(a, {
                let low = u32x16::from_slice(a.simd(), &starts[..WORDS]);
                let high = u32x16::from_slice(a.simd(), &starts[WORDS..]);
                for (at, cell) in (0_u32..).zip(row) {
                    *cell = a.store(a.load(cell) * Lanes(self.factors(low + at), self.factors(high + at)));
                }
            })
        });
    }
}
