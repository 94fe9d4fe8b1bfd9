"""From the shapes that tools draw to outlines, and from outlines to quadrilaterals.

An outline is a flat list, x1, y1, x2, y2, …, in pixels with y down.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import cv2
import numpy as np
import shapely

from ..core.arrays import FloatArray
from ..core.errors import InputError
from .records import finite_numbers
from .syntax.rows import is_number

MAX_MASK_PIXELS = 2**30
# A field with such a name says that an object is more than its upright box.
_GEOMETRY_FIELD = re.compile(
    r"(?<![a-z])(angle|ang|theta|rot|rotat[a-z]*|obb|rb?box|poly|polygon|quad|corners|points)"
    r"(?![a-z])"
)


def box_outline(x1: float, y1: float, x2: float, y2: float, degrees: float = 0) -> list[float]:
    """The corners of an upright box, turned clockwise about its centre."""
    corners = [x1, y1, x2, y1, x2, y2, x1, y2]
    return turned(corners, degrees, (x1 + x2) / 2, (y1 + y2) / 2) if degrees else corners


def centred_outline(x: float, y: float, width: float, height: float, degrees: float) -> list[float]:
    """The corners of a box with the centre (x, y), turned clockwise about it."""
    return box_outline(x - width / 2, y - height / 2, x + width / 2, y + height / 2, degrees)


def turned(outline: Sequence[float], degrees: float, x: float, y: float) -> list[float]:
    """An outline turned clockwise about (x, y)."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    steps = [(px - x, py - y) for px, py in zip(outline[0::2], outline[1::2])]
    return [xy for dx, dy in steps for xy in (x + dx * cos - dy * sin, y + dx * sin + dy * cos)]


def skew(quad: Sequence[float]) -> float:
    """How far a corner would have to move, along x and y together, to make a parallelogram."""
    return sum(
        abs(quad[axis] - quad[axis + 2] + quad[axis + 4] - quad[axis + 6]) for axis in (0, 1)
    )


def points_outline(points: Iterable[Sequence[Any]], where: str) -> list[float]:
    """The outline through points given as pairs, or an error at ``where``."""
    points = list(points)
    if not points or any(len(point) != 2 for point in points):
        raise InputError(f"{where}: expected points of two numbers each, found {points!r:.80}")
    return finite_numbers(list(chain.from_iterable(points)), where)


def check_mask_size(width: float, height: float, where: str) -> None:
    """Refuse a mask that is too large to unpack, before it is unpacked."""
    if not (min(width, height) >= 1 and width * height <= MAX_MASK_PIXELS):
        raise InputError(
            f"{where}: a mask has from 1 to {MAX_MASK_PIXELS:,} pixels, not {width} × {height}"
        )


def mask_outline(mask: np.ndarray, left: float = 0, top: float = 0) -> list[float]:
    """The smallest rectangle round the set pixels of a mask (H, W) that starts at (left, top)."""
    rows = np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return []
    filled = mask[rows].astype(bool)
    ends = [filled.argmax(axis=1), mask.shape[1] - 1 - filled[:, ::-1].argmax(axis=1)]
    centres = np.column_stack([np.concatenate(ends), np.tile(rows, 2)]).astype(np.float32)
    # A slanting side runs through the outermost centres; an upright one lies half a pixel beyond.
    (x, y), (width, height), degrees = cv2.minAreaRect(centres)
    more = 1 if degrees % 90 == 0 or min(width, height) < 1 else 0
    return centred_outline(left + x + 0.5, top + y + 0.5, width + more, height + more, degrees)


def refuse_unknown_geometry(fields: Mapping[str, Any], where: str) -> None:
    """Stop at a field that would turn or reshape a box which is about to be read as upright."""
    for name, value in fields.items():
        if value and _GEOMETRY_FIELD.search(name.lower()):
            numbers = re.split(r"[\s,;]+", value.strip()) if isinstance(value, str) else [value]
            if isinstance(value, (list, dict)) or any(
                is_number(number) and float(number) for number in numbers
            ):
                raise InputError(
                    f"{where}: the box has {name!r}, which is not read, as tools disagree on "
                    "its meaning; give the object's corners, or remove that field"
                )


def quadrilaterals(outlines: Sequence[list[float]], matrix: FloatArray | None = None) -> FloatArray:
    """Corners (N, 4, 2): four points as drawn; any other number as the smallest rectangle.

    Args:
        matrix: (2, 3), applied first, as stretching changes which rectangle is the smallest.
    """
    outlines = [item[:8] if len(item) == 10 and item[:2] == item[8:] else item for item in outlines]
    points: FloatArray = np.fromiter(chain.from_iterable(outlines), np.float64).reshape(-1, 2)
    if matrix is not None:
        points = points @ matrix[:, :2].T + matrix[:, 2]
    if all(len(outline) == 8 for outline in outlines):
        return points.reshape(-1, 4, 2)
    parts = np.split(points, np.cumsum([len(outline) // 2 for outline in outlines])[:-1])
    return np.array([part if len(part) == 4 else _smallest_rectangle(part) for part in parts])


def _smallest_rectangle(points: FloatArray) -> FloatArray:
    if len(points) >= 3:
        rectangle = shapely.minimum_rotated_rectangle(shapely.linestrings(points))
        if rectangle.area:
            return shapely.get_coordinates(rectangle)[:4]
    return np.zeros((4, 2))
