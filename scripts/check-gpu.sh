#!/usr/bin/env bash
# Checks this machine's first GPU: the tests of agreement with the CPU, and then the benchmark beside PyTorch on CUDA.
# The benchmark needs GNU time and `pip install -r scripts/requirements.txt`.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo run --release --locked --features gpu -- devices
cargo test --release --locked --features gpu --test network -- --nocapture gpu:: layers::
cargo test --release --locked --features gpu --test cli -- devices::
PATH="${CARGO_TARGET_DIR:-target}/release:$PATH" python3 scripts/benchmark.py --gpu "$@"
