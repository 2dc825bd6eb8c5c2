"""Rebuilds the files under datasets/ from their originals.

    python scripts/pack_datasets.py MNIST_FOLDER PHOTO_FOLDER

MNIST_FOLDER holds the four gzipped IDX files of MNIST, and PHOTO_FOLDER the nine sample photographs of
scikit-image that datasets/README.md lists. Needs Pillow.
"""

import argparse
import gzip
import lzma
from pathlib import Path

from PIL import Image

DATASETS = Path(__file__).resolve().parent.parent / "datasets"
PHOTOS = ["astronaut", "brick", "camera", "chelsea", "clock_motion", "coffee", "grass", "gravel", "rocket"]
BLOCK_BYTES = 10_000 * 28 * 28


def idx_values(folder: Path, kind: str, header_bytes: int) -> bytes:
    """The values of MNIST's training file followed by those of its test file."""
    files = (folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
    return b"".join(gzip.decompress(file.read_bytes())[header_bytes:] for file in files)


def write_xz(path: Path, content: bytes) -> None:
    # Pixels have no alignment for the coder to exploit (pb=0), and each depends on the one before (lc=4).
    coder = {
        "id": lzma.FILTER_LZMA2,
        "preset": 9 | lzma.PRESET_EXTREME,
        "dict_size": 1 << 23,
        "lc": 4,
        "pb": 0,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(lzma.compress(content, check=lzma.CHECK_CRC32, filters=[coder]))


def pack_mnist(folder: Path) -> None:
    pixels = idx_values(folder, "images-idx3", 16)
    for block, start in enumerate(range(0, len(pixels), BLOCK_BYTES)):
        write_xz(DATASETS / "mnist" / f"pixels-{block}.xz", pixels[start : start + BLOCK_BYTES])
    write_xz(DATASETS / "mnist" / "labels.xz", idx_values(folder, "labels-idx1", 8))


def pack_photos(folder: Path) -> None:
    (DATASETS / "photos").mkdir(parents=True, exist_ok=True)
    for name in PHOTOS:
        small = Image.open(next(folder.glob(f"{name}.*"))).convert("L").reduce(2)
        small.save(DATASETS / "photos" / f"{name}.png", optimize=True, icc_profile=None)


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuilds the files under datasets/ from their originals.")
    parser.add_argument("mnist", type=Path)
    parser.add_argument("photos", type=Path)
    arguments = parser.parse_args()
    pack_mnist(arguments.mnist)
    pack_photos(arguments.photos)


if __name__ == "__main__":
    main()
