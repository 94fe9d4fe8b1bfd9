"""Which shapes lie near which raster, whatever their CRSs: boxes in longitude and latitude."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import shapely

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ..labels.gis import Layer

SLACK = 0.002  # degrees: two routes between datums can differ by 200 m


def lon_lat_boxes(layer: Layer) -> FloatArray:
    """Each feature's west, south, east and north, shape (N, 4). NaN where it has no place."""
    from pyproj.exceptions import ProjError  # slow to load

    from ...rasters.projections import LON_LAT, reprojected

    to_degrees = partial(reprojected, source=layer.crs, target=LON_LAT)

    try:
        boxes = shapely.bounds(shapely.transform(layer.shapes, to_degrees))
    except (ProjError, shapely.errors.GEOSException):
        raise InputError(f"{layer.path}: its CRS cannot be placed on the Earth") from None
    return np.where(np.isfinite(boxes).all(axis=1, keepdims=True), boxes, np.nan)


class GroundIndex:
    """A search tree over the boxes (N, 4) of several layers."""

    def __init__(self, layers: Sequence[FloatArray]) -> None:
        self.starts = np.cumsum([0, *map(len, layers)])
        self.tree = shapely.STRtree(shapely.box(*np.concatenate([np.empty((0, 4)), *layers]).T))

    @staticmethod
    def around(boxes: FloatArray) -> FloatArray:
        """One box (1, 4) round all, wide enough to hold their envelope along any grid's axes."""
        boxes = boxes[~np.isnan(boxes[:, 0])]
        if not len(boxes):
            return boxes
        low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        return np.concatenate([low - (high - low).max(), high + (high - low).max()])[None]

    def near(self, ground: Any) -> dict[int, IntArray]:
        """The indices of the boxes that meet a polygon in degrees, by the index of their layer."""
        boxes = shapely.bounds(shapely.get_parts(ground)) + SLACK * np.array([-1, -1, 1, 1])
        turns = np.concatenate([boxes + turn * np.array([1, 0, 1, 0]) for turn in (-360, 0, 360)])
        found = np.unique(self.tree.query(shapely.box(*turns.T))[1])
        layers = np.searchsorted(self.starts, found, side="right") - 1
        return {int(n): found[layers == n] - self.starts[n] for n in np.unique(layers)}
