//! What only a GPU has to show. `layers.rs` holds its arithmetic to the other engines'.

use std::time::Instant;

use evocnn::genome::Task;
use evocnn::gpu::Gpu;
use evocnn::kernels::{Cpu, Targets};
use evocnn::network::{Backend, Engine};
use rand::RngExt;

use crate::layers::{Results, random_networks, run};
use crate::{distance, genome, network, random};

fn shader() -> Engine {
    Engine::Shader(Gpu::open(0).unwrap())
}

fn results(arch: &str, task: Task, images: usize, engine: Engine) -> Results {
    let rng = &mut random(1);
    let pixels: Vec<u8> = (0..images * task.input.values()).map(|_| rng.random()).collect();
    let labels: Vec<u32> = (0..images).map(|_| rng.random_range(0..task.classes as u32)).collect();
    let targets = Targets { labels: &labels, class_weights: None, smoothing: 0.1 };
    run(network(&genome(arch, task), task, &[]), engine, task, &pixels, targets)
}

fn assert_agrees_with_the_cpu(arch: &str, task: Task, images: usize, engine: Engine) {
    let cpu = Engine::Kernels(Cpu::available().into_iter().find(|cpu| !cpu.bf16).unwrap());
    let [found, expected] = [engine, cpu].map(|engine| results(arch, task, images, engine));
    let off = [distance(&found.logits, &expected.logits), distance(&found.gradient, &expected.gradient)];
    assert!(off[0] < 1e-4 && off[1] < 5e-3, "{arch}, {engine}: {off:?}");
}

#[test]
fn networks_of_many_tiles_and_split_sums_agree_with_the_cpu() {
    let task = Task { input: [3, 20, 22].into(), classes: 37 };
    for (arch, images) in [("c70k3-mp2-c66k5-sc40k3+1-ap2-fc600", 9), ("c9k5s2-tc33k4s2-mp3-gap", 150)] {
        assert_agrees_with_the_cpu(arch, task, images, shader());
    }
}

#[test]
fn burns_plain_operations_on_wgpu_agree_with_the_cpu() {
    let engine = Engine::Plain(Backend::Wgpu(Gpu::open(0).unwrap()));
    assert_agrees_with_the_cpu("c4k3-mp2-fc5", Task { input: [1, 6, 6].into(), classes: 3 }, 4, engine);
}

#[test]
fn twenty_networks_need_one_shader_and_sharing_its_launches_changes_no_bit() {
    let networks: Vec<_> =
        random_networks(20).map(|(genome, task)| (genome.architecture().to_string(), task)).collect();
    let gradient = |(arch, task): &(String, Task)| results(arch, *task, 9, shader()).gradient;
    println!("compiling at the start: {:?}", Gpu::open(0).unwrap().compile_time);
    let alone = networks.iter().enumerate().map(|(index, network)| {
        let (started, gradient) = (Instant::now(), gradient(network));
        println!(
            "network {}: {:?}, shaders so far: {}",
            index + 1,
            started.elapsed(),
            Gpu::shaders_compiled()
        );
        gradient
    });
    let alone: Vec<_> = alone.collect();
    for (networks, alone) in networks.chunks(4).zip(alone.chunks(4)) {
        std::thread::scope(|scope| {
            for (network, alone) in networks.iter().zip(alone) {
                scope.spawn(|| assert!(gradient(network) == *alone, "{}", network.0));
            }
        });
    }
    assert_eq!(Gpu::shaders_compiled(), 1);
}

#[test]
fn a_network_too_large_for_the_adapter_is_refused() {
    let task = Task { input: [1, 64, 64].into(), classes: 2 };
    let stepper = network(&genome("c64k3-gap", task), task, &[]).into_stepper(shader(), 4096, Vec::new());
    assert!(stepper.is_err_and(|error| error.to_string().contains("out of GPU memory")));
}
