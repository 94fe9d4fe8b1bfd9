"""The Python API: open a model, and find objects in images of any size."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from .core.arrays import Pixels
from .core.errors import InputError
from .core.objects import Detections
from .rasters.images import read_image
from .runtime.settings import ModelSettings
from .scenes.tile_results import TiledScene, detect_in_tiles


class Detector:
    def __init__(self, network: Callable[[Pixels], Detections], settings: ModelSettings) -> None:
        self.network, self.settings = network, settings

    @classmethod
    def load(cls, model: str | os.PathLike, *, device: str | None = None) -> Detector:
        """Open a checkpoint, on a GPU where there is one."""
        if not Path(model).is_file():
            raise InputError(f"{model}: no such file")
        from .plugin.engine.network import TorchNetwork

        network = TorchNetwork(Path(model), device)
        return cls(network, network.settings)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.settings.classes

    def detect(
        self,
        image: str | os.PathLike | Pixels,
        *,
        min_score: float = 0.0,
        scales: Sequence[float] = (1.0,),
    ) -> Detections:
        """The objects in a file or an RGB array (H, W, 3) of uint8, best first."""
        found = self.detect_tiles(image, scales=scales).stitched()
        return found[found.scores >= min_score]

    def detect_tiles(
        self, image: str | os.PathLike | Pixels, *, scales: Sequence[float] = (1.0,)
    ) -> TiledScene:
        """Each tile's own detections, before stitching."""
        pixels = read_image(Path(image)) if isinstance(image, (str, os.PathLike)) else image
        pixels = np.asarray(pixels)
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
            raise InputError(
                f"expected RGB pixels (H, W, 3) of uint8, not {pixels.shape} of {pixels.dtype}"
            )
        size, overlap = self.settings.tile_size, self.settings.overlap
        if size is None:
            size, overlap = 32 + int(max(pixels.shape) * max(scales)), 0
        return detect_in_tiles(pixels, self.network, size=size, overlap=overlap, scales=scales)
