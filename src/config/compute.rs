//! The `[compute]` table of a config.

use serde::{Deserialize, Serialize};

use crate::kernels::{Cpu, Instructions};
use crate::network::Engine;
use crate::{Error, Result};

/// What products are computed in. Sums and weights are always f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Precision {
    /// bf16 if the CPU has instructions for it, else f32.
    Auto,
    F32,
    Bf16,
}

/// The instructions to compute with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    /// The best that the CPU has.
    Auto,
    Avx512,
    Avx2,
    Sse2,
    Neon,
    /// Burn's plain operations instead of our kernels.
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComputeSettings {
    pub precision: Precision,
    instructions: Level,
}

impl ComputeSettings {
    /// The fastest engine of this machine that the settings allow.
    pub fn engine(&self) -> Result<Engine> {
        let wanted = match self.instructions {
            Level::Plain if self.precision == Precision::Bf16 => {
                return Err(Error::Setting(
                    "compute.instructions = \"plain\" has no bf16; use --precision f32".to_owned(),
                ));
            }
            Level::Plain => return Ok(Engine::Plain),
            Level::Auto => None,
            Level::Avx512 => Some(Instructions::Avx512),
            Level::Avx2 => Some(Instructions::Avx2),
            Level::Sse2 => Some(Instructions::Sse2),
            Level::Neon => Some(Instructions::Neon),
        };
        let available = Cpu::available();
        let precise =
            |cpu: &Cpu| self.precision == Precision::Auto || cpu.bf16 == (self.precision == Precision::Bf16);
        let chosen =
            available.iter().find(|cpu| wanted.is_none_or(|level| level == cpu.instructions) && precise(cpu));
        chosen.copied().map(Engine::Kernels).ok_or_else(|| {
            Error::Setting(format!(
                "this CPU lacks the level that compute.instructions asks for; it has {}. Use --set compute.instructions=auto",
                available[0].instructions
            ))
        })
    }
}
