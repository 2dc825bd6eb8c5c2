//! Runs that are stopped, damaged, moved or extended.
#![cfg(unix)]

use std::fs;
use std::process::Command;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::runs::candidates;
use crate::{Folder, TINY, copy_folder, stop};

/// With every phase: generations, a play-off, a widening, trials of augmentation and a long training.
pub const WHOLE: &str = "evolve --dataset lines --seed 1 --population 4 --generations 3 --max-macs 300k \
                         --set fitness.narrowing=2 --set fitness.epochs=8 --set fitness.finalists=2 \
                         --set training.epochs=20";

pub fn with_lines() -> Folder {
    let folder = Folder::new();
    folder.draw_lines("lines", 300, 0);
    folder
}

#[test]
fn a_search_that_is_killed_again_and_again_ends_as_one_never_stopped() {
    let (folder, mut rng) = (with_lines(), Xoshiro256PlusPlus::seed_from_u64(0));
    let seconds = folder.json(&format!("{WHOLE} --out whole"))["seconds"].as_f64().unwrap();
    stop(folder.start_until(&format!("{WHOLE} --out run"), || folder.scored("run") > 1), "KILL");
    folder.run("decode run");
    for round in 0..12 {
        let (before, line) = (folder.scored("run"), format!("resume run --threads {}", 1 + round % 2));
        let mut child = folder.start_until(&line, || true);
        std::thread::sleep(Duration::from_secs_f64(seconds * rng.random_range(0.05..0.3)));
        child.kill().unwrap();
        assert!(child.wait().unwrap().code().is_none_or(|code| code == 0) && folder.scored("run") >= before);
    }
    assert_eq!(folder.json("resume run")["evaluations"], 13);
    folder.assert_same_result("run", "whole");
    assert_eq!(folder.text("run/config.toml"), folder.text("whole/config.toml"));
    assert_eq!(
        fs::read_dir(folder.path("run")).unwrap().count(),
        fs::read_dir(folder.path("whole")).unwrap().count()
    );
}

#[test]
fn a_journal_that_is_cut_anywhere_resumes() {
    let folder = with_lines();
    folder.run(&format!("evolve --dataset lines {TINY} --seed 1 --out whole"));
    let journal = folder.read("whole/candidates.jsonl");
    let first = journal.iter().position(|byte| *byte == b'\n').unwrap();
    let cuts = [0, 1, first, first + 1, first + 2, journal.len() / 2, journal.len() - 1]
        .map(|at| journal[..at].to_vec());
    for damaged in cuts.into_iter().chain([[&journal[..first + 9], b"\0\0\0\n"].concat()]) {
        copy_folder(&folder.path("whole"), &folder.path("run"));
        fs::write(folder.path("run/candidates.jsonl"), damaged).unwrap();
        folder.run("resume run");
        folder.assert_same_result("run", "whole");
    }
    fs::write(folder.path("run/candidates.jsonl"), [b"{}\n", &journal[..]].concat()).unwrap();
    folder.assert_fails("resume run", 1, &["candidates.jsonl", "line 1"]);
}

#[test]
fn a_long_training_goes_on_from_its_checkpoint() {
    let (folder, train) =
        (with_lines(), "train --arch c16k3-c16k3-mp2 --dataset lines --augment shift --seed 1");
    let child = folder.start_until(&format!("{train} --time 4s --out run"), || {
        folder.path("run/checkpoint.safetensors").exists()
    });
    stop(child, "KILL");
    let resumed = folder.json("resume run");
    assert!(resumed["epoch_seconds"].as_array().unwrap().len() < resumed["epochs"].as_array().unwrap().len());
    assert!(!folder.path("run/checkpoint.safetensors").exists());
    folder.run("train run --out again");
    assert!(folder.read("run/model.safetensors") == folder.read("again/model.safetensors"));
}

#[test]
fn a_signal_stops_a_run_and_a_second_process_is_refused() {
    let folder = with_lines();
    for signal in ["INT", "TERM"] {
        let line = format!("evolve --dataset lines --population 4 --generations 9999 --out 'my {signal}'");
        let child = folder.start_until(&line, || folder.scored(&format!("my {signal}")) > 0);
        folder.assert_fails(&format!("resume 'my {signal}'"), 1, &["in use by another evocnn"]);
        let (status, message) = stop(child, signal);
        assert!(
            status == Some(130) && message.contains(&format!("evocnn resume 'my {signal}'")),
            "{message}"
        );
    }
}

#[test]
fn runs_that_start_together_never_share_a_folder() {
    let (folder, train) = (with_lines(), "train --arch c4k3 --dataset lines --epochs 1");
    for (out, finished) in [("", 6), ("--out one", 1)] {
        let children: Vec<_> =
            (0..6).map(|_| folder.start_until(&format!("{train} {out}"), || true)).collect();
        assert_eq!(
            children.into_iter().filter_map(|mut it| it.wait().unwrap().success().then_some(())).count(),
            finished
        );
    }
    assert_eq!(fs::read_dir(folder.path("runs")).unwrap().count(), 6);
}

