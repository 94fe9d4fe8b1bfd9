"""Exact overlap of quadrilaterals, convex or not.

mmcv's ``box_iou_quadri`` is right only for rectangles, and Shapely's intersection is too slow
for a million pairs, so the area is integrated directly. The tests hold it to Shapely's.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from .arrays import Array, FloatArray, IntArray, array_namespace
from .quads import area, corners_to_hboxes, edges, signed_area

PAIRS_AT_ONCE = 2048  # keeps the (4, 4, N) temporaries in the processor's cache


@dataclass(frozen=True)
class Overlaps:
    """Pairs of indices into two sets of quadrilaterals, with the area that each pair shares."""

    first: IntArray
    second: IntArray
    shared: FloatArray
    iou: FloatArray


def shared_area(one: Array, other: Array) -> Array:
    """Area of the intersection of ``one[i]`` and ``other[i]``, neither crossed. Shape (N,).

    A polygon is the signed sum of the trapezoids under its edges, so two polygons share
    Σ ± ∫ min(f, g) dx over all pairs of edges f and g. As min(f, g) = (f + g − |f − g|) / 2 and
    the signs cancel at every x, only −½ Σ ± ∫ |f − g| dx is left.
    """
    xp = array_namespace(one)
    origin = one[:, :1]
    fx, fy, f_slope, f_left, f_right, f_sign = (row[:, None] for row in _sides(one - origin))
    gx, gy, g_slope, g_left, g_right, g_sign = _sides(other - origin)
    left = xp.maximum(f_left, g_left)
    width = (xp.minimum(f_right, g_right) - left).clip(min=0)
    start = fy + f_slope * (left - fx) - gy - g_slope * (left - gx)
    end = start + (f_slope - g_slope) * width
    # Twice the mean of |f − g|, which is less where the edges cross.
    span = abs(start) + abs(end)
    gap = span + 2 * (start * end).clip(max=0) / span.clip(min=1e-30)
    total = xp.sum(f_sign * g_sign * width * gap, axis=(0, 1)) / -4
    total = total * _sign(signed_area(one) * signed_area(other))
    return xp.minimum(total.clip(min=0), xp.minimum(area(one), area(other)))


def paired_iou(one: Array, other: Array) -> Array:
    """Intersection over union of ``one[i]`` and ``other[i]``."""
    return _iou(shared_area(one, other), area(one) + area(other))


def nearby_pairs(first: FloatArray, second: FloatArray) -> tuple[IntArray, IntArray]:
    """Index pairs of the horizontal boxes (N, 4) and (M, 4) that meet."""
    tree = shapely.STRtree(shapely.box(*second.T))
    one, other = tree.query(shapely.box(*first.T))
    return one, other


def find_overlaps(
    first: FloatArray, second: FloatArray, labels: tuple[IntArray, IntArray] | None = None
) -> Overlaps:
    """Every pair from two sets that shares some area; given each set's labels, within a class."""
    one, other = nearby_pairs(corners_to_hboxes(first), corners_to_hboxes(second))
    if labels is not None:
        alike = labels[0][one] == labels[1][other]
        one, other = one[alike], other[alike]
    shared = np.empty(len(one))
    for start in range(0, len(one), PAIRS_AT_ONCE):
        part = slice(start, start + PAIRS_AT_ONCE)
        shared[part] = shared_area(first[one[part]], second[other[part]])
    iou = _iou(shared, area(first)[one] + area(second)[other])
    real = iou > 1e-12
    return Overlaps(one[real], other[real], shared[real], iou[real])


def _sign(values: Array) -> Array:
    """The array API's own would make a GPU wait."""
    return (values > 0) * 1 - (values < 0) * 1


def _iou(shared: Array, both_areas: Array) -> Array:
    return shared / (both_areas - shared).clip(min=1e-30)


def _sides(corners: Array) -> tuple[Array, ...]:
    """Each edge's start x and y, slope, least and greatest x, and direction: each (4, N)."""
    xp = array_namespace(corners)
    steps = edges(corners)
    x, y, dx, dy = (
        xp.stack([values[:, corner, axis] for corner in range(4)])
        for values in (corners, steps)
        for axis in range(2)
    )
    next_x = xp.roll(x, -1, axis=0)
    slope = dy / xp.where(dx == 0, xp.ones_like(dx), dx)  # an upright edge has no width
    return x, y, slope, xp.minimum(x, next_x), xp.maximum(x, next_x), _sign(dx)
