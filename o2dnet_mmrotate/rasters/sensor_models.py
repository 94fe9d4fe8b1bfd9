"""From the pixels of an unrectified product to the ground: control points and RPCs."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pyproj import CRS
from rasterio.control import GroundControlPoint
from rasterio.transform import GCPTransformer, RPCTransformer

from ..core.arrays import FloatArray
from .earth import wrapped
from .projections import LON_LAT, crs_of, reprojected

MAX_CONTROL_POINTS = 1000  # a spline takes time with their cube; Sentinel-1 gives 210
POLAR_LATITUDE = 80  # beyond it, degrees bend too fast to interpolate
RPC_REACH = 3  # in units of the model's own extent; further out its polynomials mean nothing


class SensorModel:
    """One of GDAL's transformers, on points (..., 2)."""

    crs: CRS
    transformer: Any
    height = 0.0  # metres above the ellipsoid

    def to_map(self, pixels: FloatArray) -> FloatArray:
        """Pixels to x and y in ``crs``."""
        columns, rows = pixels.reshape(-1, 2).T
        if not len(rows):
            return pixels
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a point that fails is not finite
            placed = self.transformer.xy(rows, columns, np.full(len(rows), self.height), "ul")
        return np.transpose(placed).reshape(pixels.shape)

    def to_pixels(self, points: FloatArray) -> FloatArray:
        """x and y in ``crs`` to pixels. Points that cannot be placed are not finite."""
        pixels, near = np.full(points.shape, np.nan), self._reaches(points)
        if near.any():
            heights = np.full(near.sum(), self.height)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                rows, columns = self.transformer.rowcol(*points[near].T, heights, op=np.positive)
            pixels[near] = np.column_stack([columns, rows])
        return pixels

    def _reaches(self, points: FloatArray) -> np.ndarray:
        return np.isfinite(points.sum(axis=-1))


class ControlPoints(SensorModel):
    """A thin-plate spline through the points, which a polynomial would miss by tens of metres."""

    def __init__(self, points: Sequence[GroundControlPoint], crs: CRS) -> None:
        table = np.array([[point.col, point.row, point.x, point.y] for point in points])
        table = table.reshape(-1, 4)[np.isfinite(table).all(axis=-1)]
        table = table[np.sort(np.unique(table[:, :2], axis=0, return_index=True)[1])]
        if len(table) > MAX_CONTROL_POINTS:
            table = np.random.default_rng(0).permutation(table)[:MAX_CONTROL_POINTS]
        self.pixels, self.places, self.crs = table[:, :2], table[:, 2:], crs
        if crs.is_geographic and len(table):
            self.places = wrapped(self.places, self.places[0, 0])
            if abs(self.places[:, 1]).max() > POLAR_LATITUDE:
                self.crs = crs_of("EPSG:5041" if self.places[0, 1] > 0 else "EPSG:5042")
                self.places = reprojected(self.places, crs, self.crs)

    @property
    def span_a_plane(self) -> bool:
        """Whether there are three that are not in line, in the image and on the ground."""
        return len(self.pixels) >= 3 and all(
            np.isfinite(points).all() and np.linalg.matrix_rank(points - points[0], 1e-9) == 2
            for points in (self.pixels, self.places)
        )

    @cached_property
    def transformer(self) -> GCPTransformer:  # type: ignore[override]
        """GDAL's spline, solved on first use."""
        rows = np.column_stack([self.pixels[:, ::-1], self.places]).tolist()
        return GCPTransformer([GroundControlPoint(*row) for row in rows], tps=True)


class RationalPolynomials(SensorModel):
    """RPCs, on level ground at the scene's mean height."""

    def __init__(self, rpcs: Any) -> None:
        self.rpcs, self.crs, self.height = rpcs, LON_LAT, rpcs.height_off

    @cached_property
    def transformer(self) -> RPCTransformer:  # type: ignore[override]
        """GDAL's, which by default would stop a tenth of a pixel short."""
        return RPCTransformer(self.rpcs, RPC_PIXEL_ERROR_THRESHOLD=0.001, RPC_MAX_ITERATIONS=50)

    def _reaches(self, points: FloatArray) -> np.ndarray:
        rpcs = self.rpcs
        away = abs(wrapped(points, rpcs.long_off) - (rpcs.long_off, rpcs.lat_off))
        return (away <= RPC_REACH * np.abs([rpcs.long_scale, rpcs.lat_scale])).all(axis=-1)
