"""Shapes in longitude and latitude, across the antimeridian and round the poles."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import shapely
import shapely.affinity

from ..core.arrays import FloatArray


def wrapped(degrees: FloatArray, centre: float | FloatArray = 0.0) -> FloatArray:
    """Points (..., 2) with each longitude moved by whole turns to within 180° of ``centre``."""
    with np.errstate(invalid="ignore"):
        longitude = degrees[..., 0] - 360 * np.round((degrees[..., 0] - centre) / 360)
    return np.stack([longitude, degrees[..., 1]], axis=-1)


def folded(shape: Any) -> Any:
    """Cut a polygon at the antimeridian, and move each part to between −180° and 180°."""
    west, _, east, _ = shape.bounds
    if shape.is_empty or -180 <= west <= east <= 180:
        return shape
    turns = range(math.floor((west + 180) / 360), math.ceil((east + 180) / 360))
    moved = [shapely.affinity.translate(shape, -360 * turn) for turn in turns]
    return shapely.union_all(
        polygons_of(shapely.intersection(moved, shapely.box(-180, -90, 180, 90)))
    )


def polygons_of(shapes: Any) -> np.ndarray:
    """All the polygons in some geometries, without their points and lines."""
    parts = shapely.get_parts(shapely.get_parts(shapes))  # a collection can hold multipolygons
    return parts[shapely.area(parts) > 0]


def enclosed_by(ring: FloatArray) -> Any:
    """The ground inside a closed ring (N, 2) of degrees, whose edges are short."""
    ring = np.column_stack([np.unwrap(ring[:, 0], period=360), ring[:, 1]])
    if abs(ring[-1, 0] - ring[0, 0]) > 180:  # it goes round a pole
        pole = math.copysign(90, ring[:, 1].mean())
        ring = np.vstack([ring, [[ring[-1, 0], pole], [ring[0, 0], pole]]])
    return folded(shapely.union_all(polygons_of(shapely.make_valid(shapely.polygons(ring)))))


def polygons_on_earth(shape: Any, to_degrees: Callable[[FloatArray], FloatArray]) -> Any:
    """The ground that a valid shape with short edges covers."""
    parts = []
    for polygon in polygons_of(shape):
        shell, *holes = (
            enclosed_by(to_degrees(shapely.get_coordinates(ring)))
            for ring in shapely.get_rings(polygon)
        )
        parts.append(shell.difference(shapely.union_all(holes)) if holes else shell)
    return parts[0] if len(parts) == 1 else shapely.union_all(parts)


def surface(shapes: np.ndarray) -> FloatArray:
    """Each shape's area on a sphere, in a unit that serves only to compare them."""

    def equal_area(degrees: FloatArray) -> FloatArray:
        return np.column_stack([degrees[:, 0], np.sin(np.radians(degrees[:, 1]))])

    return shapely.area(shapely.transform(shapely.segmentize(shapes, 0.1), equal_area))
