"""What the scripts share: running evocnn, and printing tables."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass
class Run:
    """A finished command: the JSON that it printed, its wall time, and its peak memory."""

    output: Any
    seconds: float
    megabytes: float


def measure(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Run:
    """Goes through GNU time, because a child of this process would start with this process's peak."""
    with tempfile.NamedTemporaryFile("r") as usage:
        timed = ["time", "--format=%M", f"--output={usage.name}", *map(str, command)]
        started = time.perf_counter()
        done = subprocess.run(timed, capture_output=True, text=True, env=environment, check=False)
        seconds = time.perf_counter() - started
        if done.returncode != 0:
            sys.exit(f"{' '.join(timed[3:])} failed:\n{done.stderr}")
        return Run(json.loads(done.stdout), seconds, int(usage.read()) / 1024)


def evocnn(*arguments: object) -> Run:
    if shutil.which("evocnn") is None:
        sys.exit("evocnn is not on the PATH; install it with `cargo install --locked --path .`")
    return measure(["evocnn", "--json", *arguments])


def as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={as_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value)


def settings(values: Mapping[str, object]) -> list[str]:
    """The `--set` flags for these values."""
    return [f"--set={key}={as_toml(value)}" for key, value in values.items()]


def few_digits(folder: Path, count: int) -> Path:
    """Writes mnist-basic with only `count` training images and its usual validation images."""
    evocnn("datasets", "export", "mnist-basic", "--out", folder / "all.npz")
    whole, path = np.load(folder / "all.npz"), folder / "digits.npz"
    training = {name: whole[name][:count] for name in ("x_train", "y_train")}
    np.savez(path, **training, **{name: whole[name] for name in ("x_val", "y_val", "x_test", "y_test")})
    return path


def write_manuals_script(folder: Path) -> Path:
    """Saves the Python of docs/deploying.md, so that the checks run what the manual says."""
    manual = (Path(__file__).parents[1] / "docs/deploying.md").read_text()
    (folder / "label.py").write_text(manual.split("```python\n")[1].split("```")[0])
    return folder / "label.py"


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    """Starts a Markdown table."""
    print()
    print_row(titles)
    print_row("---" for _ in titles)


def percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"
