"""The Python API: open a model, find objects in images of any size, and score it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import shapely

from .core.arrays import Pixels
from .core.errors import InputError
from .core.objects import Detections, SourceImage
from .core.tasks import Task, overlapped
from .formats.classes import chosen_labels
from .formats.discovery.media import Image, Still, stills_of
from .rasters.images import rescaled
from .rasters.opening import AnyImage
from .rasters.raster import Raster
from .runtime.maps import Maps
from .runtime.settings import ModelSettings
from .scenes.scanning import scan
from .scenes.tile_results import TiledScene
from .scenes.tiling import MAX_SCALE, MIN_SCALE, check_tiling, tile_grid
from .scenes.views import detect_in_eight_views
from .shipped import model_path

if TYPE_CHECKING:
    from .reports.evaluation import Evaluation

SMALL_PIXELS = 2**22  # a larger image keeps the cores busy by itself, tile after tile


class Network(Protocol):
    """One pass of a model, in any runtime."""

    settings: ModelSettings

    def __call__(self, pixels: Pixels, scale: float) -> Detections:
        """Detections in an image that was resized by ``scale``, as they lay before that."""

    def maps(self, pixels: Pixels) -> Maps:
        """Its heat, votes and objects in an image, for drawing."""


class Detector:
    """A trained model, ready to detect. ``Detector.load`` and ``train`` give one."""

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
        """The names of its classes, in the order of ``Detections.labels``."""
        return self.settings.classes

    def detect(
        self,
        image: Image,
        *,
        min_score: float | None = None,
        classes: Iterable[str | int] | None = None,
        scales: Sequence[float] = (1.0,),
        tta: bool = False,
    ) -> Detections:
        """The objects in a file, a PIL image, or an RGB array (H, W[, bands]). Best first.

        Args:
            min_score: By default, each class's own. Give 0 to compute AP.
            classes: Keep only these, by name or by index.
            scales: Look at the image at each of these, on top of the model's own scale.
            tta: Also look at it flipped and turned, which takes 8 times as long.
        """
        labels = chosen_labels(classes, self.classes)
        return self._task(Still.of(image), min_score, labels, scales, tta).work()

    def detect_each(
        self,
        source: Image | Iterable[Image],
        *,
        min_score: float | None = None,
        classes: Iterable[str | int] | None = None,
        scales: Sequence[float] = (1.0,),
        tta: bool = False,
    ) -> Iterator[Detections]:
        """Yield the objects of each image in turn, as ``detect`` would with these options.

        Args:
            source: A folder, a video, an image, or any iterable of those. A folder stands for its
                images or, if it has none, its videos. ``path`` and ``frame`` of each result say
                where it is from.
        """
        labels = chosen_labels(classes, self.classes)
        begin = partial(self._task, min_score=min_score, labels=labels, scales=scales, tta=tta)
        return (result() for _, result in overlapped(begin, stills_of(source)))

    def _task(
        self,
        still: Still,
        min_score: float | None,
        labels: Sequence[int],
        scales: Sequence[float],
        tta: bool,
    ) -> Task[Detections]:
        reopen = partial(Raster, still.image, self.settings.imagery)
        raster = reopen()
        image = SourceImage(reopen, raster.georeference, still.path, still.frame, still.seconds)

        def work() -> Detections:
            with raster:
                found = self.scan(raster, scales=scales, tta=tta).stitched()
            return self.kept(replace(found, image=image), min_score, labels)

        return Task(work, still.is_settled and self.is_small(raster))

    def evaluate(
        self,
        data: str | os.PathLike,
        *,
        split: str | None = None,
        classes: Sequence[str] | None = None,
        labels: str | None = None,
        report: str | os.PathLike | None = None,
    ) -> Evaluation:
        """Detect in a labelled data set, and score by DOTA's protocol.

        Args:
            split: ``train``, ``val`` or ``test``. By default, the last of those that has labels.
            classes, labels: How to read the data, as ``--classes`` and ``--labels`` say.
            report: Also write this HTML file, with advice, curves and pictures.
        """
        from .workflows.evaluate import ScoredSplit, evaluate  # which builds on this module

        scored = ScoredSplit.read(Path(data), split, classes, labels)
        return evaluate(self, scored, Path(report) if report else None)

    def kept(self, found: Detections, min_score: float | None, labels: Sequence[int]) -> Detections:
        """Those of ``labels`` that reach ``min_score``, or else their class's threshold."""
        return self.settings.confident(found[np.isin(found.labels, labels)], min_score)

    def is_small(self, raster: Raster) -> bool:
        """Whether it pays to work on the raster while another is finished."""
        return raster.size_wh[0] * raster.size_wh[1] * max(raster.scale, 1) ** 2 <= SMALL_PIXELS

    def open(self, image: AnyImage) -> Raster:
        """An image as this model sees it, to use in a ``with`` block."""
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
