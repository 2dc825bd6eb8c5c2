//! Run-time choice of instruction level and precision, and the kernels' entry points.

use std::fmt;

use fearless_simd::Level;
use serde::{Deserialize, Serialize};

use super::arithmetic::Single;
use super::plan::Plan;
use super::scorer;
use super::trainer::{Trainer, Workspace};
use super::update::{self, Update};

/// A level of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Instructions {
    /// AVX-512 as of Ice Lake and Zen 4.
    Avx512,
    /// AVX2 with FMA.
    Avx2,
    /// What every x86-64 has.
    Sse2,
    /// What every 64-bit Arm has.
    Neon,
}

impl fmt::Display for Instructions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Copy)]
enum Choice {
    #[cfg(target_arch = "x86_64")]
    Avx512Bf16(super::bf16::Bf16),
    #[cfg(target_arch = "x86_64")]
    Avx512(Single<fearless_simd::Avx512, 32>),
    #[cfg(target_arch = "x86_64")]
    Avx2(Single<fearless_simd::Avx2, 16>),
    #[cfg(target_arch = "x86_64")]
    Sse2(Single<fearless_simd::Sse2, 16>),
    #[cfg(target_arch = "aarch64")]
    Neon(Single<fearless_simd::Neon, 32>),
}

macro_rules! dispatch {
    ($cpu:expr, $arithmetic:ident => $body:expr) => {
        match $cpu.choice {
            #[cfg(target_arch = "x86_64")]
            Choice::Avx512Bf16($arithmetic) => $body,
            #[cfg(target_arch = "x86_64")]
            Choice::Avx512($arithmetic) => $body,
            #[cfg(target_arch = "x86_64")]
            Choice::Avx2($arithmetic) => $body,
            #[cfg(target_arch = "x86_64")]
            Choice::Sse2($arithmetic) => $body,
            #[cfg(target_arch = "aarch64")]
            Choice::Neon($arithmetic) => $body,
        }
    };
}

/// An instruction level and a precision that this machine has.
#[derive(Clone, Copy)]
pub struct Cpu {
    choice: Choice,
    /// The level in use.
    pub instructions: Instructions,
    /// Whether products are of bf16 values; sums and weights are always f32.
    pub bf16: bool,
}

impl Cpu {
    /// Every way that this machine can compute, fastest first. Never empty.
    pub fn available() -> Vec<Cpu> {
        let level = Level::new();
        let cpu =
            |instructions, bf16, choice: Option<Choice>| Some(Cpu { choice: choice?, instructions, bf16 });
        #[cfg(target_arch = "x86_64")]
        let (native, singles) =
            (level.as_avx512().and_then(super::bf16::Bf16::detect).map(Choice::Avx512Bf16), |rounds| {
                [
                    (
                        Instructions::Avx512,
                        level.as_avx512().map(|simd| Choice::Avx512(Single { simd, rounds })),
                    ),
                    (Instructions::Avx2, level.as_avx2().map(|simd| Choice::Avx2(Single { simd, rounds }))),
                    (Instructions::Sse2, level.as_sse2().map(|simd| Choice::Sse2(Single { simd, rounds }))),
                ]
            });
        #[cfg(target_arch = "aarch64")]
        let (native, singles) = (None, |rounds| {
            [(Instructions::Neon, level.as_neon().map(|simd| Choice::Neon(Single { simd, rounds })))]
        });
        let others = [false, true].map(|bf16| singles(bf16).map(|(level, choice)| cpu(level, bf16, choice)));
        [cpu(Instructions::Avx512, true, native)]
            .iter()
            .chain(others.as_flattened())
            .flatten()
            .copied()
            .collect()
    }

    /// A workspace that trains `plan` on batches of up to `batch_size` images.
    pub fn trainer(self, plan: &Plan, batch_size: usize) -> Box<dyn Trainer> {
        dispatch!(self, arithmetic => Box::new(Workspace::new(arithmetic, plan, batch_size)))
    }

    /// The logits of each image, with BatchNorm folded into the weights. [`Plan`] describes the slices.
    pub fn logits(
        self,
        plan: &Plan,
        parameters: &[&[f32]],
        statistics: &[&[f32]],
        images: &[&[u8]],
    ) -> Vec<f32> {
        dispatch!(self, arithmetic => scorer::logits(arithmetic, plan, parameters, statistics, images))
    }

    /// Updates `weights` and both of their moments in one pass.
    pub fn update(self, update: Update, weights: &mut [f32], gradient: &[f32], moments: [&mut [f32]; 2]) {
        dispatch!(self, arithmetic => update::apply(arithmetic, update, (weights, gradient, moments)))
    }
}

impl fmt::Debug for Cpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.instructions, if self.bf16 { "bf16" } else { "f32" })
    }
}
