//! The `[compute]` table of a config.

use serde::{Deserialize, Serialize};

use super::Device;
use crate::kernels::{Cpu, Instructions};
use crate::network::{Backend, Engine};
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

/// Where trainings run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Executor {
    Local,
    Slurm,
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
    pub executor: Executor,
    pub device: Device,
    pub precision: Precision,
    instructions: Level,
}

impl ComputeSettings {
    /// Makes `auto` what it is on this machine. Every other CPU can compute in that too; other devices have only f32.
    pub(super) fn resolve_precision(&mut self) -> Result<()> {
        if self.device != Device::Cpu {
            self.precision = Precision::F32;
        } else if self.precision == Precision::Auto {
            let bf16 = matches!(self.engine()?, Engine::Kernels(cpu) if cpu.bf16);
            self.precision = if bf16 { Precision::Bf16 } else { Precision::F32 };
        }
        Ok(())
    }

    /// The fastest engine of this machine that the settings allow.
    pub fn engine(&self) -> Result<Engine> {
        match self.device {
            Device::Cpu => self.cpu_engine(),
            #[cfg(feature = "gpu")]
            Device::Gpu(number) => {
                let gpu = crate::gpu::Gpu::open(number)?;
                Ok(if self.instructions == Level::Plain {
                    Engine::Plain(Backend::Wgpu(gpu))
                } else {
                    Engine::Shader(gpu)
                })
            }
            #[cfg(feature = "ndarray")]
            Device::NdArray => Ok(Engine::Plain(Backend::NdArray)),
            #[cfg(not(all(feature = "gpu", feature = "ndarray")))]
            lacking => {
                let feature = if lacking == Device::NdArray { "ndarray" } else { "gpu" };
                Err(Error::Setting(format!(
                    "this evocnn was built without --device {feature}. In its source folder, install one that has it:\n  \
                     cargo install --locked --path . --features {feature}"
                )))
            }
        }
    }

    fn cpu_engine(&self) -> Result<Engine> {
        let wanted = match self.instructions {
            Level::Plain if self.precision == Precision::Bf16 => {
                return Err(Error::Setting(
                    "compute.instructions = \"plain\" has no bf16; use --precision f32".to_owned(),
                ));
            }
            Level::Plain => return Ok(Engine::Plain(Backend::Flex)),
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
