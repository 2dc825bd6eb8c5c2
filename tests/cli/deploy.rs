//! A model in use: `predict`, `eval`, `decode` and `export`. `scripts/check_exports.py` runs the exports elsewhere.

#[rustfmt::skip]
#[path = "../fixtures/network.rs"]
mod generated;

use std::fs;
use std::process::Stdio;

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor, TensorData};
use onnx_ir::{Message, ModelProto};
use serde_json::{Value, json};

use crate::Folder;

/// Class names that mean something in HTML, in source code, and to a spreadsheet.
pub const NAMES: [&str; 2] = ["<img src=x onerror=\"alert('\\')\">", "=1+1\n{{ 2 }}"];
/// Has every kind of layer.
const ARCH: &str = "c4k2x3s2-sc6k3d2+1-c3k3+2-do0.1-tc5k2s3-c4k3v-mp3s2-ap2-gap-fc9";

pub fn with_odd_names() -> Folder {
    let folder = Folder::new();
    folder.draw_lines("lines", 120, 0);
    for (class, name) in ["across", "down"].iter().zip(NAMES) {
        fs::rename(folder.path("lines").join(class), folder.path("lines").join(name)).unwrap();
    }
    folder
}

fn with_a_model() -> Folder {
    let folder = with_odd_names();
    folder.run(&format!("train --arch {ARCH} --dataset lines --epochs 2 --precision f32 --seed 1 --out run"));
    folder
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

#[test]
fn predict_needs_only_the_weights_and_agrees_with_eval() {
    let folder = with_a_model();
    fs::copy(folder.path("run/model.safetensors"), folder.path("alone.safetensors")).unwrap();
    let mut confusion = [[0; 2]; 2];
    for entry in folder.json("predict alone.safetensors lines")["predictions"].as_array().unwrap() {
        let class = |text: &Value| usize::from(text.as_str().unwrap().contains(NAMES[1]));
        let shares = numbers(&entry["probabilities"]);
        assert!((shares[0] + shares[1] - 1.0).abs() < 1e-6 && shares[class(&entry["label"])] >= 0.5);
        confusion[class(&entry["input"])][class(&entry["label"])] += 1;
    }
    let splits =
        ["train", "validation", "test"].map(|split| folder.json(&format!("eval run --split {split}")));
    let summed = [0, 1].map(|row| {
        [0, 1].map(|at| splits.iter().map(|it| it["confusion"][row][at].as_u64().unwrap()).sum::<u64>())
    });
    assert_eq!(confusion, summed);

    // The ends of Wilson's interval are the errors from which the one seen lies 1.96 standard errors away.
    let (error, count) = (splits[0]["error"].as_f64().unwrap(), splits[0]["examples"].as_f64().unwrap());
    for end in numbers(&splits[0]["interval"]) {
        assert!(((error - end).abs() - 1.96 * (end * (1.0 - end) / count).sqrt()).abs() < 1e-4);
    }
    let [first, second] = [0, 1].map(|row| numbers(&splits[0]["confusion"][row]));
    let own = &splits[0]["per_class"][0];
    assert_eq!(
        [&own["recall"], &own["precision"]],
        [&json!(first[0] / (first[0] + first[1])), &json!(first[0] / (first[0] + second[0]))]
    );
}

#[test]
fn predict_keeps_names_as_text_and_names_what_it_cannot_read() {
    let folder = with_a_model();
    fs::create_dir_all(folder.path("@new/empty")).unwrap();
    image::RgbImage::new(50, 30).save(folder.path("@new/large.png")).unwrap();
    fs::write(folder.path("@new/broken.jpg"), "no image").unwrap();
    let [text, notes] = folder.run("predict run @new --format csv");
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(
        rows.len() == 1 && &rows[0][0] == "'@new/large.png" && notes.contains("broken.jpg"),
        "{text}{notes}"
    );
    assert!(
        rows[0].iter().any(|cell| cell == format!("'{}", NAMES[1]))
            && rows[0].iter().any(|cell| cell == NAMES[0])
    );
    assert_eq!(folder.run("predict run @new/large.png")[0].lines().count(), 2);
    folder.assert_fails("predict run @new/broken.jpg", 1, &["broken.jpg", "not a PNG"]);
    folder.assert_fails("predict run @new/empty", 1, &["empty: holds no image"]);
    folder.assert_fails("predict @new/large.png run", 1, &["is an image", "the model comes first"]);
    folder.assert_fails("predict @new run", 1, &["@new: is a folder", "the model comes first"]);
    folder.assert_fails("predict run", 2, &["and then images"]);
    folder.assert_fails("predict run @new absent.png", 1, &["absent.png"]);
    folder.assert_fails("eval run --image-size 20", 2, &["the model takes 12x12"]);
}

#[test]
fn the_burn_source_compiles_and_gives_our_probabilities() {
    let folder = with_a_model();
    assert_eq!(
        folder.run("decode run/model.safetensors --format burn")[0],
        include_str!("../fixtures/network.rs")
    );
    let network = generated::Network::load(&folder.read("run/model.safetensors"), &Device::flex()).unwrap();
    assert_eq!(generated::CLASSES, NAMES);
    for entry in &folder.json("predict run lines")["predictions"].as_array().unwrap()[..8] {
        let pixels =
            image::open(folder.path(entry["input"].as_str().unwrap())).unwrap().to_luma32f().into_raw();
        let logits =
            network.forward(Tensor::from_data(TensorData::new(pixels, [1, 1, 12, 12]), &Device::flex()));
        let first: f64 = softmax(logits, 1).narrow(1, 0, 1).into_scalar();
        assert!((first - numbers(&entry["probabilities"])[0]).abs() < 1e-5);
    }
}

#[test]
fn the_peak_of_activations_counts_what_a_skip_connection_keeps() {
    let folder = with_odd_names();
    folder.run("train --arch c3k3-c8k3-c5k3+2-gap --dataset lines --epochs 1");
    assert_eq!(folder.json("decode")["peak_activation_bytes"], 4 * 144 * (3 + 8 + 5));
}

#[test]
fn an_export_names_its_classes_and_replaces_only_an_export() {
    let folder = with_a_model();
    assert!([(); 2].map(|()| folder.json("export run")).iter().all(|it| it["file"] == "run/model.onnx"));
    let model = ModelProto::parse_from_bytes(&folder.read("run/model.onnx")).unwrap();
    let classes = model.metadata_props.iter().find(|entry| entry.key == "classes").unwrap();
    assert_eq!(classes.value.parse::<Value>().unwrap(), json!(NAMES));
    folder.assert_fails("export run --out run/model.safetensors", 1, &["is no earlier export"]);
}

#[test]
fn a_closed_pipe_is_no_error_and_a_log_gets_no_escape_codes() {
    let (folder, (reader, writer)) = (with_a_model(), std::io::pipe().unwrap());
    drop(reader);
    for line in ["predict run lines", "completions bash", "--help"] {
        let output =
            folder.command(line).stdout(writer.try_clone().unwrap()).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
    assert!(!folder.run("train run --epochs 2").concat().contains(['\x1b', '\r']));
    assert!(folder.run("completions fish")[0].contains("max-params"));
}
