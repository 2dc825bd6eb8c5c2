"""Runs the searches behind docs/results.md, and rewrites its tables. It takes over three hours.

Each run is saved in docs/results.csv as it ends, and is not run again; delete a row to repeat it.

python scripts/results.py                 # all that is missing
python scripts/results.py rivals          # one table
"""

import argparse
import csv
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from common import evocnn, measure, percent
from PIL import Image

DOCS = Path(__file__).resolve().parent.parent / "docs"
COLUMNS = ["table", "dataset", "method", "seed", "data", "error", "parameters", "seconds", "cpu", "arch"]
SEEDS = [1, 2, 3]
# The paper's best and mean test error over 30 runs in percent, and our limits on parameters and time.
PAPER = {
    "mnist-basic": (1.18, 1.28, "245k", "10m"),
    "mnist-rot": (5.22, 5.46, "500k", "10m"),
    "mnist-back-rand": (2.80, 3.59, "500k", "10m"),
    "mnist-back-image": (4.53, 4.62, "500k", "10m"),
    "mnist-rot-back-image": (35.03, 37.38, "500k", "10m"),
    "rectangles": (0.01, 0.01, "84k", "10m"),
    "rectangles-images": (5.03, 5.97, "210k", "10m"),
    "convex": (4.82, 5.39, "448k", "10m"),
    "fashion-mnist": (5.47, 7.28, "668k", "45m"),
}
HARD = ["mnist-rot-back-image", "convex"]
BY_HAND = "c12k3-c12k3-mp2-c20k3-c20k3-mp2-c28k3-c28k3-gap"
SMALL = ["--max-params", "20k", "--augment", "none"]
RIVALS = {
    "evolution, 2 min": ["evolve", "--time", "2m", *SMALL],
    "random search, 4 min": ["evolve", "--time", "4m", "--strategy", "random", *SMALL],
    "by hand, 2 min": ["train", "--time", "2m", "--arch", BY_HAND, "--augment", "none"],
}
OPTUNA = "Optuna with PyTorch, 10 min"

Row = dict[str, str]


@dataclass
class Job:
    table: str
    dataset: str
    method: str
    seed: int
    command: list[str]

    def key(self) -> Row:
        return {
            "table": self.table,
            "dataset": Path(self.dataset).name,
            "method": self.method,
            "seed": str(self.seed),
        }

    def run(self, folder: Path) -> Row:
        if self.method == OPTUNA:
            data = evocnn("datasets", "show", self.dataset).output["data"]
            evocnn("datasets", "export", self.dataset, "--out", folder / "data.npz")
            script = [sys.executable, Path(__file__).with_name("optuna_search.py"), folder / "data.npz"]
            run = measure([*script, *self.command, "--seed", self.seed])
            found = run.output | {"data": data}
        else:
            run = evocnn(*self.command, "--dataset", self.dataset, "--seed", self.seed, "--out", folder)
            found = run.output.get("best", run.output) | evocnn("eval", folder).output
        figures = {name: str(found[name]) for name in ("data", "error", "parameters", "arch")}
        cpu = evocnn("devices").output["devices"][0]
        machine = f"{cpu['threads']} x {cpu['instructions']} {'bf16' if cpu['bf16'] else 'f32'}"
        return self.key() | figures | {"seconds": f"{run.seconds:.1f}", "cpu": machine}


def write_patches(path: Path) -> str:
    """Patches of the built-in photographs, a class for each. No two splits share a tile."""
    generator, photos = np.random.default_rng(0), sorted((DOCS.parent / "datasets/photos").glob("*.png"))
    splits: dict[str, list[tuple[Any, int]]] = {"train": [], "val": [], "test": []}
    for label, photo in enumerate(photos):
        pixels = np.asarray(Image.open(photo).convert("L").resize((256, 256)))
        tiles = generator.permutation(pixels.reshape(8, 32, 8, 32).swapaxes(1, 2).reshape(64, 32, 32))
        for patches, own in zip(splits.values(), np.split(tiles, [32, 44]), strict=True):
            corners = [(top, left) for top in (0, 8, 16) for left in (0, 8, 16)]
            patches += [
                (tile[top : top + 16, left : left + 16], label) for tile in own for top, left in corners
            ]
    arrays: dict[str, Any] = {}
    for name, patches in splits.items():
        arrays[f"x_{name}"], arrays[f"y_{name}"] = (np.stack(column) for column in zip(*patches, strict=True))
    np.savez(path, **arrays)
    return str(path)


