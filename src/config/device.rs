//! `compute.device`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Written `cpu`, `gpu`, `gpu:N` or `ndarray`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Device {
    Cpu,
    Gpu(usize),
    /// Burn's plain operations on `burn-ndarray`.
    NdArray,
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu(0)),
            "ndarray" => Ok(Self::NdArray),
            _ => (text.strip_prefix("gpu:").and_then(|number| number.parse().ok()).map(Self::Gpu))
                .ok_or_else(|| format!("{text:?} is no device; expected cpu, gpu, gpu:N or ndarray")),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Gpu(number) => write!(f, "gpu:{number}"),
            Self::NdArray => f.write_str("ndarray"),
        }
    }
}

impl TryFrom<String> for Device {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Device> for String {
    fn from(device: Device) -> Self {
        device.to_string()
    }
}
