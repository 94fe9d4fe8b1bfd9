"""Between a raster's pixels and the ground."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from pyproj import CRS, Geod, Transformer

from ..core.arrays import FloatArray
from ..core.middle_lines import MiddleLines
from ..core.quads import rboxes_to_corners

LON_LAT = "OGC:CRS84"
EARTH = Geod(ellps="WGS84")


@dataclass(frozen=True, eq=False)
class Georeference:
    matrix: FloatArray  # (2, 3): from (column, row, 1) to the map
    crs: CRS
    size_wh: tuple[int, int]

    @classmethod
    def of(cls, file: Any) -> Georeference | None:
        """From a rasterio data set. None unless it has a transform and a CRS on the Earth."""
        if not file.crs or file.transform.is_identity or file.transform.is_degenerate:
            return None
        crs = CRS.from_wkt(file.crs.to_wkt())
        if crs.geodetic_crs is None:
            return None
        return cls(np.reshape(file.transform[:6], (2, 3)), crs, (file.width, file.height))

    def to_map(self, points: FloatArray) -> FloatArray:
        """Pixels (..., 2) to x and y in the raster's own CRS."""
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]

    def to_degrees(self, points: FloatArray) -> FloatArray:
        """Pixels (..., 2) to longitude and latitude."""
        return _reprojected(self.to_map(points), self.crs, LON_LAT)

    def to_pixels(self, points: FloatArray, crs: Any) -> FloatArray:
        """Points that this raster's CRS cannot hold come back not finite."""
        with np.errstate(invalid="ignore"):
            placed = _reprojected(points, crs, self.crs) - self.matrix[:, 2]
            return placed @ np.linalg.inv(self.matrix[:, :2]).T

    @property
    def ground_resolution(self) -> float:
        """Metres a pixel at the centre: the side of a square of the same area."""
        pixel = rboxes_to_corners(np.array([[self.size_wh[0] / 2, self.size_wh[1] / 2, 1, 1, 0]]))
        length, width, _ = self.measure(pixel)[0]
        return float(np.sqrt(length * width))

    def measure(self, corners: FloatArray) -> FloatArray:
        """(N, 3): length and width in metres, and degrees of the long axis east of true north."""
        ends = self.to_degrees(MiddleLines.from_corners(corners).endpoints)
        azimuth, _, metres = EARTH.inv(*ends[:, 0::2].T, *ends[:, 1::2].T)  # each (2, N)
        longer = metres.argmax(axis=0)
        bearing = azimuth[longer, np.arange(len(corners))] % 180
        return np.column_stack([metres.max(axis=0), metres.min(axis=0), bearing])


def _reprojected(points: FloatArray, source: Any, target: Any) -> FloatArray:
    transformer = Transformer.from_crs(source, target, always_xy=True)
    return np.stack(transformer.transform(points[..., 0], points[..., 1]), axis=-1)
