"""Tests the paper's claim that evolved weight genes beat Xavier's initialiser, over five seeds.

Each seed runs a search. Its winner is then trained twice in the same way, from its own genes and from Xavier.
"""

import statistics
import tempfile
from pathlib import Path

from common import evocnn, percent, print_header, print_row, settings

SEEDS = range(1, 6)
# The paper's ranges and recipe, cut down from days to a minute.
SHORT_PAPER = {
    "evolution.population": 10,
    "evolution.generations": 5,
    "fitness.epochs": 1,
    "training.epochs": 10,
    "space.max_macs": "3M",
    "space.max_params": "1M",
    "compute.precision": "auto",
}
SEARCH = ["--config", "paper", *settings(SHORT_PAPER)]


def errors_of(seed: int) -> list[float]:
    """The test errors of one winner, from its genes and from Xavier."""
    with tempfile.TemporaryDirectory() as name:
        run, xavier = Path(name) / "evolved", Path(name) / "xavier"
        # `train` holds the validation images out, so the winner must too.
        same_images = settings({"training.winner_uses_validation": False})
        evocnn("evolve", "--dataset", "mnist-basic", *SEARCH, *same_images, "--seed", seed, "--out", run)
        evocnn("train", run, "--init", "xavier", "--out", xavier)
        return [evocnn("eval", model).output["error"] for model in (run, xavier)]


def main() -> None:
    print_header("weights", *(f"seed {seed}" for seed in SEEDS), "mean")
    for weights, errors in zip(["evolved", "Xavier"], zip(*map(errors_of, SEEDS), strict=True), strict=True):
        print_row([weights, *map(percent, errors), percent(statistics.mean(errors))])


if __name__ == "__main__":
    main()
