"""Times `evocnn predict` beside the manual's script of Pillow and onnxruntime, on JPEG files.

python scripts/benchmark_predict.py
"""

import multiprocessing
import os
import runpy
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from common import evocnn, print_header, print_row, write_manuals_script
from PIL import Image

IMAGES = 10_000
PHOTOS = sorted((Path(__file__).parents[1] / "datasets/photos").glob("*.png"))
# The size of the files, and a network with the size that it takes.
CASES = [
    ((32, 32), "c24k3-mp2-c48k3-c48k3-mp2-c96k3-gap", "32"),
    ((640, 480), "c16k3-mp2-c32k3-mp2-c48k3-c48k3-mp2-c64k3-gap", "64x48"),
]


def write_crops(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    """Tinted and grainy crops of the built-in photographs, in a folder for each of those."""
    generator, files = np.random.default_rng(0), []
    photos = [Image.open(photo).convert("RGB").resize((2 * size[0], 2 * size[1])) for photo in PHOTOS]
    grain = generator.normal(0, 4, (2 * size[1], 2 * size[0], 3))
    tinted = [np.clip(np.asarray(it) * generator.uniform(0.7, 1.2, 3) + grain, 0, 255) for it in photos]
    photos = [Image.fromarray(pixels.astype(np.uint8)) for pixels in tinted]
    for index in range(count):
        left, top = (int(generator.integers(side)) for side in size)
        files.append(folder / PHOTOS[index % len(PHOTOS)].stem / f"{index}.jpg")
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        photos[index % len(PHOTOS)].crop((left, top, left + size[0], top + size[1])).save(
            files[-1], quality=90
        )
    return sorted(files)


def label_share(script: Path, files: list[Path]) -> list[str]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    label = runpy.run_path(str(script))["Labeller"](script.with_name("model.onnx"), options)
    return [name for first in range(0, len(files), 16) for name in label(files[first : first + 16])]


def time_peer(script: Path, files: list[Path]) -> tuple[float, list[str]]:
    """With a process on each core, and without the time of the imports."""
    started, cores = time.perf_counter(), len(os.sched_getaffinity(0))
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        shares = pool.starmap(
            label_share, [(script, list(it)) for it in np.array_split(np.array(files), cores)]
        )
    return time.perf_counter() - started, [name for share in shares for name in share]


def main() -> None:
    print_header("files", "one image, ms", "10,000, s", "Pillow and onnxruntime, s", "ratio", "other labels")
    for size, arch, scaled in CASES:
        with tempfile.TemporaryDirectory() as name:
            data, run = Path(name) / "data", Path(name) / "run"
            files = write_crops(data, size, IMAGES)
            network = ["--arch", arch, "--image-size", scaled, "--epochs=1", "--augment=none"]
            evocnn("train", "--dataset", data, *network, "--seed=1", "--out", run)
            evocnn("export", run)
            one = statistics.median(evocnn("predict", run, file).seconds for file in files[:21])
            rounds = [
                (evocnn("predict", run, data), time_peer(write_manuals_script(run), files)) for _ in range(3)
            ]
            ours, theirs = min(it[0].seconds for it in rounds), min(it[1][0] for it in rounds)
            labels = {Path(it["input"]): it["label"] for it in rounds[0][0].output["predictions"]}
            others = sum(labels[file] != label for file, label in zip(files, rounds[0][1][1], strict=True))
            times = [f"{1000 * one:.0f}", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}"]
            print_row([f"{size[0]}x{size[1]}", *times, others])


if __name__ == "__main__":
    main()
