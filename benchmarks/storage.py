"""The AP that a model keeps when SSDD's images are stored in other ways.

./run python benchmarks/storage.py MODEL SSDD [SPLIT [EVERY]]
"""

import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL import Image

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.scoring.dota import score_dota

BORDER = 40  # pixels, on the right and below, so that the labels stay where they are
RANDOM = np.random.default_rng(0)


def continuous(grey: np.ndarray) -> np.ndarray:
    """Values with no trace of 256 levels, or of a common white."""
    return (grey * RANDOM.normal(1, 0.05, grey.shape).clip(0.5) + RANDOM.random(grey.shape)).clip(
        1e-3
    )


def unclipped(grey: np.ndarray) -> np.ndarray:
    """As if what the 8 bits cut off were there: saturated pixels average three times white."""
    return continuous(grey) * np.where(grey >= 250, 1 + RANDOM.exponential(2, grey.shape), 1)


def decibels(amplitude: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return (20 * np.log10(amplitude)).astype(np.float32)


def bordered(values: np.ndarray, fill: float, width: int = BORDER) -> np.ndarray:
    return np.pad(values, [(0, width), (0, width)], constant_values=fill)


def tiff(path: Path, values: np.ndarray, **options: Any) -> Path:
    height, width = values.shape
    shape = {"width": width, "height": height, "count": 1, "dtype": values.dtype}
    with rasterio.open(path, "w", driver="GTiff", **shape, **options) as file:
        file.write(values, 1)
    return path


def saved(path: Path, image: Image.Image) -> Path:
    image.save(path)
    return path


WAYS: dict[str, Callable[[Path, np.ndarray], Any]] = {
    "8 bits": tiff,
    "16 bits": lambda to, grey: tiff(to, grey * np.uint16(257)),
    "12 bits": lambda to, grey: tiff(to, (grey * (4095 / 255)).round().astype("u2"), nbits=12),
    "4 bits": lambda to, grey: tiff(to, (grey / 17).round().astype("u1"), nbits=4),
    "min-is-white": lambda to, grey: tiff(to, 255 - grey, photometric="MINISWHITE"),
    "palette": lambda to, grey: saved(to, Image.fromarray(grey).convert("RGB").quantize()),
    "CMYK": lambda to, grey: saved(to, Image.fromarray(grey).convert("CMYK")),
    "array, 0 to 1": lambda _, grey: grey / 255,
    "power": lambda to, grey: tiff(to, grey.astype("u2") ** 2),
    "decibels, -inf for 0": lambda to, grey: tiff(to, decibels(grey / 255)),
    "decibels above 0": lambda to, grey: tiff(to, decibels(grey + 1.0)),
    "border of -9999": lambda to, grey: tiff(to, bordered(grey / np.float32(255), -9999)),
    "border of +inf": lambda to, grey: tiff(to, bordered(grey / np.float32(255), np.inf)),
    "border of 65535": lambda to, grey: tiff(to, bordered(grey * np.uint16(4), 65535)),
    "island in 3,000 px of 0": lambda to, grey: tiff(to, bordered(grey * np.uint16(4), 0, 2500)),
    "continuous amplitude": lambda to, grey: tiff(to, (9 * continuous(grey)).astype("u2")),
    "continuous decibels": lambda to, grey: tiff(to, decibels(continuous(grey) / 500)),
    "continuous decibels above 0": lambda to, grey: tiff(to, decibels(9 * continuous(grey))),
    "continuous decibels, border of 0": lambda to, grey: tiff(
        to, bordered(decibels(continuous(grey) / 200), 0)
    ),
    "unclipped amplitude": lambda to, grey: tiff(to, (9 * unclipped(grey)).astype("u2")),
    "continuous power": lambda to, grey: tiff(to, (continuous(grey) / 255).astype("f4") ** 2),
    "decibels of amplitude taken for power": lambda to, grey: tiff(to, decibels(grey / 255) / 2),
}


def main(model: str, ssdd: str, split: str = "test", every: str = "1") -> None:
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    samples = read_labelled_set(ssdd, splits=[split]).splits[split][:: int(every)]
    detector, truth = Detector.load(model), {sample.name: sample.labels for sample in samples}
    greys = {sample.name: np.asarray(Image.open(sample.image).convert("L")) for sample in samples}
    first = None
    with tempfile.TemporaryDirectory() as folder:
        for way, store in WAYS.items():
            found = {
                name: detector.detect(store(Path(folder, "a.tif"), grey), min_score=0)
                for name, grey in greys.items()
            }
            ap50 = score_dota(truth, found, ["ship"]).summary["map_area"]
            first = first or ap50
            print(f"{way}: AP50 {100 * ap50:.1f} ({ap50 / first:.1%} of 8 bits)", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
