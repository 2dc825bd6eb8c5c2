//! Vectors in memory and in registers.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, prelude::*};

/// The images of one block.
pub const LANES: usize = 32;
/// The 32-bit words of a [`Line`].
pub const WORDS: usize = 16;

/// One cache line. A word holds an f32 or two bf16.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f32; WORDS]);

/// One f32 for each image of a block.
pub type Wide = [Line; 2];

/// The words of any run of lines.
#[inline(always)]
pub fn words<T: Pod>(lines: &T) -> &[f32] {
    bytemuck::must_cast_slice(std::slice::from_ref(lines))
}

/// The words of any run of lines, to write.
#[inline(always)]
pub fn words_mut<T: Pod>(lines: &mut T) -> &mut [f32] {
    bytemuck::must_cast_slice_mut(std::slice::from_mut(lines))
}

/// The first 16 of `values`, with zeros for any that are missing.
#[inline(always)]
pub fn load_padded<S: Simd>(simd: S, values: &[f32]) -> f32x16<S> {
    match values.first_chunk() {
        Some(whole) => f32x16::load_array_ref(simd, whole),
        None => {
            let mut padded = [0.0; WORDS];
            padded[..values.len()].copy_from_slice(values);
            f32x16::load_array(simd, padded)
        }
    }
}

/// Transposes 16 x 16 words by four perfect shuffles.
#[inline(always)]
pub fn transpose<S: Simd>(rows: [f32x16<S>; WORDS]) -> [f32x16<S>; WORDS] {
    #[inline(always)]
    fn shuffle<S: Simd>(rows: [f32x16<S>; WORDS]) -> [f32x16<S>; WORDS] {
        let mut shuffled = rows;
        for i in 0..WORDS / 2 {
            (shuffled[2 * i], shuffled[2 * i + 1]) = rows[i].interleave(rows[i + WORDS / 2]);
        }
        shuffled
    }
    shuffle(shuffle(shuffle(shuffle(rows))))
}

/// One f32 for each image of a block, in registers.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd>(pub f32x16<S>, pub f32x16<S>);

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(f32x16::splat(simd, value), f32x16::splat(simd, value))
    }

    #[inline(always)]
    pub fn load(simd: S, wide: &Wide) -> Self {
        Self(f32x16::load_array_ref(simd, &wide[0].0), f32x16::load_array_ref(simd, &wide[1].0))
    }

    /// 1 in the lanes of `block` that hold one of `images` images, else 0.
    #[inline(always)]
    pub fn used(simd: S, block: usize, images: usize) -> Self {
        let mut mask = Wide::zeroed();
        words_mut(&mut mask)[..LANES.min(images - block * LANES)].fill(1.0);
        Self::load(simd, &mask)
    }

    #[inline(always)]
    pub fn to_wide(self) -> Wide {
        [Line(self.0.to_array()), Line(self.1.to_array())]
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: f32, addend: Self) -> Self {
        Self(self.0.mul_add(factor, addend.0), self.1.mul_add(factor, addend.1))
    }

    /// `self * scale + shift`.
    #[inline(always)]
    pub fn affine(self, scale: f32, shift: f32) -> Self {
        Self(self.0.mul_add(scale, shift), self.1.mul_add(scale, shift))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }

    /// Negative values become zero; NaN stays, so that a diverged network shows in its loss.
    #[inline(always)]
    pub fn relu(self) -> Self {
        Self::splat(self.0.simd, 0.0).max(self)
    }

    /// `then` where `self > other`, else `otherwise`.
    #[inline(always)]
    pub fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(
            self.0.simd_gt(other.0).select(then.0, otherwise.0),
            self.1.simd_gt(other.1).select(then.1, otherwise.1),
        )
    }

    /// `self` where `test == value`, else zero.
    #[inline(always)]
    pub fn where_equal(self, test: Self, value: f32) -> Self {
        let zero = f32x16::splat(self.0.simd, 0.0);
        Self(test.0.simd_eq(value).select(self.0, zero), test.1.simd_eq(value).select(self.1, zero))
    }
}

macro_rules! lane_wise {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd> $operator for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0), self.1.$method(other.1))
            }
        }
        impl<S: Simd> $operator<f32> for Lanes<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                Self(self.0.$method(other), self.1.$method(other))
            }
        }
    )*};
}
lane_wise!(Add add, Sub sub, Mul mul);
