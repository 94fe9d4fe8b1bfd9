"""Between a raster's pixels and the ground."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import affine
import numpy as np
import shapely
from pyproj import CRS, Geod
from pyproj.exceptions import CRSError

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.files import read_text
from ..core.middle_lines import MiddleLines
from ..core.quads import rboxes_to_corners
from .earth import enclosed_by, wrapped
from .projections import LON_LAT, crs_of, reprojected
from .sensor_models import ControlPoints, RationalPolynomials, SensorModel
from .sidecars import is_world_file

EARTH = Geod(ellps="WGS84")
OUTLINE_STEPS = 64  # along a raster's longer side, to follow its curve on the ground
CYLINDRICAL = re.compile("Popular Visualisation|Mercator|Equidistant Cylindrical")


@dataclass(frozen=True, eq=False)
class Georeference:
    """Where a raster lies."""

    matrix: FloatArray  # (2, 3): from (column, row, 1) to the map, or to the sensor's pixels
    crs: CRS
    size_wh: tuple[int, int]
    sensor: SensorModel | None = None  # for a product that is not rectified

    @classmethod
    def of(cls, file: Any, sidecars: Sequence[Path] = ()) -> Georeference | None:
        """Place a rasterio data set by its transform, control points or RPCs, if on the Earth.

        Among the ``sidecars``, a ``.prj`` gives the CRS of a transform that has none.
        """
        size_wh, transform = (file.width, file.height), file.transform
        prj = next((path for path in sidecars if path.suffix.lower() == ".prj"), None)
        world = next(filter(is_world_file, sidecars), None)
        if transform.is_identity and world and (prj or file.crs):
            transform = _read_world_file(world)  # GDAL passes over one with a BOM, or a WebP's
        if not (transform.is_identity or transform.is_degenerate):
            crs = crs_of(file.crs.to_wkt()) if file.crs else prj and _read_prj(prj)
            if crs and _is_on_earth(crs):
                return cls(np.reshape(transform[:6], (2, 3)), crs, size_wh)
        sensor = _sensor_of(file)
        return cls(np.eye(2, 3), sensor.crs, size_wh, sensor) if sensor else None

    def regridded(self, to_own: FloatArray, size_wh: tuple[int, int]) -> Georeference:
        """The place of another grid, from whose pixels ``to_own`` (2, 3) leads to this one's."""
        return replace(self, matrix=self.matrix @ np.vstack([to_own, [0, 0, 1]]), size_wh=size_wh)

    def to_map(self, points: FloatArray) -> FloatArray:
        """Pixels (..., 2) to x and y in the raster's own CRS."""
        moved = points @ self.matrix[:, :2].T + self.matrix[:, 2]
        return self.sensor.to_map(moved) if self.sensor else moved

    def to_degrees(self, points: FloatArray) -> FloatArray:
        """Pixels (..., 2) to longitude and latitude, running on past ±180° where a scene does."""
        return wrapped(reprojected(self.to_map(points), self.crs, LON_LAT), self.centre[0])

    def to_pixels(self, points: FloatArray, crs: Any) -> FloatArray:
        """Points (..., 2) in any CRS to pixels. Those that cannot be placed are not finite."""
        with np.errstate(invalid="ignore"):
            placed = self._on_this_turn(reprojected(points, crs, self.crs))
            placed = self.sensor.to_pixels(placed) if self.sensor else placed
            return (placed - self.matrix[:, 2]) @ np.linalg.inv(self.matrix[:, :2]).T

    def _on_this_turn(self, points: FloatArray) -> FloatArray:
        """Where x repeats round the Earth, take the value nearest to the raster."""
        if not (turn := self._turn):
            return points
        west, east = np.sort(self.to_map(np.array([[0, 0.5], [1, 0.5]]) * self.size_wh)[:, 0])
        middle = (west + east) / 2
        x = points[..., 0] - turn * np.round((points[..., 0] - middle) / turn)
        # A shape on the far side of the Earth would be torn in two, and span the raster.
        x = np.where(abs(x - middle) <= max(0.49 * turn, east - west), x, np.nan)
        return np.stack([x, points[..., 1]], axis=-1)

    @cached_property
    def _turn(self) -> float | None:
        """Once round the Earth in units of x, if x follows the longitude alone."""
        if self.crs.is_geographic:
            return 2 * math.pi / self.crs.axis_info[0].unit_conversion_factor
        projection = self.crs.coordinate_operation
        if not (projection and CYLINDRICAL.match(projection.method_name)):
            return None
        x = reprojected(np.array([[0.0, 0], [1, 0], [2, 0]]), self.crs.geodetic_crs, self.crs)[:, 0]
        return 360 * float(abs(np.diff(x)).min())

    @cached_property
    def centre(self) -> FloatArray:
        """Longitude, within ±180°, and latitude of the raster's centre."""
        return wrapped(reprojected(self.to_map(np.array(self.size_wh) / 2), self.crs, LON_LAT))

    def footprint(self, margin: float = 0.0) -> Any:
        """The ground within ``margin`` pixels of the raster, as a polygon in degrees."""
        width, height = self.size_wh
        frame = shapely.box(-margin, -margin, width + margin, height + margin)
        outline = shapely.segmentize(frame, max(width, height) / OUTLINE_STEPS)
        ring = self.to_degrees(shapely.get_coordinates(outline))
        ring = ring[np.isfinite(ring).all(axis=1)].clip([-np.inf, -90], [np.inf, 90])
        if len(ring) < 4:  # a view of the Earth's whole disc
            return shapely.box(-180, -90, 180, 90)
        return enclosed_by(np.vstack([ring, ring[:1]]))

    @cached_property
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


def _read_world_file(path: Path) -> affine.Affine:
    text = read_text(path)
    try:
        return affine.loadsw(text)
    except ValueError:
        raise InputError(f"{path}: a world file holds six numbers, one on each line") from None


def _read_prj(path: Path) -> CRS:
    try:
        return crs_of(read_text(path).strip())
    except CRSError:
        raise InputError(f"{path}: holds no CRS that PROJ knows; save it as WKT") from None


def _is_on_earth(crs: CRS) -> bool:
    return crs.ellipsoid is not None and abs(crs.ellipsoid.semi_major_metre / EARTH.a - 1) < 0.01


def _sensor_of(file: Any) -> SensorModel | None:
    points, crs = file.gcps
    try:
        rpcs = file.rpcs
    except (KeyError, ValueError, IndexError):
        raise InputError(f"{file.name}: its RPCs are incomplete, or not numbers") from None
    # Beside RPCs, four points are only the rough corners that a NITF always has.
    if crs and len(points) > (4 if rpcs else 0) and _is_on_earth(crs := crs_of(crs.to_wkt())):
        control = ControlPoints(points, crs)
        if control.span_a_plane:
            return control
    return RationalPolynomials(rpcs) if rpcs else None