def jobs(own_data: list[str]) -> Iterator[Job]:
    for dataset, (_, _, parameters, time) in PAPER.items():
        official = ["--official"] if dataset == "rectangles" else []
        limits = ["--time", time, "--max-params", parameters, "--augment", "none"]
        yield Job("paper", dataset, time, 2, ["evolve", *limits, *official])
    for seed in SEEDS:
        for dataset in HARD:
            yield from (Job("rivals", dataset, method, seed, command) for method, command in RIVALS.items())
        yield Job("rivals", HARD[0], OPTUNA, seed, ["--seconds", "600", "--max-params", "20000"])
        for dataset in ["mnist-basic", *own_data]:
            for method in ("auto", "none"):
                yield Job(
                    "augmentation", dataset, method, seed, ["evolve", "--time", "1m", "--augment", method]
                )


def paper_table(rows: list[Row]) -> list[list[str]]:
    table = [
        [
            "data set",
            "data",
            "test error %",
            "parameters",
            "seconds",
            "cores",
            "seed",
            "paper's best",
            "its mean",
        ]
    ]
    for row in rows:
        ours = [
            percent(float(row["error"])),
            f"{int(row['parameters']):,}",
            row["seconds"],
            row["cpu"],
            row["seed"],
        ]
        table.append(
            [f"`{row['dataset']}`", row["data"], *ours, *(f"{it:.2f}" for it in PAPER[row["dataset"]][:2])]
        )
    return table


def seeds_table(rows: list[Row]) -> list[list[str]]:
    table = [["data set", "method", "test error % by seed", "mean"]]
    for group in sorted({(row["dataset"], row["method"]) for row in rows}):
        errors = [float(row["error"]) for row in rows if (row["dataset"], row["method"]) == group]
        table.append(
            [f"`{group[0]}`", group[1], ", ".join(map(percent, errors)), percent(statistics.mean(errors))]
        )
    return table


TABLES: dict[str, Callable[[list[Row]], list[list[str]]]] = {
    "paper": paper_table,
    "rivals": seeds_table,
    "augmentation": seeds_table,
}


def save(rows: list[Row]) -> None:
    with (DOCS / "results.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    page = (DOCS / "results.md").read_text()
    for name, tabulate in TABLES.items():
        header, *body = tabulate([row for row in rows if row["table"] == name])
        lines = [f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *body]]
        before, _, after = re.split(rf"(?s)(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)", page)
        page = before + "\n".join(lines if body else ["Not measured."]) + "\n" + after
    (DOCS / "results.md").write_text(page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", nargs="?", choices=list(TABLES))
    parser.add_argument("--data", nargs="+", default=[], help="more data to try augmentation on")
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the data sets or methods to run")
    arguments = parser.parse_args()
    rows = list(csv.DictReader((DOCS / "results.csv").read_text().splitlines()))
    with tempfile.TemporaryDirectory() as scratch:
        for job in jobs([write_patches(Path(scratch) / "photo-patches.npz"), *arguments.data]):
            is_wanted = arguments.table in (None, job.table) and re.search(
                arguments.only, f"{job.dataset} {job.method}"
            )
            if is_wanted and not any(job.key().items() <= row.items() for row in rows):
                rows.append(job.run(Path(tempfile.mkdtemp(dir=scratch))))
                print(*rows[-1].values(), flush=True)
                save(rows)
    save(rows)


if __name__ == "__main__":
    main()
