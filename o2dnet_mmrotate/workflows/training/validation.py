"""Validation is detection: on the user's own images, as ``o2dnet detect`` would do it."""

from __future__ import annotations

import random
from collections.abc import Sequence

import numpy as np
import shapely

from ...core.objects import Detections, Labels
from ...core.quads import corners_to_hboxes, hboxes_to_corners
from ...detector import Detector
from ...formats.discovery.folders import unique_names
from ...rasters.raster import RasterPreprocessing
from ...sampling.images import LabelledImage
from ...sampling.plan import Plan
from ...sampling.sampler import ground_scale
from ...scenes.tiling import as_shown
from ..progress import progress

# Seconds on a slow CPU, besides the network's: for reading and scoring.
SECONDS_AN_IMAGE, SECONDS_A_PIXEL_READ = 0.02, 1e-8
TILE_OVERHEAD = 1.4  # tiles overlap, in an image of several


def seconds_for(
    image: LabelledImage, imagery: RasterPreprocessing, plan: Plan, seconds_a_pixel: float
) -> float:
    """About how long an image takes to validate on."""
    pixels = float(np.prod(image.window[2:] - image.window[:2]))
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


def detect_on(
    detector: Detector, images: dict[str, LabelledImage], *, as_hulls: bool
) -> tuple[dict[str, Labels], dict[str, Detections]]:
    """Each image's labels and all its detections.

    With ``as_hulls``, detections in an image that has horizontal labels are made horizontal too.
    """
    truth, results = {}, {}
    for name, image in progress(images.items(), "image"):
        if image.part is None:
            found = detector.detect(image.path, min_score=0)
        else:
            with detector.open(image.path) as raster:
                found = detector.scan(raster, area=shapely.box(*image.part)).stitched()
            centres = found.corners.mean(axis=1)
            found = found[
                ((centres >= image.window[:2]) & (centres < image.window[2:])).all(axis=1)
            ]
        if as_hulls and image.horizontal:
            found = found.with_corners(hboxes_to_corners(corners_to_hboxes(found.corners)))
        truth[name] = as_shown(image.labels, image.size_wh)
        results[name] = found[~np.isin(found.labels, image.unlabelled)]
    return truth, results
