"""An image of any size, depth and bands, seen as 8-bit RGB at any scale."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..core.arrays import Pixels
from ..core.errors import InputError
from .opening import AnyImage, open_source
from .sources import Patch, Source, Window
from .stretch import Stretch, linear_limits, own_stretch
from .survey import Sample, find_border, read_data, take_sample

FITTED_IMAGES = 40  # the most that one stretch is taken from
PIXELS_AT_ONCE = 2**22  # when a window is read to be made smaller
SPECK = 9  # pixels; a smaller spot with no data is dark speckle, and no gap in the raster

Renderer = Callable[[Patch], Pixels]


@dataclass(frozen=True)
class RasterPreprocessing:
    """How rasters are shown to a model. Training fixes it, and the model remembers it."""

    bands: Sequence[int] | None = None  # 1 to 3 of them, counted from 1; by default the colours
    limits: Sequence[Sequence[float]] | None = None  # each band's black and white, above 8 bits
    scale: float = 1.0
    ground_resolution: float | None = None  # metres a pixel to which ``scale`` applies


class Raster:
    """A file, array or PIL image to read by window, in a ``with`` block. No data is black."""

    def __init__(self, image: AnyImage, imagery: RasterPreprocessing | None = None) -> None:
        self.source = source = open_source(image)
        self.imagery = imagery or RasterPreprocessing()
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
        """Read a rectangle of the raster as resized by ``scale``. None if it holds no data."""
        return self._scaled(Window(x, y, width, height), scale, self._rgb)

    def read_rgba(self, window: Window, scale: float = 1.0) -> Pixels | None:
        """Read as ``read`` does, with a fourth channel that is 255 where there is data."""
        return self._scaled(window, scale, self._rgba)

    def whole(self, scale: float = 1.0) -> Pixels:
        """Read all of the raster, resized by ``scale``."""
        width, height = (max(1, round(side * scale)) for side in self.size_wh)
        pixels = self.read(0, 0, width, height, scale)
        return np.zeros((height, width, 3), np.uint8) if pixels is None else pixels

    def sample(self) -> Sample:
        """Sample the values all over the raster."""
        return take_sample(self.source, self.bands, self._border)

    @cached_property
    def stretch(self) -> Stretch:
        """The model's where it has one, and else this raster's own: never one tile's."""
        if self.imagery.limits:
            return Stretch(np.resize(self.imagery.limits, (len(self.bands), 2)).astype(float))
        return own_stretch(self.sample(), self.source)

    @cached_property
    def _border(self) -> list[float]:
        return [] if self.source.is_8_bit else find_border(self.source, self.bands)

    def _scaled(self, window: Window, scale: float, render: Renderer) -> Pixels | None:
        if scale == 1:
            return self._rendered(window, render)
        # Average whole squares first: bilinear sampling alone would skip pixels.
        step = max(1, min(int(1 / scale), *self.size_wh))
        start, size_wh = np.array([window.x, window.y]), (window.width, window.height)
        low = np.maximum(np.floor(start / scale / step) - 1, 0)
        high = np.ceil((start + size_wh) / scale / step) + 1
        high = np.minimum(high, np.array(self.size_wh) // step)
        low = np.minimum(low, high - 1)
        left, top, width, height = (np.concatenate([low, high - low]).astype(int) * step).tolist()
        if (pixels := self._averaged(Window(left, top, width, height, step), render)) is None:
            return None
        if abs(scale * step - 1) < 1e-4 and pixels.shape[1::-1] == size_wh and not start.any():
            return pixels
        zoom = scale * step  # OpenCV puts a pixel's centre on whole numbers, hence the halves
        matrix = np.column_stack([zoom * np.eye(2), (low + 0.5) * zoom - start - 0.5])
        return np.asarray(cv2.warpAffine(pixels, matrix, size_wh, borderMode=cv2.BORDER_REPLICATE))

    def _averaged(self, window: Window, render: Renderer) -> Pixels | None:
        """Averages 8-bit pixels: a mean of stored values would depend on how they are stored."""
        if window.step == 1 or self.source.has_overviews:
            return self._rendered(window, render)
        whole = None
        for part in self.source.split(window, PIXELS_AT_ONCE):
            if (pixels := self._rendered(replace(part, step=1), render)) is not None:
                if whole is None:
                    whole = np.zeros((*window.reduced_wh[::-1], pixels.shape[2]), np.uint8)
                x, y = (part.x - window.x) // window.step, (part.y - window.y) // window.step
                whole[Window(x, y, *part.reduced_wh).slices] = cv2.resize(
                    pixels, part.reduced_wh, interpolation=cv2.INTER_AREA
                )
        return whole

    def _rendered(self, window: Window, render: Renderer) -> Pixels | None:
        patch = read_data(self.source, window, self.bands, self._border)
        return None if patch is None else render(patch)

    def _rgb(self, patch: Patch) -> Pixels:
        values = patch.values if self.source.is_8_bit else self.stretch(patch.values)
        if patch.valid is not None and not patch.valid.all():
            values = values * patch.valid[..., None]
        if values.shape[2] == 1:
            return np.asarray(cv2.cvtColor(values, cv2.COLOR_GRAY2RGB))
        return np.ascontiguousarray(values if values.shape[2] == 3 else values[..., [0, 1, 0]])

    def _rgba(self, patch: Patch) -> Pixels:
        # With no mask, black is the only sign of a border.
        valid = patch.values.any(axis=2) if patch.valid is None else patch.valid
        pixels: np.ndarray = cv2.cvtColor(self._rgb(patch), cv2.COLOR_RGB2RGBA)
        if not valid.all():
            alpha, square = np.pad(valid * np.uint8(255), SPECK), np.ones((SPECK, SPECK), np.uint8)
            closed = cv2.morphologyEx(alpha, cv2.MORPH_CLOSE, square)
            pixels[..., 3] = closed[SPECK:-SPECK, SPECK:-SPECK]
        return pixels


def pooled_sample(
    paths: Sequence[Path], imagery: RasterPreprocessing
) -> tuple[Sample, Source] | None:
    """Sample some of these rasters as one, and give one of their sources. None if all are 8-bit."""
    samples, chosen = [], paths[:: math.ceil(len(paths) / FITTED_IMAGES)]
    for path in chosen:
        with Raster(path, imagery) as raster:
            if not raster.source.is_8_bit:
                samples.append(raster.sample())
                source = raster.source
    return (Sample.pooled(samples, of_all=len(chosen) == len(paths)), source) if samples else None


def fit_limits(paths: Sequence[Path], imagery: RasterPreprocessing) -> RasterPreprocessing:
    """Fit one scaling to 8 bits for a whole data set, from some of its images."""
    pooled = pooled_sample(paths, imagery)
    return replace(imagery, limits=linear_limits(*pooled).tolist()) if pooled else imagery


def image_size_wh(path: Path) -> tuple[int, int]:
    """An image's upright width and height, from its header alone."""
    with Raster(path) as raster:
        return raster.size_wh


def read_image(path: Path) -> Pixels:
    """Read a whole image as 8-bit RGB."""
    with Raster(path) as raster:
        return raster.whole()
