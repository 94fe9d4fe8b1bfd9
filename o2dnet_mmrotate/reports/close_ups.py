"""The place of a mistake in its image, with the labels and detections round it."""

from __future__ import annotations

import numpy as np

from ..core.arrays import Pixels
from ..rasters.raster import Raster
from ..scoring.analysis import Analysis, Mistake
from .drawing import draw_outlines

SIDE = 200  # pixels
LEAST_SHOWN = 64  # of the image's pixels
LABEL_COLOUR, DETECTION_COLOUR = (60, 255, 90), (255, 70, 200)


def close_up(raster: Raster, mistake: Mistake, analysis: Analysis) -> Pixels:
    """RGB of up to ``SIDE`` pixels a side, in which the mistake's outline is the thick one."""
    scale = SIDE / max(2 * np.ptp(mistake.corners, axis=0).max(), LEAST_SHOWN)
    whole = np.maximum(np.multiply(raster.size_wh, scale).astype(int), 1)
    size = np.minimum(whole, SIDE)
    origin = np.clip(mistake.corners.mean(axis=0) * scale - size / 2, 0, whole - size).astype(int)
    (left, top), (width, height) = origin.tolist(), size.tolist()
    pixels = raster.read(left, top, width, height, float(scale))
    picture = np.zeros((height, width, 3), np.uint8) if pixels is None else pixels.copy()
    found = analysis.results[mistake.image]
    kept = found[found.scores >= analysis.class_min_scores[found.labels]]
    for corners, colour, thickness in (
        (analysis.truth[mistake.image].corners, LABEL_COLOUR, 1),
        (kept.corners, DETECTION_COLOUR, 1),
        (mistake.corners[None], LABEL_COLOUR if mistake.is_label else DETECTION_COLOUR, 2),
    ):
        draw_outlines(picture, corners * scale - origin, colour, thickness)
    return picture
