"""What a long search must withstand. docs/resuming.md and docs/cluster.md have the figures.

python scripts/check_long_runs.py kills                          # 30 SIGKILLs change no byte
python scripts/check_long_runs.py growth                         # memory and disk over 2,000 candidates
scripts/with-slurm.sh python scripts/check_long_runs.py nodes    # two nodes against one
"""

import argparse
import filecmp
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import evocnn, few_digits, print_header, print_row, settings

KILLS = 30


def phase(run: Path) -> str:
    names = {"model.safetensors": "end", "checkpoint.safetensors": "final training", "trials.jsonl": "trials"}
    return next((name for file, name in names.items() if (run / file).exists()), "generations")


def start(*arguments: object) -> subprocess.Popen[bytes]:
    command = ["evocnn", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def compare(run: Path, other: Path) -> None:
    files = ["best.json", "model.safetensors", "candidates.jsonl"]
    if filecmp.cmpfiles(run, other, files, shallow=False)[0] != files:
        sys.exit("the runs differ")
    print("Equal bytes in", ", ".join(files))


def kills(folder: Path) -> None:
    """Each kill comes at a random moment, drawn so that the kills spread over all of the run."""
    search: list[object] = ["evolve", "--dataset", few_digits(folder, 1500), "--seed=1", "--max-macs=700k"]
    search += settings({"evolution.generations": 4, "fitness.epochs": 4, "training.epochs": 100})
    seconds, run = evocnn(*search, "--out", folder / "whole").seconds, folder / "run"
    generator, phases = random.Random(1), Counter[str]()
    while phases.total() < KILLS and phase(run) != "end":
        command = ["resume", run] if (run / "config.toml").exists() else [*search, "--out", run]
        process = start(*command, "--threads", generator.choice([1, 2]))
        time.sleep(generator.uniform(0, 2.3 * seconds / KILLS))
        process.kill()
        phases[phase(run)] += process.wait() != 0
    print(f"{phases.total()} kills in a run of {seconds:.0f} s: {dict(phases)}")
    evocnn("resume", run)
    compare(run, folder / "whole")


def growth(folder: Path) -> None:
    search: list[object] = ["evolve", "--dataset", few_digits(folder, 64), "--seed=1", "--max-macs=1M"]
    search += ["--population=20", "--generations=100", "--out", folder / "run"]
    work = {"fitness.epochs": 30, "fitness.max_validation": 64, "fitness.narrowing": 2, "training.epochs": 1}
    process, journal = start(*search, *settings(work)), folder / "run/candidates.jsonl"
    print_header("candidates", "resident MB", "peak MB")
    for count in [200, 500, 1000, 1500, 1980]:
        while process.poll() is None and not (
            journal.exists() and journal.read_bytes().count(b"\n") >= count
        ):
            time.sleep(0.1)
        status = dict(
            line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
        )
        print_row([count, *(int(status[key].split()[0]) // 1024 for key in ("VmRSS", "VmHWM"))])
    process.wait()
    print(f"The folder holds {sum(file.stat().st_size for file in journal.parent.rglob('*')) / 1e6:.1f} MB.")


def nodes(folder: Path) -> None:
    """One generation of candidates that take about ten seconds each, and next to no final training."""
    search = [
        "evolve",
        "--dataset=mnist-basic",
        "--seed=1",
        "--population=12",
        "--generations=1",
        "--max-macs=8M",
    ]
    search += settings({"fitness.narrowing": 1, "fitness.finalists": 1})
    search += ["--augment=none", *settings({"training.epochs": 0.01, "fitness.max_validation": 200})]
    brief = evocnn(*search, "--set=fitness.epochs=0.25", "--threads=1", "--out", folder / "brief").seconds
    search += ["--executor=slurm", f"--set=fitness.epochs={0.25 * 12 * 10 / brief:.1f}"]
    two = evocnn(*search, "--out", folder / "two").seconds
    one = evocnn(*search, *settings({"slurm.options": ["--exclude=node2"]}), "--out", folder / "one").seconds
    print(f"One node: {one:.1f} s. Two: {two:.1f} s, which is {one / two:.2f} times as fast.")
    compare(folder / "one", folder / "two")


def main() -> None:
    checks = {"kills": kills, "growth": growth, "nodes": nodes}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=checks)
    with tempfile.TemporaryDirectory() as folder:
        checks[parser.parse_args().check](Path(folder))


if __name__ == "__main__":
    main()
