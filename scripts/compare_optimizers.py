"""Trains one small network on 2,000 digits with each optimiser at its defaults, and prints a table."""

import statistics
import tempfile
from itertools import accumulate
from pathlib import Path
from typing import Any

from common import evocnn, few_digits, percent, print_header, print_row, settings

ARCH = "c8k5-mp2-c16k5-mp2-fc64"
STOCHASTIC = "sgd momentum nesterov adagrad rmsprop rmsprop-nesterov adam adamw adam-sgd".split()  # noqa: SIM905
WHOLE_PASS = ["gd", "newton", "cg"]
SEEDS = range(1, 6)
# With label smoothing of 0.1, no training loss is below 0.5.
TARGET_LOSS = 0.7


def seconds_to_target(run: Any) -> float:
    ends = zip(accumulate(run["epoch_seconds"]), run["epochs"], strict=True)
    return float(next((seconds for seconds, epoch in ends if epoch["train_loss"] <= TARGET_LOSS), "inf"))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        common = ["--arch", ARCH, "--dataset", few_digits(folder, 2000), "--threads", 1, "--augment", "none"]
        common += settings({"training.label_smoothing": 0.1, "training.dropout": 0})
        reached = f"seconds to loss {TARGET_LOSS}"
        print_header("optimiser", "epochs", "validation error %", "worst seed", reached, "seconds in all")
        rows = [(it, 20) for it in [*STOCHASTIC, "sgd --batch-size 1"]] + [(it, 60) for it in WHOLE_PASS]
        for optimizer, epochs in rows:
            runs = []
            for seed in SEEDS:
                own = ["--epochs", epochs, "--seed", seed, "--out", folder / f"{optimizer}-{seed}"]
                runs.append(evocnn("train", *common, *own, "--optimizer", *optimizer.split()).output)
            errors = [run["validation_error"] for run in runs]
            times = [map(seconds_to_target, runs), (sum(run["epoch_seconds"]) for run in runs)]
            medians = (f"{statistics.median(it):.2f}".replace("inf", "never") for it in times)
            print_row(
                [f"`{optimizer}`", epochs, percent(statistics.mean(errors)), percent(max(errors)), *medians]
            )


if __name__ == "__main__":
    main()
