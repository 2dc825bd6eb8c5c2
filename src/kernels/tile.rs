//! The register tile of convolutions and dense layers: up to 12 outputs for the images of a block.
//!
//! A *step* loads two lines of inputs, broadcasts one word of weights for each output, and multiplies.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

use super::arithmetic::{Arithmetic, Register};
use super::lanes::{LANES, Line, WORDS, Wide, words, words_mut};

/// The most outputs of a tile: each has two registers of sums, and a step needs three more.
pub const fn widest<A: Arithmetic>() -> usize {
    if A::REGISTERS >= 32 { 12 } else { 6 }
}

/// Evaluates `$body` with the constant `$name` equal to `$width`, which is at most the constant `$most`.
macro_rules! with_constant {
    ($name:ident = $width:expr, at most $most:expr => $body:expr) => {
        $crate::kernels::tile::with_constant!(@ $name, $width, $most, $body, 1 2 3 4 5 6 7 8 9 10 11 12)
    };
    (@ $name:ident, $width:expr, $most:expr, $body:expr, $($value:literal)*) => {
        match $width {
            $($value => {
                const $name: usize = $value;
                if const { $name <= $most } { $body } else { unreachable!("too wide a tile") }
            })*
            _ => unreachable!("too wide a tile"),
        }
    };
}
pub(super) use with_constant;

/// A loop over runs of steps. Strides count lines.
#[derive(Clone, Copy)]
pub struct Repeat {
    pub count: usize,
    pub input_stride: usize,
    pub panel_stride: usize,
}

impl Repeat {
    pub const ONCE: Self = Self { count: 1, input_stride: 0, panel_stride: 0 };
}

/// The steps that one tile sums: `rows` x `runs` runs of `steps` each.
#[derive(Clone, Copy)]
pub struct Reach {
    pub input_start: usize,
    pub panel_start: usize,
    pub rows: Repeat,
    pub runs: Repeat,
    pub steps: usize,
}

/// `earlier` plus the sums over `reach`, for the `M` outputs that start at word `column` of `panel`.
#[inline(always)]
pub fn sums<A: Arithmetic, const M: usize>(
    a: A,
    input: &[Line],
    (panel, column): (&[Line], usize),
    reach: Reach,
    earlier: Option<&[Wide]>,
) -> [Wide; M] {
    assert!(column <= WORDS - M);
    let mut result = [Wide::zeroed(); M];
    // Narrow registers take the block's lanes in several turns.
    for turn in 0..LANES / (2 * A::REGISTER_WORDS) {
        let mut sums: [[Register<A>; 2]; M] = [[a.splat(0.0); 2]; M];
        if let Some(earlier) = earlier {
            let earlier = &earlier[..M];
            for m in 0..M {
                sums[m] =
                    [a.register(words(&earlier[m]), 2 * turn), a.register(words(&earlier[m]), 2 * turn + 1)];
            }
        }
        for row in 0..reach.rows.count {
            let mut input_at = reach.input_start + row * reach.rows.input_stride;
            let mut panel_at = reach.panel_start + row * reach.rows.panel_stride;
            for _ in 0..reach.runs.count {
                let (inputs, _) = input[input_at..][..2 * reach.steps].as_chunks::<2>();
                for (stored, weights) in inputs.iter().zip(&panel[panel_at..][..reach.steps]) {
                    let stored = words(stored);
                    let values =
                        a.group_by_image([a.register(stored, 2 * turn), a.register(stored, 2 * turn + 1)]);
                    for m in 0..M {
                        let weight = a.splat(weights.0[column + m]);
                        sums[m][0] = a.multiply_add(values[0], weight, sums[m][0]);
                        sums[m][1] = a.multiply_add(values[1], weight, sums[m][1]);
                    }
                }
                input_at += reach.runs.input_stride;
                panel_at += reach.runs.panel_stride;
            }
        }
        for m in 0..M {
            for half in 0..2 {
                let at = (2 * turn + half) * A::REGISTER_WORDS;
                sums[m][half].store_slice(&mut words_mut(&mut result[m])[at..][..A::REGISTER_WORDS]);
            }
        }
    }
    result
}
