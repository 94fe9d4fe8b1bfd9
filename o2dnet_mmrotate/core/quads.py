"""Quadrilaterals as corners, shape (N, 4, 2): x right, y down, in pixels.

A rotated box is MMRotate's (cx, cy, w, h, angle), the angle in radians, clockwise on screen.
A horizontal box is (x1, y1, x2, y2).
"""

from __future__ import annotations

import numpy as np

from .arrays import Array, BoolArray, FloatArray, array_namespace


def cross(first: Array, second: Array) -> Array:
    """Cross product of 2-vectors on the last axis."""
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def signed_area(corners: Array) -> Array:
    """Positive where the corners run clockwise on screen. Shape (N,)."""
    return cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]) / 2


def area(corners: Array) -> Array:
    """The area of each quadrilateral, shape (N,)."""
    return abs(signed_area(corners))


def edges(corners: Array) -> Array:
    """The vector from each corner to the next, shape (N, 4, 2)."""
    return array_namespace(corners).roll(corners, -1, axis=1) - corners


def is_crossed(corners: Array) -> Array:
    """Whether two sides cross: the outline turns twice each way."""
    sides = edges(corners)
    turns = cross(sides, sides[:, [1, 2, 3, 0]])
    return ((turns > 0).sum(1) == 2) & ((turns < 0).sum(1) == 2)


def uncross(corners: Array) -> Array:
    """Put crossed corners in order round the outline; leave the rest as they are."""
    xp = array_namespace(corners)
    one, other = corners[:, [0, 1, 3, 2]], corners[:, [0, 2, 1, 3]]
    ordered = xp.where((area(one) >= area(other))[:, None, None], one, other)
    return xp.where(is_crossed(corners)[:, None, None], ordered, corners)


def contains(corners: Array, points: Array) -> Array:
    """Whether each quadrilateral holds its point (N, 2), by counting crossings of a ray."""
    start = corners - points[:, None]
    end = start[:, [1, 2, 3, 0]]
    straddles = (start[..., 1] > 0) != (end[..., 1] > 0)
    to_the_right = (cross(start, end) > 0) == (end[..., 1] > 0)
    return (straddles & to_the_right).sum(1) % 2 == 1


def halves_to_corners(centre: Array, first: Array, second: Array) -> Array:
    """The parallelogram ``centre ± first ± second``."""
    xp = array_namespace(centre)
    steps = [-first - second, first - second, first + second, second - first]
    return centre[:, None] + xp.stack(steps, axis=1)


def rboxes_to_corners(rboxes: Array) -> Array:
    """Corners (N, 4, 2) of rotated boxes (N, 5)."""
    xp = array_namespace(rboxes)
    cos, sin = xp.cos(rboxes[:, 4]), xp.sin(rboxes[:, 4])
    along = xp.stack([cos, sin], axis=1) * rboxes[:, 2:3] / 2
    across = xp.stack([-sin, cos], axis=1) * rboxes[:, 3:4] / 2
    return halves_to_corners(rboxes[:, :2], along, across)


def hboxes_to_corners(hboxes: Array) -> Array:
    """Corners (N, 4, 2) of horizontal boxes (N, 4), clockwise from the top left."""
    return hboxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(hboxes.shape[0], 4, 2)


def boxes_to_corners(boxes: Array) -> Array:
    """Corners of horizontal (N, 4), rotated (N, 5) or quadrilateral (N, 8) boxes."""
    columns = boxes.shape[1]
    if columns == 4:
        return hboxes_to_corners(boxes)
    if columns == 5:
        return rboxes_to_corners(boxes)
    if columns == 8:
        return uncross(boxes.reshape(boxes.shape[0], 4, 2))
    raise ValueError(f"boxes must have 4, 5 or 8 columns, not shape {tuple(boxes.shape)}")


def corners_to_hboxes(corners: Array) -> Array:
    """The horizontal box (N, 4) round each quadrilateral."""
    xp = array_namespace(corners)
    first, second, third, fourth = (corners[:, index] for index in range(4))
    low = xp.minimum(xp.minimum(first, second), xp.minimum(third, fourth))
    high = xp.maximum(xp.maximum(first, second), xp.maximum(third, fourth))
    return xp.concat([low, high], axis=1)


def clockwise(corners: FloatArray) -> FloatArray:
    """The same outlines, running clockwise on screen from the same first corner."""
    return np.where((signed_area(corners) < 0)[:, None, None], corners[:, [0, 3, 2, 1]], corners)


def is_horizontal(corners: FloatArray, tolerance: float = 0.1) -> BoolArray:
    """Whether every side runs along an axis, to within ``tolerance`` pixels. Shape (N,)."""
    return (abs(edges(corners)).min(axis=2) <= tolerance).all(axis=1)
