//! What does the arithmetic.

use std::fmt;

use burn::tensor::Device;

#[cfg(feature = "gpu")]
use crate::gpu::Gpu;
use crate::kernels::Cpu;

/// The most trainings that share a GPU.
pub(crate) const GPU_LANES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub enum Engine {
    /// Our own kernels.
    Kernels(Cpu),
    /// Our own shader, on Burn's wgpu backend.
    #[cfg(feature = "gpu")]
    Shader(&'static Gpu),
    /// Burn's plain operations, which are slow, and the reference for the others.
    Plain(Backend),
}

#[derive(Clone, Copy, Debug)]
pub enum Backend {
    Flex,
    #[cfg(feature = "ndarray")]
    NdArray,
    #[cfg(feature = "gpu")]
    Wgpu(&'static Gpu),
}

impl Backend {
    pub(super) fn device(self) -> Device {
        match self {
            Self::Flex => Device::flex(),
            #[cfg(feature = "ndarray")]
            #[allow(deprecated, reason = "a second implementation is what it is wanted for")]
            Self::NdArray => Device::ndarray(),
            #[cfg(feature = "gpu")]
            Self::Wgpu(gpu) => gpu.burn_device(),
        }
    }
}

impl Engine {
    /// The memory of its GPU, if it trains many networks on one.
    pub(crate) fn gpu_bytes(self) -> Option<u64> {
        match self {
            #[cfg(feature = "gpu")]
            Self::Shader(gpu) => Some(gpu.bytes()),
            _ => None,
        }
    }

    /// What the user must be told of it.
    pub fn warning(self) -> Option<String> {
        match self {
            #[cfg(feature = "gpu")]
            Self::Shader(gpu) | Self::Plain(Backend::Wgpu(gpu)) if gpu.adapter.software => Some(format!(
                "{} is a software driver that runs on the CPU; --device cpu is much faster.",
                gpu.adapter.name
            )),
            _ => None,
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kernels(cpu) => write!(f, "{cpu:?}"),
            #[cfg(feature = "gpu")]
            Self::Shader(gpu) => write!(f, "{gpu:?}"),
            Self::Plain(backend) => write!(f, "Burn's plain operations on {backend:?}"),
        }
    }
}
