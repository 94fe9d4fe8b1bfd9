"""Which shapes lie near which raster, whatever their CRSs: boxes in longitude and latitude."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ..labels.gis import Layer

if TYPE_CHECKING:
    from ...rasters.georeference import Georeference

GRID = 9  # points a side at which a raster is placed
MARGIN = 0.05  # of a raster's extent: its edges curve between those points
SLACK = 0.002  # degrees: two routes between datums can differ by 200 m


def lon_lat_boxes(layer: Layer) -> FloatArray:
    """Each feature's west, south, east and north, shape (N, 4). NaN where it has no place."""
    from pyproj.exceptions import ProjError  # slow to load

    def to_degrees(points: FloatArray) -> FloatArray:
        return np.column_stack(_to_lon_lat(layer.crs).transform(*points.T))

    try:
        boxes = shapely.bounds(shapely.transform(layer.shapes, to_degrees))
    except (ProjError, shapely.errors.GEOSException):
        raise InputError(f"{layer.path}: its CRS cannot be placed on the Earth") from None
    return np.where(np.isfinite(boxes).all(axis=1, keepdims=True), boxes, np.nan)


@cache
def _to_lon_lat(crs: str) -> Any:
    from pyproj import Transformer

    return Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)


def footprint(georeference: Georeference) -> FloatArray:
    """A box (4,) in degrees that holds all of a raster. It may reach past ±180°."""
    grid = np.stack(np.meshgrid(*(np.linspace(0, side, GRID) for side in georeference.size_wh)), -1)
    points = georeference.to_degrees(grid.reshape(-1, 2))
    if not np.isfinite(points).all():
        return np.array([-180.0, -90, 180, 90])
    points[:, 0] = (points[:, 0] - points[0, 0] + 180) % 360 - 180 + points[0, 0]
    low, high = points.min(axis=0), points.max(axis=0)
    margin = MARGIN * (high - low) + SLACK
    if high[0] - low[0] > 170:  # round a pole, or most of the world
        return np.array(
            [
                -180.0,
                -90 if low[1] < 0 else low[1] - margin[1],
                180,
                90 if high[1] > 0 else high[1] + margin[1],
            ]
        )
    return np.concatenate([low - margin, high + margin])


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

    def near(self, box: FloatArray) -> dict[int, IntArray]:
        """The indices of the boxes that meet ``box``, by the index of their layer."""
        turns = box + np.array([[-360], [0], [360]]) * (1, 0, 1, 0)
        found = np.unique(self.tree.query(shapely.box(*turns.T))[1])
        layers = np.searchsorted(self.starts, found, side="right") - 1
        return {int(n): found[layers == n] - self.starts[n] for n in np.unique(layers)}
