//! What a run decides for itself: its size, its winner, its augmentation and its regularisation.

use std::fs;

use image::{GrayImage, Luma};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::Value;

use crate::runs::candidates;
use crate::{Folder, TINY};

fn config(folder: &Folder, run: &str) -> toml::Table {
    folder.text(&format!("{run}/config.toml")).parse().unwrap()
}

#[test]
fn a_run_under_the_clock_is_repeated_exactly_by_its_config() {
    let folder = Folder::new();
    folder.draw_lines("lines", 300, 0);
    for (run, command) in [
        ("short", "evolve --time 1ms"),
        ("long", "evolve --time 3s"),
        ("paper", "evolve --time 2s --config paper"),
    ] {
        folder.run(&format!("{command} --dataset lines --out {run}"));
        assert_eq!(config(&folder, run)["budget"]["time"].as_str(), Some("none"));
        folder.run(&format!("evolve --config {run}/config.toml --threads 1 --out {run}-again"));
        for file in ["best.json", "model.safetensors", "candidates.jsonl", "config.toml"] {
            assert!(
                folder.read(&format!("{run}/{file}")) == folder.read(&format!("{run}-again/{file}")),
                "{run}/{file}"
            );
        }
    }
    folder.run("train long --time 1s --out timed");
    folder.run("train timed --out repeated");
    assert!(folder.read("timed/model.safetensors") == folder.read("repeated/model.safetensors"));
}

#[test]
fn a_time_that_one_generation_of_whole_passes_would_overrun_is_refused() {
    Folder::new().assert_fails(
        "evolve --dataset mnist --optimizer newton --time 1ms",
        2,
        &["newton", "--time of at least"],
    );
}

#[test]
fn without_a_clock_more_data_gets_fewer_epochs_and_the_threads_change_nothing() {
    let folder = Folder::new();
    folder.draw_lines("lines", 100, 0);
    let search = "evolve --set budget.work=50G --seed 1";
    let note = &folder.run(&format!("{search} --dataset mnist-basic --out large"))[1];
    assert!(note.contains("This takes about"), "{note}");
    folder.run(&format!("{search} --dataset lines --threads 1 --out small"));
    folder.run(&format!("{search} --dataset lines --threads 2 --out shared"));
    assert_eq!(config(&folder, "small"), config(&folder, "shared"));
    let [large, small] = ["large", "small"].map(|run| config(&folder, run));
    for table in ["fitness", "training"] {
        assert!(large[table]["epochs"].as_float().unwrap() < small[table]["epochs"].as_float().unwrap());
    }
}

