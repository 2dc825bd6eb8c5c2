//! bf16 values with f32 sums, on AVX-512 BF16.

use std::arch::x86_64::*;
use std::mem::transmute;

use fearless_simd::{Avx512, f32x16, prelude::*};

use super::arithmetic::Arithmetic;
use super::lanes::{Lanes, Line};

type Vector = f32x16<Avx512>;

/// Proof that the CPU has AVX-512 BF16. Each `unsafe` block below relies on it, and otherwise only
/// reinterprets one 512-bit vector as another, for which every bit pattern is valid.
#[derive(Clone, Copy)]
pub struct Bf16(Avx512);

impl Bf16 {
    pub fn detect(simd: Avx512) -> Option<Self> {
        is_x86_feature_detected!("avx512bf16").then_some(Self(simd))
    }

    /// Rounds to 32 bf16: those of `low`, then those of `high`.
    #[inline(always)]
    fn round(self, low: Vector, high: Vector) -> __m512i {
        // SAFETY: see `Bf16`.
        unsafe { transmute::<__m512bh, __m512i>(_mm512_cvtne2ps_pbh(high.into(), low.into())) }
    }

    #[inline(always)]
    fn vector(self, bits: __m512i) -> Vector {
        // SAFETY: see `Bf16`.
        unsafe { _mm512_castsi512_ps(bits) }.simd_into(self.0)
    }
}

impl Arithmetic for Bf16 {
    type Simd = Avx512;
    type Cell = Line;
    const PAIR: usize = 2;
    const REGISTERS: usize = 32;

    #[inline(always)]
    fn simd(self) -> Avx512 {
        self.0
    }

    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        // All the features of the `Avx512` token, without which its operations would not be inlined.
        #[target_feature(enable = "avx512bf16,adx,aes,avx512bitalg,avx512bw,avx512cd,avx512dq,avx512f")]
        #[target_feature(enable = "avx512ifma,avx512vbmi,avx512vbmi2,avx512vl,avx512vnni,avx512vpopcntdq")]
        #[target_feature(enable = "bmi1,bmi2,cmpxchg16b,fma,fxsr,gfni,lzcnt,movbe,pclmulqdq,popcnt,rdrand")]
        #[target_feature(enable = "rdseed,sha,vaes,vpclmulqdq,xsave,xsavec,xsaveopt,xsaves")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: see `Bf16`.
        unsafe { enabled(body) }
    }

    #[inline(always)]
    fn load(self, cell: &Line) -> Lanes<Avx512> {
        // A bf16 is the upper half of an f32.
        let [low, high] = self.group_by_image([self.splat(0.0), Vector::load_array_ref(self.0, &cell.0)]);
        Lanes(low, high)
    }

    #[inline(always)]
    fn store(self, values: Lanes<Avx512>) -> Line {
        // SAFETY: see `Bf16`.
        let bits = unsafe {
            // The order that `group_by_image` undoes: it works within each 128 bits.
            _mm512_permutexvar_epi64(
                _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7),
                self.round(values.0, values.1),
            )
        };
        Line(self.vector(bits).to_array())
    }

    #[inline(always)]
    fn multiply_add(self, left: Vector, right: Vector, sum: Vector) -> Vector {
        // SAFETY: see `Bf16`.
        unsafe {
            let left = transmute::<__m512, __m512bh>(left.into());
            let right = transmute::<__m512, __m512bh>(right.into());
            _mm512_dpbf16_ps(sum.into(), left, right).simd_into(self.0)
        }
    }

    #[inline(always)]
    fn group_by_image(self, [first, second]: [Vector; 2]) -> [Vector; 2] {
        // SAFETY: see `Bf16`.
        unsafe {
            let (first, second) = (_mm512_castps_si512(first.into()), _mm512_castps_si512(second.into()));
            [
                self.vector(_mm512_unpacklo_epi16(first, second)),
                self.vector(_mm512_unpackhi_epi16(first, second)),
            ]
        }
    }

    #[inline(always)]
    fn zip_words(self, first: Vector, second: Vector) -> Vector {
        const ORDER: [u16; 32] = [
            0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
            29, 14, 30, 15, 31,
        ];
        // SAFETY: see `Bf16`.
        self.vector(unsafe {
            _mm512_permutexvar_epi16(transmute::<[u16; 32], __m512i>(ORDER), self.round(first, second))
        })
    }

    #[inline(always)]
    fn chain_words(self, first: Vector, second: Vector) -> Vector {
        self.vector(self.round(first, second))
    }
}
