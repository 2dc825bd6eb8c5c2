"""Times evocnn's commands beside PyTorch on fresh random networks. docs/performance.md gives the method.

python scripts/benchmark.py --seed 1            # 20 from the default and paper spaces
python scripts/benchmark.py --seed 1 --layers   # one for each kind of layer
python scripts/benchmark.py --fixed             # six fixed networks
python scripts/benchmark.py --threads           # a search on two threads against one
python scripts/benchmark.py --gpu               # 50 candidates on a GPU, beside PyTorch on CUDA
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

import benchmark_gpu
from benchmark_cases import KINDS, Case, fixed_cases, random_cases, size_flag, write_noise
from common import evocnn, print_header, print_row, settings

# The paper's fitness training: five epochs of mnist-basic.
TRAINING_IMAGES = 48_000
EPOCH_SECONDS = 0.15
MODES = {"auto": [], "f32": ["--precision=f32"], "AVX2": settings({"compute.instructions": "avx2"})}
# Two generations of a default search's candidates, with no widening and next to no training of the winner.
GENERATIONS_ALONE = ["--generations=2", "--max-macs=900k"] + settings(
    {"fitness.narrowing": 1, "fitness.epochs": 3, "fitness.finalists": 1, "training.epochs": 0.01}
)
PROFILER_QUIET = {"KINETO_LOG_LEVEL": "6"}
MEASURES = [*MODES, "scoring", "memory"]
# Without these glibc maps and unmaps each large tensor, which slows PyTorch down.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
AVX2_ONLY = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


class PyTorch:
    """A process of torch_timing.py."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        command = [sys.executable, str(Path(__file__).with_name("torch_timing.py"))]
        environment = os.environ | PROFILER_QUIET | {"TORCHINDUCTOR_CACHE_DIR": str(folder)} | environment
        self.process = Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=environment)

    def time(self, case: Case, data: Path, **request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        request |= asdict(case) | {"data": str(data), "training_images": TRAINING_IMAGES}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


class Bench:
    def __init__(self, folder: Path, compiling: str) -> None:
        self.folder, self.compiling = folder, compiling
        self.native, self.held = (
            PyTorch(folder / "native", KEEP_MEMORY),
            PyTorch(folder / "avx2", KEEP_MEMORY | AVX2_ONLY),
        )
        self.frugal = PyTorch(folder, {})
        # The first compilation builds headers that later ones reuse, so it is not charged to a network.
        case = Case("", "c4k3", (28, 28, 1), 32, 2)
        data = write_noise(folder / "data.npz", case.shape, 32)
        for pytorch in (self.native, self.held):
            pytorch.time(case, data, precisions=["f32"], compile=compiling.replace("auto", "always"))

    def train(self, case: Case, data: Path, epochs: int, flags: list[str]) -> tuple[float, float, float]:
        """Images a second, the seconds of a whole training, and peak memory. Leaves the model in `run`."""
        shutil.rmtree(self.folder / "run", ignore_errors=True)
        network = [
            "--arch",
            case.arch,
            "--dataset",
            data,
            size_flag(case.shape),
            "--out",
            self.folder / "run",
        ]
        work = ["--epochs", epochs, "--batch-size", case.batch_size, "--threads", case.threads]
        work += ["--augment", "none"]
        run = evocnn("train", *network, *work, *flags)
        fastest = min(run.output["epoch_seconds"][1:])
        rate = run.output["train_examples"] / fastest
        return rate, run.seconds - epochs * fastest + TRAINING_IMAGES / rate, run.megabytes

    def compare(self, case: Case) -> dict[str, float]:
        """How many times better evocnn is by each measure. Prints a row."""
        data = write_noise(self.folder / "data.npz", case.shape, case.batch_size)
        steps = round(self.train(case, data, 2, [])[0] * EPOCH_SECONDS / case.batch_size)
        images = case.batch_size * max(steps, 1)
        write_noise(data, case.shape, images, max(4 * images, 512))
        ours = {mode: self.train(case, data, 4, MODES[mode]) for mode in reversed(MODES)}
        scored = evocnn("eval", self.folder / "run", "--threads", case.threads).output
        scoring_rate = scored["examples"] / scored["scoring_seconds"]

        native = self.native.time(case, data, precisions=["bf16", "f32"], compile=self.compiling, scores=True)
        held = self.held.time(case, data, precisions=["f32"], compile=self.compiling)
        assert held["capability"] == "AVX2"
        theirs = {"auto": native["bf16"] + native["f32"], "f32": native["f32"], "AVX2": held["f32"]}
        ratios = {mode: min(map(training_seconds, theirs[mode])) / ours[mode][1] for mode in MODES}
        ratios["scoring"] = scoring_rate / native["scoring"]["rate"]
        best = min(theirs["auto"], key=training_seconds)
        native |= self.frugal.time(case, data, memory_of=best["mode"])
        ratios["memory"] = native["megabytes"] / ours["auto"][2]

        decoded = evocnn("decode", self.folder / "run").output
        # Forward, and the gradients of weights and inputs; the first layer needs none of its input.
        flops = 6 * decoded["macs"] - 2 * decoded["layers"][0]["macs"]
        setting = f"{'x'.join(map(str, case.shape))}, {case.batch_size}, {case.threads}"
        rates = [f"{ours['auto'][0]:,.0f}", f"{flops * ours['auto'][0] / case.threads / 1e9:.0f}"]
        rival = [f"{best['rate']:,.0f}", best["mode"]]
        print_row(
            [
                case.origin,
                f"`{case.arch}`",
                setting,
                *rates,
                *rival,
                *(f"{ratios[it]:.2f}" for it in MEASURES),
            ]
        )
        print(json.dumps({"evocnn": ours, "pytorch": native, "pytorch_avx2": held}), file=sys.stderr)
        return ratios


def time_search(seed: int) -> None:
    """Prints how much faster a search is on two threads than on one, and what the machine's cores allow."""

    def seconds(flags: list[str], threads: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            run = ["--seed", seed, "--threads", threads, "--out", folder]
            return evocnn("evolve", "--dataset", "mnist-basic", *flags, *run).seconds

    print_header("what", "seconds on one thread", "on two", "speed-up", "that of two one-thread runs at once")
    for label, flags in [*[("generations", GENERATIONS_ALONE)] * 3, ("all of `quick`", ["--config=quick"])]:
        one, two = seconds(flags, 1), seconds(flags, 2)
        with ThreadPoolExecutor() as pool:
            ceiling = sum(one / it for it in pool.map(seconds, [flags] * 2, [1, 1]))
        print_row([label, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}", f"{ceiling:.2f}"])


def training_seconds(timing: dict[str, float]) -> float:
    return timing["start_seconds"] + TRAINING_IMAGES / timing["rate"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--layers", action="store_true")
    choice.add_argument("--fixed", action="store_true")
    choice.add_argument("--threads", action="store_true")
    choice.add_argument("--gpu", action="store_true")
    parser.add_argument(
        "--compile", choices=["auto", "always", "never"], default="auto", help="torch.compile"
    )
    arguments = parser.parse_args()
    if arguments.threads:
        return time_search(arguments.seed)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.gpu:
            return benchmark_gpu.compare(arguments.seed, Path(folder))
        bench = Bench(Path(folder), arguments.compile)
        origins = list(KINDS) if arguments.layers else ["default", "paper"] * 10
        cases = fixed_cases() if arguments.fixed else random_cases(arguments.seed, origins, bench.folder)
        rates = ["images/s", "nominal GFLOP/s a core", "PyTorch images/s", "its mode"]
        print_header("space", "network", "input, batch, threads", *rates, *MEASURES)
        results = [bench.compare(case) for case in cases]
        print_header("", *MEASURES)
        columns = [[ratios[name] for ratios in results] for name in MEASURES]
        print_row(["geometric mean", *(f"{statistics.geometric_mean(it):.2f}" for it in columns)])
        print_row(["worst", *(f"{min(it):.2f}" for it in columns)])


if __name__ == "__main__":
    main()
