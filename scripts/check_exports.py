"""Holds each export to the probabilities of `evocnn predict`, on random networks of every kind of layer.

python scripts/check_exports.py                  # all three; building Burn takes minutes
python scripts/check_exports.py --only onnx
"""

import argparse
import json
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from common import evocnn, print_header, print_row, settings, write_manuals_script
from PIL import Image

TOLERANCE = 1e-4
CLASSES = ['"""', "'\\", "\u202e {x}", "été\n"]
SPACES: list[dict[str, object]] = [
    {"space.conv.stride": [1, 2, 3], "space.conv.size": [1, 2, 3, 4], "space.pool.stride": [1, 2, 3]},
    # Skip connections are too rare in the widest space.
    {"space.conv.stride": 1, "space.conv.padding": ["same"], "space.pool.count": {"min": 0, "max": 1}},
]
MANIFEST = """[package]
name = "exports"
edition = "2024"

[dependencies]
burn = { version = "0.22", default-features = false, features = ["std", "flex"] }
safetensors = "0.8"
serde_json = "1"

[profile.dev]
debug = false
"""
MAIN = """use burn::tensor::{Device, Tensor, TensorData};
macro_rules! run { ($($module:ident)*) => { $(mod $module;)* fn main() { $({
    let read = |file: &str| std::fs::read(format!("../{}/{file}", stringify!($module))).unwrap();
    let (shape, values): (Vec<usize>, Vec<f32>) = serde_json::from_slice(&read("images.json")).unwrap();
    let network = $module::Network::load(&read("model.safetensors"), &Device::flex()).unwrap();
    let logits = network.forward(Tensor::from_data(TensorData::new(values, shape), &Device::flex()));
    let logits: Vec<f32> = logits.into_data().iter().collect();
    println!("{}", serde_json::json!([$module::CLASSES.to_vec(), logits]));
})* } } }
"""


class Case:
    """A briefly trained random network, some images, and what evocnn makes of them."""

    def __init__(self, folder: Path, seed: int) -> None:
        generator, data, self.run = np.random.default_rng(seed), folder / f"data{seed}", folder / f"run{seed}"
        shape = (*generator.integers(9, 20, 2), *[3] * (seed % 3 > 0))
        for index in range(48):
            (data / CLASSES[index % 4]).mkdir(parents=True, exist_ok=True)
            pixels = generator.integers(0, 136, shape, np.uint8) + 40 * (index % 4)
            Image.fromarray(pixels).save(data / CLASSES[index % 4] / f"{index}.png")
        space = settings(SPACES[seed % 2] | {"space.max_macs": "300k", "evolution.initialization": "uniform"})
        drawn = evocnn(
            "sample", "--dataset", data, "--config=all-layers", *space, "--seed", seed, "--count=1"
        )
        self.arch: str = drawn.output["networks"][0]["arch"]
        evocnn(
            "train", "--dataset", data, "--arch", self.arch, "--epochs=6", "--seed", seed, "--out", self.run
        )
        self.predicted = evocnn("predict", self.run, data).output
        self.files = [entry["input"] for entry in self.predicted["predictions"]]
        stacked = np.stack([np.atleast_3d(np.asarray(Image.open(file))) for file in self.files])
        self.images = np.ascontiguousarray(stacked.transpose(0, 3, 1, 2)).astype(np.float32) / 255

    def source(self, language: str) -> str:
        return str(evocnn("decode", self.run, "--format", language).output["source"])

    def distance(self, classes: list[str], logits: Any) -> float:
        if classes != self.predicted["classes"]:
            sys.exit(f"{self.arch}: the classes became {classes}")
        powers = np.exp(np.reshape(logits, (len(self.images), -1)).astype(np.float64))
        ours = [entry["probabilities"] for entry in self.predicted["predictions"]]
        return float(np.abs(powers / powers.sum(1, keepdims=True) - ours).max())


def by_onnx(cases: list[Case]) -> list[float]:
    import onnx
    import onnxruntime

    distances = []
    for case in cases:
        file = evocnn("export", case.run).output["file"]
        onnx.checker.check_model(file, full_check=True)
        session = onnxruntime.InferenceSession(file)
        logits = [session.run(None, {"images": part})[0] for part in (case.images[:1], case.images[1:])]
        classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
        distances.append(case.distance(classes, np.concatenate(logits)))
    case = cases[-1]
    label = runpy.run_path(str(write_manuals_script(case.run)))["Labeller"](case.run / "model.onnx")
    if label(case.files) != [entry["label"] for entry in case.predicted["predictions"]]:
        sys.exit("the manual's script gives other labels")
    return distances


def by_pytorch(cases: list[Case]) -> list[float]:
    import torch

    distances = []
    for case in cases:
        (case.run / "network.py").write_text(case.source("pytorch"))
        module = runpy.run_path(str(case.run / "network.py"))
        logits = module["Network"].load(case.run / "model.safetensors")(torch.from_numpy(case.images))
        distances.append(case.distance(module["CLASSES"], logits.detach().numpy()))
    return distances


def by_burn(cases: list[Case]) -> list[float]:
    crate = cases[0].run.with_name("crate")
    (crate / "src").mkdir(parents=True)
    (crate / "Cargo.toml").write_text(MANIFEST)
    shutil.copy(Path(__file__).parents[1] / "Cargo.lock", crate)
    (crate / "src/main.rs").write_text(f"{MAIN}run!({' '.join(case.run.name for case in cases)});\n")
    for case in cases:
        (crate / f"src/{case.run.name}.rs").write_text(case.source("burn"))
        (case.run / "images.json").write_text(json.dumps([case.images.shape, case.images.ravel().tolist()]))
    lines = subprocess.check_output(["cargo", "run", "--quiet"], cwd=crate, text=True).splitlines()
    return [case.distance(*json.loads(line)) for case, line in zip(cases, lines, strict=True)]


def main() -> None:
    checks = {"onnx": by_onnx, "pytorch": by_pytorch, "burn": by_burn}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=checks, nargs="+", default=list(checks))
    parser.add_argument("--count", type=int, default=30)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases = [Case(Path(folder), seed) for seed in range(arguments.count)]
        columns = [checks[name](cases) for name in arguments.only]
    print_header("network", *arguments.only)
    for case, *distances in zip(cases, *columns, strict=True):
        print_row([case.arch, *(f"{distance:.1e}" for distance in distances)])
    print_row(["worst", *(f"{max(column):.1e}" for column in columns)])
    if not all(distance < TOLERANCE for column in columns for distance in column):
        sys.exit(f"a probability is off by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
