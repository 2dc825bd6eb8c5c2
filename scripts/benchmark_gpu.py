"""The GPU mode of benchmark.py: 50 fresh candidates on evocnn, and the same on PyTorch with CUDA."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from common import evocnn, print_header, print_row, settings

CANDIDATES = 50
EPOCHS = 4
# The MACs of a default search's candidates on digits, and of its winner.
SIZES = ["1M", "8M"]
# Compiling must count, so no driver may remember an earlier run.
NO_SHADER_CACHE = {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}


def time_evocnn(seed: int, macs: str, run: Path) -> tuple[float, list[Any]]:
    """The seconds of the whole process, and its candidates."""
    size = ["--population", CANDIDATES, "--generations", 1, "--max-macs", macs, "--augment", "none"]
    fitness = {"epochs": EPOCHS, "max_validation": "none", "narrowing": 1, "finalists": 1}
    work = settings({f"fitness.{key}": value for key, value in fitness.items()} | {"training.epochs": 0.001})
    done = evocnn(
        "evolve", "--dataset=mnist-basic", "--device=gpu", "--seed", seed, *size, *work, "--out", run
    )
    return done.seconds, [json.loads(line) for line in (run / "candidates.jsonl").read_text().splitlines()]


def time_pytorch(
    data: Path, archs: list[str], mode: dict[str, Any], processes: int
) -> tuple[float, list[float]]:
    """The seconds from the end of the imports, and the validation errors."""
    command = [sys.executable, str(Path(__file__).with_name("torch_cuda.py"))]
    workers = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for _ in range(processes)
    ]
    if any(worker.stdout and worker.stdout.readline() != "ready\n" for worker in workers):
        sys.exit("PyTorch cannot be timed without CUDA")
    started = time.perf_counter()
    for index, worker in enumerate(workers):
        request = mode | {"data": str(data), "epochs": EPOCHS, "archs": archs[index::processes]}
        print(json.dumps(request), file=worker.stdin, flush=True)
    errors = [error for worker in workers if worker.stdout for error in json.loads(worker.stdout.readline())]
    seconds = time.perf_counter() - started
    for worker in workers:
        worker.wait()
    return seconds, errors


def report(macs: str, label: str, seconds: float, errors: list[float], ours: float) -> None:
    rate, median = 60 * len(errors) / seconds, sorted(errors)[len(errors) // 2]
    print_row(
        [
            macs,
            label,
            len(errors),
            f"{seconds:.1f}",
            f"{rate:.0f}",
            f"{100 * median:.2f}",
            f"{ours / rate:.2f}",
        ]
    )


def compare(seed: int, folder: Path) -> None:
    os.environ.update(NO_SHADER_CACHE)
    data = folder / "digits.npz"
    evocnn("datasets", "export", "mnist-basic", "--out", data)
    print_header("MACs", "on", "candidates", "seconds", "a minute", "median error %", "evocnn is faster by")
    for macs in SIZES:
        seconds, candidates = time_evocnn(seed, macs, folder / macs)
        archs, ours = [candidate["arch"] for candidate in candidates], 60 * CANDIDATES / seconds
        report(macs, "evocnn", seconds, [candidate["validation_error"] for candidate in candidates], ours)
        # Too slow to be worth all 50.
        report(
            macs,
            "PyTorch, eager, bf16",
            *time_pytorch(data, archs[:4], {"bf16": True, "graphs": False}, 1),
            ours,
        )
        for processes in [1, min(8, os.cpu_count() or 1)]:
            for bf16 in [True, False]:
                label = (
                    f"PyTorch, CUDA graphs on streams, {'bf16' if bf16 else 'tf32'}, processes: {processes}"
                )
                report(
                    macs, label, *time_pytorch(data, archs, {"bf16": bf16, "graphs": True}, processes), ours
                )
