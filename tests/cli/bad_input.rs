//! Each mistake gets a message that names it, and loses nothing.

use std::fs;

use crate::{Folder, TINY};

fn with_a_run() -> Folder {
    let folder = Folder::new();
    folder.draw_lines("lines", 40, 0);
    folder.run("train --arch c4k3-mp2 --dataset lines --epochs 1 --out run");
    folder
}

#[test]
fn wrong_usage_exits_with_2_and_starts_no_run() {
    let folder = Folder::new();
    fs::write(folder.path("mine.toml"), "[evolution]\nsize = 3\n").unwrap();
    let cases: [(&str, &[&str]); 10] = [
        ("evolve", &["--dataset"]),
        ("evolve --dataset MB --time 90", &["\"90\"", "90s"]),
        ("evolve --dataset MB --augment yes", &["\"yes\"", "shift,mirror", "auto"]),
        ("evolve --dataset minst", &["\"minst\"", "mnist-basic"]),
        ("evolve --dataset MB --population 0", &["evolution.population is 0", "expected 2"]),
        ("evolve --dataset MB --config mine.toml", &["mine.toml", "`size`", "`population`"]),
        ("evolve --dataset MB --config fast", &["\"fast\"", "quick"]),
        ("train --dataset MB --arch c8k3-mp32", &["unit 2 (mp32)"]),
        (
            "train --dataset MB --arch c8k3 --optimizer sgd --set optimizer.beta1=0.5",
            &["optimizer.beta1", "sgd"],
        ),
        ("datasets fetch minst", &["\"minst\"", "datasets list"]),
    ];
    for (line, parts) in cases {
        folder.assert_fails(line, 2, parts);
    }
    folder.assert_fails("decode", 1, &["no run under runs/"]);
    folder.assert_fails(
        "evolve --dataset MB --max-params 10",
        1,
        &["space.max_params is 10,", "smallest network", "702 parameters"],
    );
    folder.assert_fails(
        "evolve --dataset MB --max-params 2k --start-from c8k3",
        1,
        &["c8k3", "62818 parameters"],
    );
    folder.assert_fails("evolve --dataset MB --start-from fc10", 1, &["fc10", "begin with a convolution"]);
    folder.assert_fails(
        "evolve --dataset MB --start-from old/best.json",
        1,
        &["old/best.json", "cannot be read"],
    );
    folder.assert_fails("compare .", 1, &[".: is not a run"]);
    let vast = "--config paper --population 20 --set space.dense.neurons=65536 --image-size 256";
    folder.draw_lines("lines", 20, 0);
    folder.assert_fails(
        &format!("evolve --dataset lines {vast} --seed 1"),
        1,
        &["of memory", "space.max_memory"],
    );
    assert!(!folder.path("runs").exists());
}

#[test]
fn a_damaged_genome_is_named_with_its_fault() {
    let folder = with_a_run();
    let genome = folder.text("run/best.json");
    let cases = [
        (genome[..genome.len() / 2].to_owned(), "EOF"),
        (genome.replace("\"maps\": 4.0", "\"maps\": -4.0"), "`maps` is -4"),
        (genome.replace("\"maps\": 4.0", "\"maps\": 5.0"), "the genes spell c5k3-mp2"),
        (genome.replace("\"maps\": 4.0,", ""), "the gene `maps` is missing"),
        (genome.replace("\"pool\"", "\"pol\""), "genome[1].kind"),
        (genome.replace("\"version\": 1", "\"version\": 9"), "upgrade evocnn"),
    ];
    for (content, fault) in cases {
        fs::write(folder.path("edited.json"), content).unwrap();
        folder.assert_fails("decode edited.json", 1, &["edited.json", fault]);
    }
}

#[test]
fn a_damaged_model_is_named() {
    let folder = with_a_run();
    let model = folder.read("run/model.safetensors");
    for length in [0, 5, 100, model.len() - 1] {
        fs::write(folder.path("run/model.safetensors"), &model[..length]).unwrap();
        folder.assert_fails("eval run", 1, &["model.safetensors", "expected"]);
    }
}

#[test]
fn a_run_is_never_overwritten_and_an_unwritable_folder_is_named() {
    let folder = with_a_run();
    let before = folder.read("run/best.json");
    folder.assert_fails(&format!("evolve --dataset lines {TINY} --out run"), 1, &["run: is not empty"]);
    folder.assert_fails("train run --out run/best.json/inside", 1, &["inside: cannot be written", "--out"]);
    assert_eq!(folder.read("run/best.json"), before);
}

#[test]
fn moved_data_is_asked_for_and_then_scores_as_before() {
    let folder = with_a_run();
    let before = folder.json("eval run");
    fs::rename(folder.path("lines"), folder.path("moved")).unwrap();
    folder.assert_fails("eval run", 1, &["lines, is no longer there", "--dataset"]);
    assert_eq!(folder.json("eval run --dataset moved --group-by none")["loss"], before["loss"]);
}
