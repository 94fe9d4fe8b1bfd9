"""The Python API: open a model, and find objects in images of any size."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, Protocol, Union

import numpy as np
import PIL.Image
import shapely

from .core.arrays import Pixels
from .core.errors import InputError
from .core.objects import Detections
from .rasters.images import png_bytes, rescaled
from .rasters.opening import AnyImage
from .rasters.raster import Raster, RasterPreprocessing
from .reports.drawing import draw_raster
from .runtime.maps import Maps
from .runtime.settings import ModelSettings
from .scenes.scanning import scan
from .scenes.tile_results import TiledScene
from .scenes.tiling import MAX_SCALE, MIN_SCALE, check_tiling, tile_grid
from .scenes.views import detect_in_eight_views
from .shipped import model_path

Image = Union[str, os.PathLike, np.ndarray, PIL.Image.Image]
PREVIEW_SIDE = 1024


class Network(Protocol):
    settings: ModelSettings

    def __call__(self, pixels: Pixels, scale: float) -> Detections:
        """Detections in an image that was resized by ``scale``, as they lay before that."""

    def maps(self, pixels: Pixels) -> Maps:
        """Its heat, votes and objects in an image, for drawing."""


class Detector:
    def __init__(self, network: Network) -> None:
        self.network, self.settings = network, network.settings

    @classmethod
    def load(
        cls,
        model: str | os.PathLike,
        *,
        device: str | None = None,
        bands: Sequence[int] | None = None,
    ) -> Detector:
        """Open a checkpoint, an ONNX file or a shipped model, on a GPU where there is one.

        Args:
            bands: Which bands to read, counted from 1, in place of those it was trained on.
        """
        path = model_path(model)
        if is_onnx(path):
            from .runtime.opening import open_onnx

            detector = cls(open_onnx(path, device))
        else:
            from .plugin.engine.checkpoints import open_checkpoint
            from .plugin.engine.network import TorchNetwork

            detector = cls(TorchNetwork(*open_checkpoint(path), device))
        if bands:
            imagery = replace(detector.settings.imagery, bands=bands)
            detector.settings = replace(detector.settings, imagery=imagery)
        return detector

    @property
    def classes(self) -> tuple[str, ...]:
        return self.settings.classes

    def detect(
        self,
        image: Image,
        *,
        min_score: float | None = None,
        scales: Sequence[float] = (1.0,),
        tta: bool = False,
    ) -> Detections:
        """The objects in a file, a PIL image, or an RGB array (H, W[, bands]). Best first.

        Args:
            min_score: By default, each class's own. Give 0 to compute AP.
            scales: Look at the image at each of these, on top of the model's own scale.
            tta: Also look at it flipped and turned, which takes 8 times as long.
        """
        source = Path(image) if isinstance(image, (str, os.PathLike)) else image
        with self.open(source) as raster:
            found = self.scan(raster, scales=scales, tta=tta).stitched()
        found = self.settings.confident(found, min_score)
        return replace(found, picture=partial(_preview, source, self.settings.imagery))

    def open(self, image: AnyImage) -> Raster:
        return Raster(image, self.settings.imagery)

    def scan(
        self,
        raster: Raster,
        *,
        scales: Sequence[float] = (1.0,),
        tta: bool = False,
        area: Any = None,
        report: Callable[[int, int], None] = lambda *_: None,
    ) -> TiledScene:
        """Each tile's detections, before stitching. ``area`` is a Shapely geometry in pixels."""
        if not MIN_SCALE <= raster.scale <= MAX_SCALE:
            raise InputError(
                f"{raster.source.name}: would be scaled by {raster.scale:.3g} to match the model's "
                f"{self.settings.imagery.ground_resolution:.3g} m a pixel; check its CRS"
            )
        factors = tuple(dict.fromkeys(raster.scale * scale for scale in scales))
        size, overlap = self.settings.tile_size, self.settings.overlap
        if size is None:
            size, overlap = 32 + int(max(raster.size_wh) * max(factors)), 0
        check_tiling(size, overlap, factors)
        levels = self.settings.levels
        by_level = [
            (level, tile)
            for level, shrink in enumerate(levels.factors)
            for scale in factors
            for tile in tile_grid(raster.size_wh, size, overlap, scale * shrink)
        ]
        scene = scan(
            raster,
            [tile for _, tile in by_level],
            partial(detect_in_eight_views, self.detect_tile) if tta else self.detect_tile,
            self.classes,
            wanted=lambda tile: area is None or area.intersects(shapely.box(*tile.window)),
            report=report,
        )
        offset = np.array(self.settings.offset)
        return TiledScene(
            scene.tiles,
            [
                found.with_corners(found.corners + offset * levels.factors[level])
                for (level, _), found in zip(by_level, scene.detections)
            ],
            levels=levels,
            tile_levels=[level for level, _ in by_level],
            finest_scale=geometric_mean(factors) * self.settings.sizing.scale,
        )

    def detect_tile(self, pixels: Pixels) -> Detections:
        """One pass of the network, on pixels like those of its training pipeline."""
        scale = self.settings.sizing.factor((pixels.shape[1], pixels.shape[0]))
        return self.network(rescaled(pixels, scale), scale)


def is_onnx(model: Path) -> bool:
    """Whether a model's file is an exported one, and not a checkpoint."""
    return model.suffix.lower() == ".onnx"


def _preview(image: AnyImage, imagery: RasterPreprocessing, found: Detections) -> bytes:
    with Raster(image, imagery) as raster:
        return png_bytes(draw_raster(raster, found, PREVIEW_SIDE))
