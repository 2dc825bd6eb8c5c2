"""Times the loading of camera-sized JPEGs beside torchvision's ImageFolder, and of ten times as many."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import evocnn, print_header, print_row
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

CAMERA, SCALED = (4000, 3000), (64, 48)
COUNT, DISTINCT = 300, 30
PHOTOS = sorted((Path(__file__).resolve().parent.parent / "datasets" / "photos").glob("*.png"))


def write_photos(folder: Path) -> list[Path]:
    """Three grey photographs are the channels of each. Noise makes the files as large as a camera's."""
    generator, paths = np.random.default_rng(0), [folder / f"{index}.jpg" for index in range(DISTINCT)]
    noise = generator.integers(0, 12, (CAMERA[1], CAMERA[0], 1), np.uint8)
    for path in paths:
        bands = [Image.open(PHOTOS[index]).resize((400, 300)) for index in generator.choice(len(PHOTOS), 3)]
        pixels = np.asarray(Image.merge("RGB", bands).resize(CAMERA))
        Image.fromarray(np.minimum(pixels, 240) + noise).save(path, quality=90)
    return paths


def link_classes(folder: Path, photos: list[Path], count: int) -> Path:
    """Hard links save gigabytes; each is still read and decoded."""
    for index in range(count):
        (folder / str(index % 3)).mkdir(parents=True, exist_ok=True)
        (folder / str(index % 3) / f"{index}.jpg").hardlink_to(photos[index % DISTINCT])
    return folder


def open_reduced(path: str) -> Image.Image:
    """Lets libjpeg decode at an eighth of the size, which ImageFolder does not do by itself."""
    image = Image.open(path)
    image.draft("RGB", (4 * SCALED[0], 4 * SCALED[1]))
    return image.convert("RGB")


def torchvision_seconds(folder: Path, loader: Callable[[str], Image.Image]) -> float:
    started = time.perf_counter()
    scale = transforms.Compose([transforms.Resize(SCALED[::-1]), transforms.PILToTensor()])
    images = datasets.ImageFolder(folder, scale, loader=loader)
    batches = DataLoader(images, batch_size=10, num_workers=len(os.sched_getaffinity(0)))
    assert sum(len(labels) for _, labels in batches) == COUNT
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        photos = write_photos(Path(name))
        print(
            f"{CAMERA[0]}x{CAMERA[1]}, {sum(it.stat().st_size for it in photos) / DISTINCT / 1e6:.1f} MB each"
        )
        print_header("loader", "images", "seconds", "peak memory, MiB", "scaled pixels, MiB")
        for count in (COUNT, 10 * COUNT):
            run = evocnn("datasets", "show", link_classes(Path(name) / str(count), photos, count))
            assert run.output["shape"] == [3, SCALED[1], SCALED[0]]
            pixels = count * 3 * SCALED[0] * SCALED[1] / 2**20
            print_row(["evocnn", count, f"{run.seconds:.2f}", f"{run.megabytes:.1f}", f"{pixels:.1f}"])
        for label, loader in [
            ("ImageFolder", datasets.folder.pil_loader),
            ("with Pillow's draft", open_reduced),
        ]:
            print_row([label, COUNT, f"{torchvision_seconds(Path(name) / str(COUNT), loader):.2f}", "", ""])


if __name__ == "__main__":
    main()
