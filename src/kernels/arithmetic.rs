//! What a kernel needs to know of an instruction level and a precision. Kernels are written once, over this.

use bytemuck::Pod;
use fearless_simd::{f32x16, prelude::*, u32x16};

use super::lanes::{LANES, Lanes, Wide};

/// One native vector register of 32-bit words.
pub type Register<A> = <<A as Arithmetic>::Simd as Simd>::f32s;

/// The default methods are those of f32, where a word is one value.
pub trait Arithmetic: Copy + Send + Sync + 'static {
    type Simd: Simd;
    /// One stored value for each image of a block.
    type Cell: Pod + Send + Sync;
    /// The values in a word, which one multiplication sums.
    const PAIR: usize;
    /// The vector registers of the machine, which bound a tile.
    const REGISTERS: usize;
    const CELL_WORDS: usize = LANES / Self::PAIR;
    const REGISTER_WORDS: usize = <Register<Self> as SimdBase<Self::Simd>>::LEN;

    fn simd(self) -> Self::Simd;

    /// Runs `body` with this level's instructions enabled. All that it calls must be inlined into it.
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R;

    fn load(self, cell: &Self::Cell) -> Lanes<Self::Simd>;

    fn store(self, values: Lanes<Self::Simd>) -> Self::Cell;

    /// Adds to `sum` the products of the values in each word.
    #[inline(always)]
    fn multiply_add(
        self,
        left: Register<Self>,
        right: Register<Self>,
        sum: Register<Self>,
    ) -> Register<Self> {
        left.mul_add(right, sum)
    }

    /// Regroups two stored registers so that each word holds the values of one image.
    #[inline(always)]
    fn group_by_image(self, stored: [Register<Self>; 2]) -> [Register<Self>; 2] {
        stored
    }

    /// Words that hold `first[i]` and, if there is room, `second[i]`.
    fn zip_words(self, first: f32x16<Self::Simd>, second: f32x16<Self::Simd>) -> f32x16<Self::Simd>;

    /// Words that hold all of `first` and then, if there is room, all of `second`.
    fn chain_words(self, first: f32x16<Self::Simd>, second: f32x16<Self::Simd>) -> f32x16<Self::Simd>;

    #[inline(always)]
    fn splat(self, word: f32) -> Register<Self> {
        Register::<Self>::splat(self.simd(), word)
    }

    /// The register numbered `index` in `words`.
    #[inline(always)]
    fn register(self, words: &[f32], index: usize) -> Register<Self> {
        Register::<Self>::from_slice(
            self.simd(),
            &words[index * Self::REGISTER_WORDS..][..Self::REGISTER_WORDS],
        )
    }
}

/// Runs a block with the instructions of an [`Arithmetic`] enabled.
macro_rules! vectorized {
    ($arithmetic:expr, $body:expr) => {
        $arithmetic.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use vectorized;

/// Arithmetic in f32 at any level.
#[derive(Clone, Copy)]
pub struct Single<S, const REGISTERS: usize> {
    pub simd: S,
    /// Whether to round all that is multiplied to bf16, so that a run keeps its precision on a CPU without it.
    pub rounds: bool,
}

impl<S: Simd, const REGISTERS: usize> Single<S, REGISTERS> {
    /// To the nearest bf16, and of two to the even one.
    #[inline(always)]
    fn round(self, values: f32x16<S>) -> f32x16<S> {
        if !self.rounds {
            return values;
        }
        let bits = values.bitcast::<u32x16<S>>();
        ((bits + ((bits >> 16) & 1) + 0x7fff) & 0xffff_0000).bitcast()
    }
}

impl<S: Simd, const REGISTERS: usize> Arithmetic for Single<S, REGISTERS> {
    type Simd = S;
    type Cell = Wide;
    const PAIR: usize = 1;
    const REGISTERS: usize = REGISTERS;

    #[inline(always)]
    fn simd(self) -> S {
        self.simd
    }

    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        self.simd.vectorize(body)
    }

    #[inline(always)]
    fn load(self, cell: &Wide) -> Lanes<S> {
        Lanes::load(self.simd, cell)
    }

    #[inline(always)]
    fn store(self, values: Lanes<S>) -> Wide {
        Lanes(self.round(values.0), self.round(values.1)).to_wide()
    }

    #[inline(always)]
    fn zip_words(self, first: f32x16<S>, _second: f32x16<S>) -> f32x16<S> {
        self.round(first)
    }

    #[inline(always)]
    fn chain_words(self, first: f32x16<S>, _second: f32x16<S>) -> f32x16<S> {
        self.round(first)
    }
}
