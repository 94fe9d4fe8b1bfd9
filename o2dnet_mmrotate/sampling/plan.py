"""Choose the scale and the levels from the sizes of each class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.levels import BLEND, MAX_LEVELS, Levels, extent
from ..core.middle_lines import MiddleLines
from ..core.objects import Labels
from ..scenes.tiling import MIN_SCALE

# Sizes are in the pixels of a network with cells of 8.
# The side of a square of a class's median area, for objects of 20 px: what the usual class gets,
# and what nearly every class gets at least.
USUAL_SIZE, LEAST_SIZE = 30, 22.5
SIZE_EXPONENT = 0.3  # larger objects keep some of their extra detail
MIN_WIDTH = 7  # of thin objects: neighbours then fall in different cells
HANDOVER = 128
MAX_ENLARGEMENT = 4.0
NATIVE = 1.15  # a scale within this factor of 1 is not worth resampling for
LEVEL_RATIOS = (2, 4)  # the least and most between levels; at 4, each costs 6% of the last
SLIVER = 2  # pixels; thinner labels are the cut ends of objects, and say nothing of sizes
SURE_COUNT = 20  # a class with fewer objects counts for less
OUTLYING = 0.02  # the share of objects, each class counting alike, that the levels may not suit


@dataclass(frozen=True)
class Plan:
    """How images are shown to a network: at ``scale``, and at each level below that."""

    scale: float
    levels: Levels
    crop: int  # the side of a mosaic that holds long objects whole
    overlap: int  # of tiles at detection time, so that nearly every object is whole in one


def make_plan(
    objects: Labels,
    stride: int,
    *,
    scale: float | None = None,
    factors: Sequence[float] | None = None,
    orient: bool = False,
) -> Plan:
    """Plan for a network with cells of ``stride`` pixels. What is given is kept.

    With ``orient``, upright labels are hulls, and the scale is for the objects inside them.
    """
    if not len(objects):
        raise InputError("the training images have no labelled object")
    sides = np.sort(MiddleLines.from_corners(objects.corners).lengths, axis=1)
    real = sides[:, 0] >= min(SLIVER, np.median(sides[:, 0]))
    objects, (widths, lengths) = objects[real], sides[real].T
    counts = np.bincount(objects.labels)[objects.labels]
    weights = 1 / np.maximum(counts, SURE_COUNT)

    enlargement = (stride / 8) ** 0.5  # finer cells do with smaller objects, but cost more a pixel
    across, along = _inside_hulls(objects, widths, lengths) if orient else (widths, lengths)
    scale = scale or _scale(across, along, objects.labels, weights, enlargement)
    extents, handover = scale * extent(objects.corners), round(HANDOVER * enlargement)
    usual = [np.median(extents[objects.labels == label]) for label in np.unique(objects.labels)]
    largest = max(_quantile(extents, weights, 1 - OUTLYING), *usual)
    levels = Levels(factors or _factors(largest / handover / BLEND), handover)
    seen = scale * lengths * np.array(levels.factors)[levels.level_of(extents / BLEND)]
    room = min(32 * int(np.ceil(1.2 * _quantile(seen, weights, 0.95) / 32)), 448)
    return Plan(scale, levels, crop=max(room, 256), overlap=max(room, 96))


def _inside_hulls(
    objects: Labels, widths: FloatArray, lengths: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Likely widths and lengths of the objects. A class's longest hulls show its real shape."""
    is_hull = MiddleLines.from_corners(objects.corners).is_upright
    widths, lengths = widths.copy(), lengths.copy()
    for label in np.unique(objects.labels[is_hull]):
        own = is_hull & (objects.labels == label)
        seen = lengths[own] / widths[own]
        aspect = np.maximum(seen, np.percentile(seen, 90))
        # At an angle t the hull's sides are l·cos t + w·sin t and l·sin t + w·cos t.
        angle = np.arctan2(aspect - seen, aspect * seen - 1 + 1e-9)
        widths[own] /= aspect * np.sin(angle) + np.cos(angle)
        lengths[own] = aspect * widths[own]
    return widths, lengths


def _scale(
    widths: FloatArray, lengths: FloatArray, labels: IntArray, weights: FloatArray, gain: float
) -> float:
    """The scale that the smaller classes need. Coarser levels serve the rest."""
    classes, sides = np.unique(labels), np.sqrt(widths * lengths)
    sizes = np.array([np.median(sides[labels == label]) for label in classes])
    thin = np.array([np.percentile(widths[labels == label], 10) for label in classes])
    per_pixel = (sizes / 20) ** SIZE_EXPONENT / sizes
    say = np.bincount(labels, weights)[classes].astype(np.float64)
    scale = gain * max(
        _quantile(USUAL_SIZE * per_pixel, say, 0.5),
        _quantile(np.maximum(LEAST_SIZE * per_pixel, MIN_WIDTH / thin), say, 0.9),
    )
    if 1 / NATIVE < scale < NATIVE:
        return 1.0
    return float(f"{np.clip(scale, MIN_SCALE, MAX_ENLARGEMENT):.2g}")


def _factors(excess: float) -> list[float]:
    """Levels for objects that are up to ``excess`` times too large for the finest."""
    if excess <= 1:
        return [1.0]
    coarser = min(int(np.ceil(np.log(excess) / np.log(LEVEL_RATIOS[1]))), MAX_LEVELS - 1)
    ratio = LEVEL_RATIOS[0] if excess <= LEVEL_RATIOS[0] else LEVEL_RATIOS[1]
    return [float(f"{ratio**-level:.6g}") for level in range(coarser + 1)]


def _quantile(values: FloatArray, weights: FloatArray, share: float) -> float:
    order = np.argsort(values)
    reached = weights[order].cumsum()
    return float(values[order[np.searchsorted(reached, share * reached[-1])]])
