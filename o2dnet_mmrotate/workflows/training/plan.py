"""Choose scale, crop and augmentation from the labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.middle_lines import MiddleLines
from ...core.objects import IGNORED
from ...formats.records import Sample
from ...rasters.raster import Imagery, Raster, fit_limits
from ...scenes.tiling import MIN_SCALE

# Sizes are in the pixels of a network with cells of 4.
USUAL_SIZE = 16  # the side of a square of the median object's area, for objects of 20 px
SIZE_EXPONENT = 0.3  # larger objects keep some of their extra detail
MAX_LENGTH = 110  # of long objects: what the network soon learns to see from their centre
MIN_WIDTH = 4  # of thin objects: one cell
MAX_ENLARGEMENT = 3.0
LONG = 120  # longer objects get a larger crop and a deeper network
SQUARE, SQUARE_SHARE = 1.3, 0.05  # length over width, and the share of objects below it
FEW_OBJECTS = 1500  # fewer need turning to any angle more often


@dataclass(frozen=True)
class Plan:
    imagery: Imagery
    long_length: float  # 95% of objects are shorter
    objects: int
    has_squares: bool
    has_long_objects: bool

    @property
    def crop(self) -> int:
        return 384 if self.has_long_objects else 256

    @property
    def turn_share(self) -> float:
        return 0.75 if self.objects < FEW_OBJECTS else 0.25

    @property
    def overlap(self) -> int:
        """Of tiles at detection time, so that nearly every object is whole in one."""
        return int(np.clip(32 * np.ceil(1.25 * self.long_length / 32), 96, 448))


def make_plan(samples: Sequence[Sample], bands: Sequence[int] | None, stride: int) -> Plan:
    imagery, resolutions, sides = Imagery(bands), [], []
    for sample in samples:
        assert sample.image and sample.labels is not None
        with Raster(sample.image, imagery) as raster:
            where = raster.georeference
            resolutions.append(where.ground_resolution if where else np.nan)
        objects = sample.labels[sample.labels.difficulty != IGNORED]
        sides.append(np.sort(MiddleLines.from_corners(objects.corners).lengths, axis=1))
    if not sum(map(len, sides)):
        raise InputError("the training images have no labelled object")

    if np.isfinite(resolutions).any():
        usual = float(np.nanmedian(resolutions))
        imagery = replace(imagery, ground_resolution=usual)
        sides = [part * np.nan_to_num(own / usual, nan=1) for part, own in zip(sides, resolutions)]
    widths, lengths = np.concatenate(sides).T
    scale = choose_scale(widths, lengths, stride)
    imagery = fit_limits([sample.image for sample in samples if sample.image], imagery)
    long_length = scale * float(np.percentile(lengths, 95))
    return Plan(
        imagery=replace(imagery, scale=scale),
        long_length=long_length,
        objects=len(widths),
        has_squares=bool(np.mean(lengths < SQUARE * widths) > SQUARE_SHARE),
        has_long_objects=long_length > LONG * _enlargement(stride),
    )


def _enlargement(stride: int) -> float:
    """Coarser cells need larger objects, but each pixel costs less."""
    return (stride / 4) ** 0.5


def choose_scale(widths: FloatArray, lengths: FloatArray, stride: int = 4) -> float:
    size = np.median(np.sqrt(widths * lengths))
    wanted = USUAL_SIZE * (size / 20) ** SIZE_EXPONENT / size
    least, most = MIN_WIDTH / np.percentile(widths, 10), MAX_LENGTH / np.percentile(lengths, 95)
    # Where the thin and the long objects cannot both be served, meet in the middle.
    scale = np.clip(wanted, least, most) if least <= most else np.sqrt(least * most)
    scale *= _enlargement(stride)
    return float(f"{np.clip(scale, MIN_SCALE, MAX_ENLARGEMENT):.2g}")
