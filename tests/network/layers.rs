//! Outputs and gradients of every kind of layer.

use std::collections::BTreeMap;

use burn::module::Module;
use evocnn::config::{Layer, Settings};
use evocnn::data::{Augmentation, Batch, Examples, ImageShape};
use evocnn::evolution::Habitat;
use evocnn::evolution::initialization::random_genome;
use evocnn::genome::{Genome, Task};
use evocnn::kernels::{Pass, Rule, Targets, Update};
use evocnn::network::{Engine, Lesson, Network};
use evocnn::training::optimizer::Method;
use rand::RngExt;
use serde::Deserialize;

use crate::{PLAIN, distance, engines, genome, is_bf16, network, random, settings, wave};

/// What one batch gives. The logits are under the running statistics that the batch left.
#[derive(Deserialize)]
pub struct Results {
    pub loss: f32,
    pub gradient: Vec<f32>,
    pub logits: Vec<f32>,
}

fn examples(task: Task, pixels: &[u8], labels: &[u32]) -> Examples {
    let [channels, height, width] = task.input.into();
    Examples::new(ImageShape { channels, height, width }, pixels.to_vec(), labels.to_vec())
}

pub fn run(mut network: Network, engine: Engine, task: Task, pixels: &[u8], targets: Targets) -> Results {
    let (images, momentum, seed) = (Vec::from_iter(pixels.chunks(task.input.values())), 0.1, 7);
    let (pool, picks) = (examples(task, pixels, targets.labels), Vec::from_iter(0..images.len() as u32));
    let lesson =
        Lesson { batch: Batch { pools: [&pool; 2], picks: &picks, changes: &[] }, targets, momentum, seed };
    let mut stepper = network.clone().into_stepper(engine, images.len() + 3, Vec::new()).unwrap();
    stepper.step(lesson, Update::still(Rule::Momentum { momentum: 0.0, nesterov: false }, 1)).unwrap();
    let gradient: Vec<f32> =
        stepper.moments().unwrap().iter().step_by(2).flat_map(|it| it.to_vec()).collect();
    if let Engine::Kernels(cpu) = engine {
        let mut learner = network.learner(cpu, images.len() + 3);
        let (loss, _) = network.loss(&mut learner, Pass { images: &images, targets, momentum, seed });
        assert!(
            distance(&network.weights.flatten_gradients(&loss.backward()), &gradient) < 1e-5,
            "through autodiff"
        );
    }
    let loss = stepper.take_loss().unwrap().sum as f32 / images.len() as f32;
    Results { loss, gradient, logits: stepper.network().unwrap().logits(engine, &images).unwrap() }
}

#[test]
fn every_engine_takes_the_same_augmented_steps_with_every_optimiser() {
    let (task, rng) = (Task { input: [3, 9, 9].into(), classes: 4 }, &mut random(0));
    let pixels: Vec<u8> = (0..21 * task.input.values()).map(|_| rng.random()).collect();
    let labels: Vec<u32> = (0..21).map(|index| index % 4).collect();
    let (first, second) = pixels.split_at(11 * task.input.values());
    let pools = [examples(task, first, &labels[..11]), examples(task, second, &labels[11..])];
    let augmentation: Augmentation = "shift,mirror,flip,turn,tilt,zoom,light".parse().unwrap();
    let changes: Vec<_> = (0..8).map(|_| augmentation.draw(pools[0].shape(), rng)).collect();
    let start = network(&genome("c5k3-mp2-fc7", task), task, &[]);
    for name in ["sgd", "momentum", "nesterov", "adagrad", "rmsprop", "rmsprop-nesterov", "adam", "adamw"] {
        let chosen = settings(&[&format!("optimizer.name={name}"), "optimizer.weight_decay=0.1"]);
        let moved = |engine: Engine| {
            let Method::Stochastic(mut optimizer) = chosen.optimizer.method() else { unreachable!() };
            let mut stepper = start.clone().into_stepper(engine, 8, Vec::new()).unwrap();
            for picks in Vec::from_iter((0..21).map(|index| index * 8 % 21)).chunks(8) {
                let batch = Batch { pools: pools.each_ref(), picks, changes: &changes[..picks.len()] };
                let targets = Targets { labels: &batch.labels(), class_weights: None, smoothing: 0.1 };
                stepper
                    .step(Lesson { batch, targets, momentum: 0.1, seed: 1 }, optimizer.next_update(1.0))
                    .unwrap();
                // As after a checkpoint.
                let moments = stepper.moments().unwrap().iter().map(|moment| moment.to_vec()).collect();
                stepper = stepper.network().unwrap().into_stepper(engine, 8, moments).unwrap();
            }
            let weights = stepper.network().unwrap().weights.flatten();
            Vec::from_iter(weights.iter().zip(start.weights.flatten()).map(|(now, before)| now - before))
        };
        let expected = moved(PLAIN);
        for engine in engines().into_iter().filter(|engine| !is_bf16(*engine)) {
            let off = distance(&moved(engine), &expected);
            assert!(off < 2e-3, "{name}, {engine}: {off}");
        }
    }
}

