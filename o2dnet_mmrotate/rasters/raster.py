"""An image of any size, depth and bands, seen as 8-bit RGB at any scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..core.arrays import FloatArray, Pixels
from ..core.errors import InputError
from .sources import ArraySource, Window, open_source

STRETCH_PERCENTILES = (0.5, 99.9)  # ships in radar are the brightest thousandth
SAMPLE_GRID, SAMPLE_SIDE = 6, 128  # windows a side, and pixels a side, to take percentiles from
FITTED_IMAGES = 40


@dataclass(frozen=True)
class Imagery:
    """How rasters are shown to a model. Training fixes it, and the model remembers it."""

    bands: Sequence[int] | None = None  # 1 to 3 of them, counted from 1; by default the colours
    limits: Sequence[Sequence[float]] | None = None  # each band's black and white, above 8 bits
    scale: float = 1.0
    ground_resolution: float | None = None  # metres a pixel to which ``scale`` applies


class Raster:
    """Use it in a ``with`` block. Pixels that hold no data are black."""

    def __init__(self, image: Path | np.ndarray, imagery: Imagery | None = None) -> None:
        self.source = source = open_source(image) if isinstance(image, Path) else ArraySource(image)
        self.imagery = imagery or Imagery()
        self.size_wh, self.georeference = source.size_wh, source.georeference
        self.bands = tuple(self.imagery.bands or source.colour_bands)
        if not 1 <= min(self.bands) <= max(self.bands) <= source.band_count or len(self.bands) > 3:
            raise InputError(
                f"{source.name}: has bands 1 to {source.band_count}, so it cannot give "
                f"{', '.join(map(str, self.bands))}; choose up to three with --bands"
            )

    def __enter__(self) -> Raster:
        return self

    def __exit__(self, *_: Any) -> None:
        self.source.close()

    @property
    def scale(self) -> float:
        """The scale at which objects have the size that the model learned."""
        learned = self.imagery.ground_resolution
        if learned is None or self.georeference is None:
            return self.imagery.scale
        ratio = self.georeference.ground_resolution / learned
        return self.imagery.scale * (1 if abs(ratio - 1) < 0.02 else float(f"{ratio:.3g}"))

    def read(self, x: int, y: int, width: int, height: int, scale: float = 1.0) -> Pixels | None:
        """A rectangle of the raster as resized by ``scale``. None if it holds no data at all."""
        if scale == 1:
            return self._rgb(Window(x, y, width, height))
        # Average whole squares first: bilinear sampling alone would skip pixels.
        step = max(1, min(int(1 / scale), *self.size_wh))
        low = np.maximum(np.floor(np.array([x, y]) / scale / step) - 1, 0)
        high = np.ceil(np.array([x + width, y + height]) / scale / step) + 1
        high = np.minimum(high, np.array(self.size_wh) // step)
        low = np.minimum(low, high - 1)
        left, top, *size_wh = (np.concatenate([low, high - low]).astype(int) * step).tolist()
        pixels = self._rgb(Window(left, top, size_wh[0], size_wh[1], step))
        if pixels is None:
            return None
        zoom = scale * step  # OpenCV puts a pixel's centre on whole numbers, hence the halves
        matrix = np.column_stack([zoom * np.eye(2), (low + 0.5) * zoom - (x, y) - 0.5])
        resized = cv2.warpAffine(pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(resized)

    def whole(self, scale: float = 1.0) -> Pixels:
        width, height = (max(1, round(side * scale)) for side in self.size_wh)
        pixels = self.read(0, 0, width, height, scale)
        return np.zeros((height, width, 3), np.uint8) if pixels is None else pixels

    def sample(self) -> FloatArray:
        """Values (N, bands) from all over the raster, without the pixels that hold no data."""
        width, height = (min(side, SAMPLE_SIDE) for side in self.size_wh)
        lefts, tops = (
            np.linspace(0, side - part, min(SAMPLE_GRID, math.ceil(side / part))).astype(int)
            for side, part in zip(self.size_wh, (width, height))
        )
        rows = []
        for window in (Window(x, y, width, height) for y in tops for x in lefts):
            values, valid = self.source.read(window, self.bands)
            rows.append(
                values[np.isfinite(values).all(axis=2) & (True if valid is None else valid)]
            )
        return np.concatenate(rows).astype(np.float32)

    @cached_property
    def _limits(self) -> FloatArray:
        """The model's where it has some, and else this raster's own: never one tile's."""
        limits = np.array(self.imagery.limits or _limits_of(self.sample()), dtype=np.float32)
        return np.resize(limits, (len(self.bands), 2))

    def _rgb(self, window: Window) -> Pixels | None:
        values, valid = self.source.read(window, self.bands)
        if values.dtype.kind == "f":
            valid = np.isfinite(values).all(axis=2) & (True if valid is None else valid)
        if valid is not None and not valid.any():
            return None
        if not self.source.is_8_bit:
            black, white = self._limits.T
            shares = (np.nan_to_num(values.astype(np.float32)).clip(black, white) - black) / (
                white - black
            )
            values = (shares * 255 + 0.5).astype(np.uint8)
        if valid is not None:
            values = values * valid[..., None]
        return np.ascontiguousarray(values if len(self.bands) == 3 else values[..., [0, -1, 0]])


def _limits_of(values: FloatArray) -> list[list[float]]:
    if not len(values):
        return [[0.0, 1.0]]
    black, white = np.percentile(values, STRETCH_PERCENTILES, axis=0)
    white = np.where(white > black, white, np.maximum(values.max(axis=0), black + 1))
    return np.column_stack([black, white]).tolist()


def fit_limits(paths: Sequence[Path], imagery: Imagery) -> Imagery:
    """One scaling to 8 bits for a whole data set, from some of its images."""
    samples = []
    for path in paths[:: math.ceil(len(paths) / FITTED_IMAGES)]:
        with Raster(path, imagery) as raster:
            if not raster.source.is_8_bit:
                samples.append(raster.sample()[::7, [0, min(1, len(raster.bands) - 1), -1]])
    return replace(imagery, limits=_limits_of(np.concatenate(samples))) if samples else imagery


def image_size_wh(path: Path) -> tuple[int, int]:
    """Reads the header alone."""
    with Raster(path) as raster:
        return raster.size_wh


def read_image(path: Path) -> Pixels:
    with Raster(path) as raster:
        return raster.whole()