#[test]
fn the_play_off_chooses_the_winner_from_candidates_within_the_limits() {
    let folder = Folder::new();
    folder.draw_lines("lines", 200, 0);
    folder.run("train --arch c4k3-mp2 --dataset lines --epochs 1 --out old");
    let more = "--set fitness.finalists=3 --augment none --max-params 900 --start-from old c5k2-gap";
    let evolved = folder.json(&format!("evolve --dataset lines {TINY} --seed 1 --out run {more}"));
    let all = candidates(&folder, "run");
    assert_eq!([&all[0]["arch"], &all[1]["arch"]], ["c4k3-mp2", "c5k2-gap"]);
    assert!(all.iter().all(|it| it["parameters"].as_u64() <= Some(900)));
    let trials: Vec<Value> =
        folder.text("run/trials.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    let best =
        trials.iter().min_by_key(|it| it["fitness"]["soft_error"].as_f64().unwrap().to_bits()).unwrap();
    assert_eq!((trials.len(), &best["arch"]), (3, &evolved["best"]["arch"]));

    fs::remove_dir_all(folder.path("old")).unwrap();
    folder.run("evolve --config run/config.toml --out again");
    assert!(folder.read("run/best.json") == folder.read("again/best.json"));
}

#[test]
fn dropout_is_for_long_trainings_and_acts_as_if_it_were_spelled_out() {
    let folder = Folder::new();
    folder.draw_lines("lines", 100, 0);
    let train = |run: &str, flags: &str| {
        let output =
            folder.json(&format!("train --dataset lines --augment none --seed 1 --out {run} {flags}"));
        (output["dropout"].as_f64().unwrap(), folder.text(&format!("{run}/epochs.jsonl")))
    };
    assert_eq!(train("short", "--arch c8k3-mp2 --epochs 5").0, 0.0);
    let (rate, history) = train("long", "--arch c8k3-mp2 --epochs 40");
    assert!(rate > train("narrow", "--arch c2k3-mp2 --epochs 40").0);
    let without = "--epochs 40 --set training.dropout=0";
    assert_eq!(train("spelled", &format!("--arch c8k3-mp2-do{rate} {without}")).1, history);
    assert_ne!(train("plain", &format!("--arch c8k3-mp2 {without}")).1, history);

    let augmented = folder.json("train --dataset lines --arch c8k3-mp2 --epochs 40 --augment shift");
    assert!(augmented["dropout"].as_f64().unwrap() < rate);
    assert_eq!(folder.json("decode long")["arch"], "c8k3-mp2");
    assert_eq!(folder.json("train long")["dropout"], rate);
    assert_eq!(folder.json("train long --epochs 2")["dropout"], 0.0);
    assert_eq!(folder.json("train long --set training.epochs=2")["dropout"], 0.0);
    assert_eq!(folder.json("train long --augment shift")["dropout"], augmented["dropout"]);
    fs::copy(folder.path("narrow/best.json"), folder.path("long/other.json")).unwrap();
    assert!(folder.json("train long/other.json")["dropout"].as_f64().unwrap() < rate);
}

#[test]
fn large_maps_are_pooled_globally_where_the_space_allows_it() {
    let folder = Folder::new();
    folder.draw_lines("lines", 60, 0);
    let search = "evolve --dataset lines --config quick --seed 1 --max-macs 150k --set space.pool.count.max=0 \
                  --set fitness.epochs=0.1 --set training.epochs=1";
    let share_pooled = |run: &str, setting: &str| {
        folder.run(&format!("{search} --set space.{setting} --out {run}"));
        let all = candidates(&folder, run);
        all.iter().filter(|it| it["arch"].as_str().unwrap().contains("gap")).count() as f64 / all.len() as f64
    };
    // The images have 144 pixels.
    assert_eq!(share_pooled("over", "max_flattened=143"), 1.0);
    assert!(share_pooled("within", "max_flattened=144") < 1.0);
    assert_eq!(share_pooled("barred", "global_pool=[false]"), 0.0);
}

#[test]
fn weight_decay_falls_with_a_trainings_length_unless_it_is_given() {
    let folder = Folder::new();
    folder.draw_lines("lines", 100, 0);
    let train = |run: &str, flags: &str| {
        folder.run(&format!("train {flags} --out {run}"));
        (
            config(&folder, run)["training"]["weight_decay"].as_float(),
            folder.read(&format!("{run}/epochs.jsonl")),
        )
    };
    let first = "--arch c4k3 --dataset lines --augment none --set optimizer.learning_rate=0.5 --epochs";
    assert_eq!(train("short", &format!("{first} 2")).0, Some(0.4));
    let (Some(decay), history) = train("long", "short --epochs 40") else { panic!("no decay") };
    assert!(decay < 0.4);
    assert_eq!(train("longer", "long --epochs 80").0, Some(decay / 2.0));
    assert!(train("given", &format!("long --set optimizer.weight_decay={decay}")) == (None, history.clone()));
    assert!(train("usual", "long --set optimizer.weight_decay=0.4").1 != history);
}

#[test]
fn augmentation_takes_what_keeps_a_class_and_leaves_what_changes_it() {
    // The class is whether a patch lies in the upper or the lower half.
    let (folder, mut rng) = (Folder::new(), Xoshiro256PlusPlus::seed_from_u64(0));
    for (split, count) in [("train", 60), ("val", 400), ("test", 4)] {
        for index in 0..count {
            // Training sees it only on the left.
            let (left, top) = (if split == "train" { 1 } else { [1, 8][index / 2 % 2] }, [1, 8][index % 2]);
            let is_lit = |x, y| (left..left + 3).contains(&x) && (top..top + 3).contains(&y);
            let image = GrayImage::from_fn(12, 12, |x, y| {
                Luma([rng.random_range(0..150) + 100 * u8::from(is_lit(x, y))])
            });
            fs::create_dir_all(folder.path(&format!("patches/{split}/{top}"))).unwrap();
            image.save(folder.path(&format!("patches/{split}/{top}/{index}.png"))).unwrap();
        }
    }
    let train = "train --arch c4k3-mp2 --dataset patches --epochs 60 --seed 1";
    let [chosen, plain] = ["auto", "none"].map(|it| folder.json(&format!("{train} --augment {it}")));
    let names = chosen["augment"].as_str().unwrap();
    assert!(names.contains("mirror") && !names.contains("flip") && !names.contains("turn"), "{names}");
    assert!(chosen["validation_error"].as_f64().unwrap() + 0.1 < plain["validation_error"].as_f64().unwrap());
}
