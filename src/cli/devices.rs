//! `evocnn devices`

use evocnn::kernels::Cpu;
use serde_json::json;

use super::output::{Output, printable, table};

pub fn run() -> Output {
    let (cpu, threads) = (Cpu::available()[0], std::thread::available_parallelism().map_or(1, usize::from));
    let own = (
        ["cpu".to_owned(), format!("{cpu:?}, threads: {threads}")],
        json!({ "device": "cpu", "instructions": cpu.instructions, "bf16": cpu.bf16, "threads": threads }),
    );
    let ndarray = cfg!(feature = "ndarray").then(|| {
        (
            ["ndarray", "Burn's plain operations; slow, for cross-checking"].map(str::to_owned),
            json!({ "device": "ndarray" }),
        )
    });
    let (rows, devices): (Vec<_>, Vec<_>) = [own].into_iter().chain(gpus()).chain(ndarray).unzip();
    let hint = match rows.iter().any(|[device, _]| device.starts_with("gpu")) {
        true => "",
        false if cfg!(feature = "gpu") => {
            "No GPU was found; on Linux it needs libvulkan1 and its Vulkan driver."
        }
        false => "For GPUs, install with: cargo install --locked --path . --features gpu",
    };
    let rows = rows.iter().map(|row| row.each_ref().map(|cell| printable(cell)));
    Output {
        text: format!("{}\n\n{hint}", table(["--device", "is"], rows, 2)),
        json: json!({ "devices": devices }),
    }
}

type Entry = ([String; 2], serde_json::Value);

#[cfg(feature = "gpu")]
fn gpus() -> Vec<Entry> {
    let entry = |(number, adapter): (usize, evocnn::gpu::Adapter)| {
        let (device, mut json) = (format!("gpu:{number}"), json!(adapter));
        json["device"] = device.clone().into();
        let kind = if adapter.software { "; software, runs on the CPU" } else { "" };
        ([device, format!("{} ({}{kind})", adapter.name, adapter.api)], json)
    };
    evocnn::gpu::adapters().into_iter().enumerate().map(entry).collect()
}

#[cfg(not(feature = "gpu"))]
fn gpus() -> Vec<Entry> {
    Vec::new()
}
