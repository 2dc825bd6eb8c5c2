"""Trains one network on mnist-basic in each precision with five seeds, and prints the test errors."""

import statistics
import tempfile

from common import evocnn, percent, print_header, print_row

ARCH = "c16k3-c16k3-mp2-c32k3-c32k3-mp2-c64k3-c64k3-gap"
SEEDS = range(1, 6)


def error_of(precision: str, seed: int) -> float:
    with tempfile.TemporaryDirectory() as run:
        training = ["--arch", ARCH, "--dataset", "mnist-basic", "--epochs", 8, "--seed", seed]
        evocnn("train", *training, "--precision", precision, "--out", run)
        return float(evocnn("eval", run, "--precision", precision).output["error"])


def main() -> None:
    print_header("precision", *(f"seed {seed}" for seed in SEEDS), "mean", "standard deviation")
    for precision in ("auto", "f32"):
        errors = [error_of(precision, seed) for seed in SEEDS]
        print_row([precision, *map(percent, [*errors, statistics.mean(errors), statistics.stdev(errors)])])


if __name__ == "__main__":
    main()
