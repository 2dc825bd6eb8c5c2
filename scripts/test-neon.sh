#!/usr/bin/env bash
# Runs the kernels' own tests for NEON under emulation. They need no Burn, so they are built as a crate alone.
# Needs qemu-user, gcc-aarch64-linux-gnu, and Rust's standard library for aarch64-unknown-linux-gnu.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
crate="$(mktemp -d)"
trap 'rm -r "$crate"' EXIT

mkdir "$crate/src"
ln -s "$root/src/kernels" "$crate/src/kernels"
echo 'pub mod kernels;' >"$crate/src/lib.rs"
cp "$root/Cargo.lock" "$crate"
{
    printf '[package]\nname = "kernels"\nedition = "2024"\n\n[dependencies]\n'
    grep -E '^(bytemuck|fearless_simd|libc|memmap2|rand|rand_xoshiro|rayon|serde) =' "$root/Cargo.toml"
} >"$crate/Cargo.toml"

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu'
cargo test --manifest-path "$crate/Cargo.toml" --release --lib --target aarch64-unknown-linux-gnu
