//! The `[slurm]` table of a config.

use serde::{Deserialize, Serialize};

use super::{Device, TimeLimit};
use crate::genome::Limit;

/// `configs/default.toml` describes each key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SlurmSettings {
    pub partition: String,
    pub account: String,
    pub time: TimeLimit,
    pub cores: usize,
    pub memory: Limit,
    pub gpus: usize,
    pub options: Vec<String>,
    pub tasks: usize,
    pub task_seconds: f64,
    pub attempts: usize,
}

impl SlurmSettings {
    pub(super) fn check(&self) -> Result<(), String> {
        match self.options.iter().find(|option| !option.starts_with('-') || option.starts_with("--wrap")) {
            Some(option) => {
                Err(format!("slurm.options has {option:?}; expected options such as \"--qos=long\""))
            }
            None => Ok(()),
        }
    }

    /// What each task asks `sbatch` for.
    pub(crate) fn sbatch_options(&self, device: Device) -> Vec<String> {
        let named = |name: &str| Some(name.to_owned()).filter(|name| !name.is_empty());
        let asks_itself =
            self.options.iter().any(|option| option.starts_with("--gres") || option.starts_with("--gpus"));
        let gpus = self.gpus.max(usize::from(matches!(device, Device::Gpu(_)) && !asks_itself));
        let values = [
            ("--partition=", named(&self.partition)),
            ("--account=", named(&self.account)),
            ("--time=", self.time.0.map(|time| time.as_secs().div_ceil(60).max(1).to_string())),
            ("--cpus-per-task=", Some(self.cores.to_string())),
            ("--mem=", self.memory.0.map(|bytes| format!("{}M", bytes.div_ceil(1_000_000)))),
            ("--gres=gpu:", (gpus > 0).then(|| gpus.to_string())),
        ];
        let own = values.into_iter().filter_map(|(option, value)| Some(format!("{option}{}", value?)));
        own.chain(self.options.iter().cloned()).collect()
    }
}
