//! The adapters of this machine, and the one that a process is to use.

use burn::backend::wgpu::wgpu::{AdapterInfo, Backend, DeviceType, Instance, InstanceDescriptor};
use burn::cubecl::future::block_on;
use burn::cubecl::wgpu::{WgpuDevice, WgpuDeviceKind};
use serde::Serialize;

use crate::{Error, Result};

/// Where Slurm names the cards of a job. Vulkan heeds none of them.
const ASSIGNMENTS: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"];

#[derive(Clone, Debug, Serialize)]
pub struct Adapter {
    pub name: String,
    /// Vulkan, Metal or DirectX 12.
    pub api: String,
    /// Whether it is a driver that computes on the CPU.
    pub software: bool,
    #[serde(skip)]
    pub(super) device: WgpuDevice,
}

/// Each card once: discrete ones first, in the order of their PCI addresses, and software last.
pub fn adapters() -> Vec<Adapter> {
    let (instance, mut found) = (Instance::new(InstanceDescriptor::new_without_display_handle()), Vec::new());
    // The order in which Burn looks for an API that has a card.
    for api in [Backend::Vulkan, Backend::Metal, Backend::Dx12] {
        let infos: Vec<_> =
            block_on(instance.enumerate_adapters(api.into())).iter().map(|it| it.get_info()).collect();
        let has_card = infos.iter().any(|info| info.device_type != DeviceType::Cpu);
        if has_card || found.is_empty() {
            found = infos;
        }
        if has_card {
            break;
        }
    }
    let describe = |(at, info): (usize, &AdapterInfo)| {
        let index = found[..at].iter().filter(|other| other.device_type == info.device_type).count();
        let (rank, kind) = match info.device_type {
            DeviceType::DiscreteGpu => (0, WgpuDeviceKind::DiscreteGpu(index)),
            DeviceType::IntegratedGpu => (1, WgpuDeviceKind::IntegratedGpu(index)),
            DeviceType::VirtualGpu => (2, WgpuDeviceKind::VirtualGpu(index)),
            DeviceType::Other => (3, WgpuDeviceKind::Other(index)),
            DeviceType::Cpu => (4, WgpuDeviceKind::Cpu),
        };
        let (name, api, software) =
            (info.name.clone(), info.backend.to_string(), kind == WgpuDeviceKind::Cpu);
        (
            (rank, info.device_pci_bus_id.clone()),
            Adapter { name, api, software, device: WgpuDevice::new(kind) },
        )
    };
    let mut ranked: Vec<_> = found.iter().enumerate().map(describe).collect();
    ranked.sort_by(|left, right| left.0.cmp(&right.0));
    ranked.into_iter().map(|(_, adapter)| adapter).collect()
}

/// The adapter `gpu:<number>`. In a Slurm job, the number counts the cards that the job was given.
pub(super) fn choose(number: usize) -> Result<Adapter> {
    let all = adapters();
    if all.is_empty() {
        return Err(Error::Device(
            "no GPU was found. The usual cause is a missing driver: on Linux, the Vulkan loader (libvulkan1) and the \
             card's Vulkan driver, which containers and compute-only installations often lack. Or use --device cpu"
                .to_owned(),
        ));
    }
    let given =
        std::env::var_os("SLURM_JOB_ID").and(ASSIGNMENTS.iter().find_map(|name| std::env::var(name).ok()));
    let cards = all.iter().filter(|adapter| !adapter.software).count();
    let index = given.map_or(Ok(number), |given| assigned(&given, number, cards))?;
    let missing =
        || Error::Setting(format!("there is no gpu:{number}; `evocnn devices` lists the {} here", all.len()));
    all.get(index).cloned().ok_or_else(missing)
}

/// The index of a job's card, where Slurm has `given` it a list of them and the node shows so many `cards`.
fn assigned(given: &str, number: usize, cards: usize) -> Result<usize> {
    let names: Vec<_> = given.split(',').collect();
    // A node that hides the cards of other jobs shows only these, whatever they are called.
    let index =
        if names.len() == cards { Some(number) } else { names.get(number).and_then(|it| it.parse().ok()) };
    index.filter(|index| *index < cards).ok_or_else(|| {
        Error::Device(format!(
            "Slurm gave this job the GPUs {given:?}, and gpu:{number} of those is not among the {cards} that Vulkan \
             shows on this node"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::assigned;

    #[test]
    fn a_job_gets_its_own_card_or_none() {
        let found = |given, number, cards| assigned(given, number, cards).ok();
        assert_eq!(
            [found("2", 0, 4), found("1,3", 1, 4), found("3", 0, 1), found("GPU-f0", 0, 1)],
            [2, 3, 0, 0].map(Some)
        );
        assert_eq!([found("2", 1, 4), found("0", 0, 0), found("GPU-f0", 0, 4)], [None; 3]);
    }
}
