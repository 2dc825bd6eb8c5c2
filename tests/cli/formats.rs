//! What earlier releases stored still opens. `tests/fixtures/version-N/` is never written again.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{Folder, copy_folder};

fn with_version(version: u32) -> Folder {
    let (folder, fixtures) = (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"));
    copy_folder(&fixtures.join(format!("version-{version}")), &folder.path(""));
    folder
}

#[test]
fn version_1_opens_whole() {
    let folder = with_version(1);
    let (printed, scored): (Value, Value) =
        (folder.text("evolve.json").parse().unwrap(), folder.text("eval.json").parse().unwrap());
    assert_eq!(folder.json("resume finished")["best"], printed["best"]);
    assert_eq!(folder.json("decode finished/best.json")["parameters"], printed["best"]["parameters"]);
    let now = folder.json("eval finished --split validation");
    assert!((now["loss"].as_f64().unwrap() - scored["loss"].as_f64().unwrap()).abs() < 1e-4);
    assert_eq!(folder.json("resume finished --generations 3")["generations"], 3);

    let resumed = folder.json("resume stopped");
    assert_eq!(resumed["best"], printed["best"]);
    assert!(
        !folder.run("resume stopped")[0].is_empty()
            && folder.text("stopped/epochs.jsonl").lines().count() == 40
    );
    folder.run("evolve --config stopped/config.toml --out again");
}

#[test]
fn a_file_of_a_newer_version_is_refused_by_name_and_left_alone() {
    let cases = [
        ("stopped/state.json", "resume stopped"),
        ("stopped/config.toml", "resume stopped"),
        ("stopped/candidates.jsonl", "resume stopped"),
        ("stopped/trials.jsonl", "resume stopped"),
        ("stopped/checkpoint.safetensors", "resume stopped"),
        ("finished/epochs.jsonl", "resume finished"),
        ("finished/best.json", "decode finished"),
        ("finished/model.safetensors", "eval finished"),
    ];
    for (file, line) in cases {
        let folder = with_version(1);
        let mut bytes = folder.read(file);
        let key = bytes.windows(7).position(|word| word == b"version").unwrap();
        *bytes[key..].iter_mut().find(|byte| **byte == b'1').unwrap() = b'9';
        fs::write(folder.path(file), &bytes).unwrap();
        folder.assert_fails(
            line,
            if file.ends_with("toml") { 2 } else { 1 },
            &[file, "version 9", "upgrade evocnn"],
        );
        assert!(folder.read(file) == bytes, "{file}");
    }
}
