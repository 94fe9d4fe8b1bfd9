"""Validation is detection: on the user's own images, as ``o2dnet detect`` would do it."""

from __future__ import annotations

import copy
import random
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.objects import Detections
from ...detector import Detector
from ...formats.discovery.folders import unique_names
from ...rasters.raster import RasterPreprocessing
from ...runtime.settings import ModelSettings
from ...sampling.images import LabelledImage
from ...sampling.plan import Plan
from ...sampling.sampler import ground_scale
from ...scoring.analysis import analyse
from ..evaluate import by_hulls, detect_on, truth_of

# Seconds on a slow CPU, besides the network's: for reading and scoring.
SECONDS_AN_IMAGE, SECONDS_A_PIXEL_READ = 0.02, 1e-8
TILE_OVERHEAD = 1.4  # tiles overlap, in an image of several


def pixels_of(image: LabelledImage) -> float:
    """How many pixels of an image are scored."""
    return float(np.prod(image.window[2:] - image.window[:2]))


def seconds_for(
    image: LabelledImage, imagery: RasterPreprocessing, plan: Plan, seconds_a_pixel: float
) -> float:
    """About how long an image takes to validate on."""
    pixels = pixels_of(image)
    seen = pixels * (plan.scale * ground_scale(image, imagery)) ** 2
    seen *= sum(factor**2 for factor in plan.levels.factors) * (
        TILE_OVERHEAD if seen > 1536**2 else 1
    )
    return SECONDS_AN_IMAGE + SECONDS_A_PIXEL_READ * pixels + seconds_a_pixel * seen


def affordable(costs: Sequence[float], seconds: float) -> list[int]:
    """Indices of all the images if they fit the time; else of as many as do, and at least one."""
    order = random.Random(0).sample(range(len(costs)), len(costs))
    fitting = np.cumsum([costs[index] for index in order]) <= seconds
    return sorted(order[: max(1, int(fitting.sum()))])


def named(images: Sequence[LabelledImage]) -> dict[str, LabelledImage]:
    """By their own names, unless those repeat among several data sets."""
    names = [image.name for image in images]
    if len({*names}) < len(names):
        names = unique_names([image.path for image in images])
    return dict(zip(names, images))


class Validation:
    """A trained model, scored on some images. ``settings`` has the thresholds that suit them.

    Args:
        as_hulls: In an image that has horizontal labels, make the detections horizontal too.
    """

    def __init__(
        self,
        model: Any,
        settings: ModelSettings,
        images: Sequence[LabelledImage],
        *,
        as_hulls: bool,
    ) -> None:
        self.model, self.images, self.as_hulls = model, named(images), as_hulls
        self.detector, started = _fastest(model, settings), time.perf_counter()
        results, self.notes = self.detect(self.detector, self.images)
        self.seconds_a_pixel = (time.perf_counter() - started) / sum(map(pixels_of, images))
        self.analysis = analysis = analyse(truth_of(self.images), results, settings.classes)
        if analysis.scores.mean("ap50_area") > 0:  # with no hit, every threshold is as bad
            own = tuple(analysis.class_min_scores.tolist())
            settings = replace(settings, min_score=analysis.min_score, class_min_scores=own)
        self.settings = settings
        if count := sum(image.part is not None for image in images):
            self.notes.append(
                f"Of {count:,} of the images only a strip is scored; the rest was trained on."
            )

    def detect(
        self, detector: Detector, images: Mapping[str, LabelledImage]
    ) -> tuple[dict[str, Detections], list[str]]:
        """Any model's detections in any images, ready to score in the same way; and notes."""
        results = detect_on(detector, images)
        return by_hulls(results, images) if self.as_hulls else (results, [])


def _fastest(model: Any, settings: ModelSettings) -> Detector:
    from ...plugin.engine.export import write_onnx
    from ...plugin.engine.network import TorchNetwork, has_gpu

    if has_gpu():
        return Detector(TorchNetwork(copy.deepcopy(model), settings))
    with tempfile.TemporaryDirectory() as folder:
        write_onnx(model, settings, path := Path(folder, "model.onnx"))
        return Detector.load(path)