#[test]
fn a_write_that_finds_no_room_is_named_and_loses_nothing() {
    let folder = with_lines();
    folder.run(&format!("{WHOLE} --out whole"));
    let line = format!("ulimit -f 24; exec \"$0\" {WHOLE} --out run");
    let mut shell = Command::new("sh");
    let output =
        shell.args(["-c", &line, env!("CARGO_BIN_EXE_evocnn")]).current_dir(&folder.0).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{message}");
    assert!(
        message.contains("candidates.jsonl: cannot be written") && message.contains("evocnn resume run"),
        "{message}"
    );
    folder.run("resume run");
    folder.assert_same_result("run", "whole");
}

#[test]
fn a_run_moves_with_its_data_but_refuses_other_data_and_settings() {
    let folder = with_lines();
    folder.run(&format!("{WHOLE} --out whole"));
    stop(folder.start_until(&format!("{WHOLE} --out run"), || folder.scored("run") > 1), "KILL");
    fs::rename(folder.path("run"), folder.path("moved")).unwrap();
    fs::rename(folder.path("lines"), folder.path("same")).unwrap();
    folder.assert_fails("resume moved", 1, &["no longer there", "--dataset"]);
    folder.draw_lines("more", 320, 0);
    folder.assert_fails("resume moved --dataset more", 1, &["has changed", "204 training"]);
    folder.draw_lines("other", 300, 1);
    folder.assert_fails("resume moved --dataset other", 1, &["has changed", "pixels"]);
    folder.assert_fails(
        "resume moved --dataset same --set fitness.epochs=1",
        2,
        &["fitness.epochs cannot change"],
    );
    let config = folder.text("moved/config.toml");
    fs::write(folder.path("moved/config.toml"), config.replace("batch_size = 32", "batch_size = 16"))
        .unwrap();
    folder.assert_fails("resume moved --dataset same", 1, &["training.batch_size has changed", "32"]);
    fs::write(folder.path("moved/config.toml"), config).unwrap();
    folder.run("resume moved --dataset same");
    folder.assert_same_result("moved", "whole");
    assert_eq!(folder.json("resume whole")["best"], folder.json("resume moved")["best"]);
}

#[test]
fn added_time_joins_what_is_left_and_never_shrinks_a_later_winner() {
    let (folder, left) = (with_lines(), |state: String| {
        state.parse::<serde_json::Value>().unwrap()["budget"]["seconds_left"].as_f64()
    });
    stop(
        folder.start_until(&format!("{WHOLE} --time 1h --out timed"), || folder.scored("timed") > 0),
        "KILL",
    );
    stop(
        folder.start_until("resume timed --time 10m", || folder.text("timed/config.toml").contains("1h 10m")),
        "KILL",
    );
    assert!(left(folder.text("timed/state.json")) > Some(4000.0));

    let search = "evolve --dataset lines --seed 1 --population 2 --augment none --set budget.work=300G --set fitness.epochs=1";
    folder.run(&format!("{search} --generations 1 --out run"));
    let generations = folder.json("resume run --time 1s")["generations"].as_u64().unwrap() + 1;
    folder.run(&format!("resume run --generations {generations}"));
    folder.run(&format!("{search} --generations {generations} --out long"));
    assert!(folder.read("run/model.safetensors") == folder.read("long/model.safetensors"));
}

#[test]
fn other_arithmetic_is_announced() {
    let folder = with_lines();
    stop(
        folder.start_until(&format!("{WHOLE} --precision f32 --out run"), || folder.scored("run") > 10),
        "KILL",
    );
    let [_, notes] = folder.run("resume run --precision bf16");
    assert!(notes.contains("f32, and now uses") && notes.contains("bf16. It rounds differently"), "{notes}");
}

#[test]
fn an_extended_search_keeps_its_model_meanwhile_and_ends_as_a_longer_one() {
    let folder = with_lines();
    folder.run(&format!("{WHOLE} --out run"));
    folder.run(&format!("{} --out long", WHOLE.replace("--generations 3", "--generations 6")));
    let model = folder.read("run/model.safetensors");
    folder.run("export run");
    folder.assert_fails("resume run --generations 2", 2, &["has 3 already"]);
    stop(folder.start_until("resume run --generations 6", || folder.scored("run") > 14), "KILL");
    folder.run("eval run/best.json");
    assert!(model == folder.read("run/model.safetensors"));
    assert_eq!(folder.json("resume run --generations 6")["generations"], 6);
    assert!(model == folder.read("run/previous-model.safetensors"));
    assert!(folder.path("run/previous-model.onnx").exists() && !folder.path("run/model.onnx").exists());
    for file in ["best.json", "model.safetensors"] {
        assert!(folder.read(&format!("run/{file}")) == folder.read(&format!("long/{file}")), "{file}");
    }
    assert!(candidates(&folder, "run").iter().enumerate().all(|(index, line)| line["id"] == index));

    assert!(folder.json("resume run --time 5s")["generations"].as_u64() > Some(6));
    folder.run("evolve --config run/config.toml --out again");
    assert!(folder.read("run/model.safetensors") == folder.read("again/model.safetensors"));
}