#[test]
fn fixed_cases_agree_with_pytorch() {
    let cases: BTreeMap<String, Results> =
        serde_json::from_str(include_str!("../fixtures/layers.json")).unwrap();
    let task = Task { input: [2, 7, 6].into(), classes: 3 };
    let pixels: Vec<u8> = wave(5 * task.input.values(), 0.11).map(|it| (127.5 + 127.5 * it) as u8).collect();
    let targets = Targets { labels: &[0, 1, 2, 0, 1], class_weights: None, smoothing: 0.1 };
    for (arch, expected) in cases {
        let mut network = network(&genome(&arch, task), task, &[]);
        network.weights.assign(&wave(expected.gradient.len(), 0.37).map(|it| it as f32).collect::<Vec<_>>());
        for engine in engines().into_iter().filter(|engine| !is_bf16(*engine)) {
            let found = run(network.clone(), engine, task, &pixels, targets);
            assert!((found.loss - expected.loss).abs() < 1e-4, "{arch}, {engine}: loss {}", found.loss);
            assert!(distance(&found.gradient, &expected.gradient) < 2e-4, "{arch}, {engine}: gradient");
            assert!(distance(&found.logits, &expected.logits) < 1e-4, "{arch}, {engine}: logits");
        }
    }
}

/// Small networks with every kind of layer, on odd inputs.
pub fn random_networks(count: u64) -> impl Iterator<Item = (Genome, Task)> {
    let small = [
        "space.max_macs=40k",
        "space.weight_std={min=0.2,max=0.5}",
        "space.conv.count={min=1,max=3}",
        "space.conv.maps=[1,2,3,5,13,17,33]",
        "space.conv.size={min=1,max=4}",
        "space.conv.stride=[1,2,3]",
        "space.pool.count={min=0,max=2}",
        "space.pool.stride=[1,2,3]",
        "space.dense.count={min=0,max=2}",
        "space.dense.neurons=[3,17,35]",
    ];
    let space = |extra: &[&str]| {
        let layers =
            [Layer::open("all-layers"), Layer::from_assignments(&small), Layer::from_assignments(extra)];
        Settings::from_layers(layers.map(Result::unwrap)).unwrap().space
    };
    // Skip connections and fused pooling are too rare in the widest space.
    let plainer = ["space.conv.stride=1", "space.conv.padding=['same']", "space.pool.stride=[]"];
    let spaces = [space(&[]), space(&plainer)];
    (0..count).map(move |seed| {
        let rng = &mut random(seed);
        let input = [rng.random_range(1..4), rng.random_range(4..10), rng.random_range(4..10)].into();
        let task = Task { input, classes: rng.random_range(2..14) };
        (random_genome(&Habitat::new(spaces[seed as usize % 2].clone(), task, 1), rng).unwrap(), task)
    })
}

#[test]
fn random_networks_agree_with_burns_plain_operations_at_every_level() {
    let (rng, mut bf16_distances) = (&mut random(0), Vec::new());
    for ((genome, task), images) in random_networks(72).zip([7, 1, 19, 32, 33, 5].into_iter().cycle()) {
        let (arch, network) = (genome.architecture(), network(&genome, task, &["init.name=evolved"]));
        let pixels: Vec<u8> = (0..images * task.input.values()).map(|_| rng.random()).collect();
        let labels: Vec<u32> = (0..images).map(|_| rng.random_range(0..task.classes as u32)).collect();
        let weights: Vec<f32> = (0..task.classes).map(|_| rng.random_range(0.5..2.0)).collect();
        let targets = Targets { labels: &labels, class_weights: Some(&weights), smoothing: 0.1 };
        let expected = run(network.clone(), PLAIN, task, &pixels, targets);
        let mut rounded = network.clone();
        let coarse = network.weights.flatten().into_iter().map(|it| half::bf16::from_f32(it).to_f32());
        rounded.weights.assign(&Vec::from_iter(coarse));
        let swing = distance(&run(rounded, PLAIN, task, &pixels, targets).gradient, &expected.gradient);
        for engine in engines().into_iter().skip(1) {
            let found = run(network.clone(), engine, task, &pixels, targets);
            let tolerance = if is_bf16(engine) { 0.05 } else { 1e-4 };
            assert!(distance(&[found.loss], &[expected.loss]) < tolerance, "{arch}, {engine}: loss");
            assert!(distance(&found.logits, &expected.logits) < tolerance, "{arch}, {engine}: logits");
            let off = distance(&found.gradient, &expected.gradient);
            if is_bf16(engine) {
                bf16_distances.push(off);
            }
            // Rounding to bf16 flips a few ReLUs and maxima, each of which moves a small network's gradient.
            // In an ill-conditioned one, rounding just the weights gives a larger swing.
            assert!(
                off < if is_bf16(engine) { f32::max(0.35, 3.0 * swing) } else { 2e-3 },
                "{arch}, {engine}: gradient off by {off}"
            );
        }
    }
    assert!(2 * bf16_distances.iter().filter(|off| **off > 0.05).count() <= bf16_distances.len());
}

#[test]
fn the_parameter_count_is_burns_own() {
    for (genome, task) in random_networks(200) {
        let counted = network(&genome, task, &[]).weights.num_params() as u64;
        assert_eq!(genome.blueprint(task).unwrap().parameters(), counted, "{}", genome.architecture());
    }
}
