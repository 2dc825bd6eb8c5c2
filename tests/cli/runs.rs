//! Searches, trainings and what they leave behind.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, TINY};

pub fn candidates(folder: &Folder, run: &str) -> Vec<Value> {
    folder.text(&format!("{run}/candidates.jsonl")).lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn evolve_decode_and_eval_follow_each_other() {
    let folder = Folder::new();
    let evolved =
        folder.json("evolve --dataset mnist-basic --config quick --population 4 --generations 2 --seed 1");
    assert_eq!([&evolved["run"], &evolved["data"]], ["runs/mnist-basic-1", "regenerated"]);
    let all = candidates(&folder, "runs/mnist-basic-1");
    let (widened, evolved_ones) = all.split_last().unwrap();
    let best =
        evolved_ones.iter().min_by_key(|it| it["fitness"]["soft_error"].as_f64().unwrap().to_bits()).unwrap();
    assert_eq!((all.len(), &evolved["best"]["arch"]), (9, &widened["arch"]));
    assert!(widened["parents"][0] == best["id"] && widened["macs"].as_u64() > best["macs"].as_u64());
    assert!(all[4..8].iter().all(|it| it["generation"] == 2 && it["parents"][0].as_u64().unwrap() < 4));

    let [table, note] = folder.run("decode best.json");
    assert!(
        table.starts_with(evolved["best"]["arch"].as_str().unwrap()) && note.contains("runs/mnist-basic-1")
    );
    let decoded = folder.json("decode");
    let counts =
        decoded["layers"].as_array().unwrap().iter().map(|layer| layer["parameters"].as_u64().unwrap());
    assert_eq!(evolved["best"]["parameters"], counts.sum::<u64>());

    let scored = folder.json("eval --split test");
    let right: u64 = (0..10).map(|class| scored["confusion"][class][class].as_u64().unwrap()).sum();
    assert_eq!(
        (&scored["examples"], &scored["error"]),
        (&json!(50_000), &json!((50_000 - right) as f64 / 5e4))
    );
    assert!(right > 48_000, "{right}");
    assert!(folder.run("eval --split validation")[1].contains("trained on its validation images"));
}

#[test]
fn the_threads_the_test_split_and_a_repeat_from_the_config_change_no_byte() {
    let folder = Folder::new();
    folder.draw_lines("lines/train", 300, 0);
    folder.draw_lines("lines/test", 40, 1);
    folder.run(&format!("evolve --dataset lines {TINY} --threads 1 --out one"));
    folder.run("evolve --config one/config.toml --threads 2 --out two");
    fs::remove_dir_all(folder.path("lines/test")).unwrap();
    folder.draw_lines("lines/test", 60, 2);
    folder.run("evolve --config one/config.toml --out three");
    for file in ["best.json", "model.safetensors", "candidates.jsonl", "config.toml"] {
        let [one, two, three] = ["one", "two", "three"].map(|run| folder.read(&format!("{run}/{file}")));
        assert!(one == two && one == three, "{file}");
    }
}

#[test]
fn a_member_of_the_front_trains_with_its_runs_data_and_settings() {
    let folder = Folder::new();
    folder.draw_lines("lines", 400, 0);
    folder.run(&format!("evolve --dataset lines {TINY} --survival pareto --batch-size 16 --seed 3"));
    let member =
        fs::read_dir(folder.path("runs/lines-1/front")).unwrap().next().unwrap().unwrap().file_name();
    let trained = folder.json(&format!("train runs/lines-1/front/{} --epochs 3", member.display()));
    assert_eq!(
        [&trained["run"], &trained["seed"], &trained["train_examples"]],
        [&json!("runs/lines-2"), &json!(3), &json!(272)]
    );
    assert!(folder.text("runs/lines-2/config.toml").contains("batch_size = 16"));
    assert_eq!(folder.text("runs/lines-2/epochs.jsonl").lines().count(), 3);
    for model in ["runs/lines-2", "runs/lines-2/best.json", "runs/lines-2/model.safetensors"] {
        assert_eq!(
            folder.json(&format!("eval {model} --split validation"))["error"],
            trained["validation_error"]
        );
    }
}

#[test]
fn a_search_over_all_layers_starts_from_the_networks_that_sample_draws() {
    let folder = Folder::new();
    folder.draw_lines("lines", 100, 0);
    let space = "--dataset lines --config all-layers --set space.max_macs=300k --seed 5";
    folder.run(&format!("evolve {space} --population 6 --generations 2 --set training.epochs=1 --out run"));
    let sampled = folder.json(&format!("sample {space} --count 6"));
    for (index, candidate) in candidates(&folder, "run").iter().enumerate() {
        assert!(candidate["macs"].as_u64().unwrap() <= 300_000);
        assert!(index >= 6 || candidate["arch"] == sampled["networks"][index]["arch"]);
    }
}

#[test]
fn the_papers_config_runs_when_cut_down() {
    let folder = Folder::new();
    folder.draw_lines("lines", 60, 0);
    let cut = "--population 4 --generations 1 --set fitness.epochs=1 --set training.epochs=1";
    assert_eq!(
        folder.json(&format!("evolve --dataset lines --config paper {cut} --seed 1"))["evaluations"],
        4
    );
}

#[test]
fn diverged_candidates_are_recorded() {
    let folder = Folder::new();
    folder.draw_lines("lines", 300, 0);
    let wild =
        format!("evolve --dataset lines {TINY} --optimizer sgd --set optimizer.learning_rate=1e30 --out run");
    folder.assert_fails(&wild, 1, &["every candidate diverged", "learning_rate"]);
    assert_eq!(candidates(&folder, "run").iter().filter(|it| it["fitness"]["diverged"] == true).count(), 8);
}
