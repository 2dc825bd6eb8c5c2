//! Losing a device ends it for the whole process, so this test has one to itself.
#![cfg(feature = "gpu")]

use std::sync::atomic::{AtomicUsize, Ordering};

use evocnn::config::{Layer, Settings};
use evocnn::gpu::Gpu;
use evocnn::search::{Event, RunFolder};
use evocnn::{Error, Runner};

#[test]
fn a_search_that_loses_its_gpu_keeps_its_candidates_and_goes_on_with_the_cpu() {
    let (folder, scored) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
    let small = "compute.device=gpu data.dataset=rectangles data.image_size=8 evolution.population=4 seed=1 \
                 evolution.generations=2 space.max_macs=20k fitness.epochs=0.3 training.epochs=1 training.augment=none";
    let layers = [Layer::open("quick"), Layer::from_assignments(&Vec::from_iter(small.split_whitespace()))];
    let lose = |event: Event| {
        if matches!(event, Event::Scored(count) if scored.fetch_add(count, Ordering::Relaxed) + count == 4) {
            Gpu::open(0).unwrap().destroy();
        }
    };
    let search = Runner::new()
        .out(folder.path())
        .on_event(&lose)
        .evolve(Settings::from_layers(layers.map(Result::unwrap)).unwrap());
    assert!(matches!(search, Err(Error::Device(_))), "{search:?}");
    let mut kept = Vec::new();
    RunFolder::open(folder.path())
        .unwrap()
        .read_candidates(|candidate| kept.push(candidate.fitness.diverged))
        .unwrap();
    assert_eq!(kept, [false; 4]);

    let on_the_cpu = Layer::from_assignments(&["compute.device=cpu"]).unwrap();
    assert_eq!(
        Runner::new().resume_with(folder.path(), None, &on_the_cpu).unwrap().search.unwrap().generations,
        2
    );
}
