"""The networks of the speed benchmark, and the data that they are timed on."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import evocnn, settings

SHAPES = [(28, 28, 1), (32, 32, 3), (96, 96, 3)]
# One step of more MACs than this would take PyTorch several seconds.
STEP_MACS = 20_000_000_000
# A typical limit of a default search for 28x28 images, which grows here with their area.
DEFAULT_MACS_A_PIXEL = 8_000_000 // (28 * 28)
FIXED = [
    "c8k5-mp2-c16k5-mp2-fc64",
    "c32k3-mp2-c64k3-mp2-fc128",
    "c23k7-ap2-mp2-fc1076",
    "c5k8-c27k8-ap2-fc1609",
    "c32k3-c32k3-mp2-c64k3-c64k3-mp2-fc128",
    "c37k4-c19k6-mp2-c45k3-ap2-fc200",
]
# Uniform draws show a kind of layer in more forms than shaped ones do.
UNIFORM: dict[str, object] = {
    "evolution.initialization": "uniform",
    "space.conv.count": {"min": 4, "max": 8},
    "space.conv.maps": {"min": 16, "max": 96, "step": 8},
    "space.pool.count": {"min": 1, "max": 4},
}
# Each kind of layer, as a change to the default space that puts it wherever it can stand.
KINDS: dict[str, dict[str, object]] = {
    "valid": {"space.conv.padding": ["valid"]},
    "strided": {"space.conv.stride": 2, "space.conv.count.min": 2, "space.pool.count.min": 0},
    "non-square": {"space.square": False, "space.conv.size": [1, 2, 3, 5, 7]},
    "dilated": {"space.conv.dilation": [2, 3]},
    "separable": {"space.conv.forms": ["separable"]},
    "transposed": {
        "space.conv.forms": ["transposed"],
        "space.conv.stride": [1, 2],
        "space.conv.count.min": 2,
    },
    "pool stride": {"space.pool.size": [3], "space.pool.stride": [1, 2]},
    "global pool": {"space.global_pool": [True]},
    "dropout": {f"space.{unit}.dropout": [0.1, 0.3] for unit in ("conv", "pool", "dense")},
    "skip": {"space.conv.skip": [1, 2]},
}


@dataclass
class Case:
    # The space or the kind of layer that it was drawn for.
    origin: str
    arch: str
    shape: tuple[int, int, int]
    batch_size: int
    threads: int


def write_noise(path: Path, shape: tuple[int, int, int], train: int, test: int = 10) -> Path:
    """Random images of ten classes. No kernel's speed depends on what they show."""
    generator = np.random.default_rng(0)
    with path.open("wb") as file:
        x_train, x_val, x_test = (
            generator.integers(0, 256, (n, *shape), np.uint8) for n in (train, 10, test)
        )
        y_train, y_val, y_test = (np.arange(n) % 10 for n in (train, 10, test))
        np.savez(
            file, x_train=x_train, y_train=y_train, x_val=x_val, y_val=y_val, x_test=x_test, y_test=y_test
        )
    return path


def size_flag(shape: tuple[int, int, int]) -> str:
    return f"--image-size={shape[1]}x{shape[0]}"


def fixed_cases() -> list[Case]:
    return [Case("fixed", arch, SHAPES[0], 128, 2) for arch in FIXED]


def random_cases(seed: int, origins: list[str], folder: Path) -> list[Case]:
    """A network for each of `origins`: a config's name, or one of `KINDS`."""
    generator, cases = random.Random(seed), []
    for origin in origins:
        shape, batch_size, threads = (
            generator.choice(SHAPES),
            generator.choice([32, 128]),
            generator.choice([1, 2]),
        )
        data = write_noise(folder / "shape.npz", shape, 10)
        if origin == "paper":
            space = [
                "--config=paper",
                *settings({"space.max_params": "30M", "space.max_macs": STEP_MACS // batch_size}),
            ]
        else:
            limit = {"space.max_macs": DEFAULT_MACS_A_PIXEL * shape[0] * shape[1], "fitness.narrowing": 1}
            space = settings(limit | (UNIFORM | KINDS[origin] if origin in KINDS else {}))
        draw = ["--count", 1, "--seed", generator.getrandbits(31)]
        arch = evocnn("sample", "--dataset", data, size_flag(shape), *space, *draw).output["networks"][0][
            "arch"
        ]
        cases.append(Case(origin, arch, shape, batch_size, threads))
    return cases
