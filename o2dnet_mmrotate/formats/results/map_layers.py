"""Detections as features with measurements: GeoJSON, GeoPackage and CSV."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from ...core.files import write_bytes, write_text
from ...core.objects import Detections
from ...core.quads import clockwise

if TYPE_CHECKING:
    from ...rasters.georeference import Georeference

DEGREE_DECIMALS = 8  # a millimetre


def _attributes(found: Detections, georeference: Georeference | None) -> dict[str, np.ndarray]:
    columns = {"class": np.array(found.names, dtype=object), "score": found.scores}
    if georeference:
        measures = georeference.measure(found.corners).round(2)
        measures[:, 2] %= 180
        columns.update(zip(("length_m", "width_m", "bearing"), measures.T))
    return columns


def _rings(corners: Any) -> np.ndarray:
    """Closed and anticlockwise: on a map y points up, so that is clockwise on screen."""
    return clockwise(corners)[:, [0, 1, 2, 3, 0]]


def write_geojson(path: Path, found: Detections, georeference: Georeference) -> None:
    """RFC 7946: longitude and latitude, whatever the raster's CRS."""
    columns = _attributes(found, georeference)
    corners = georeference.to_degrees(found.corners)
    # A box on the antimeridian keeps its corners together, a little past ±180°.
    corners[..., 0] += 360 * np.round((corners[:, :1, 0] - corners[..., 0]) / 360)
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": dict(zip(columns, values)),
        }
        for ring, *values in zip(
            _rings(corners).round(DEGREE_DECIMALS).tolist(),
            *(column.tolist() for column in columns.values()),
        )
    ]
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features}))


def write_geopackage(path: Path, found: Detections, georeference: Georeference) -> None:
    """In the raster's own CRS."""
    import pyogrio  # slow to load

    columns, file = _attributes(found, georeference), io.BytesIO()
    pyogrio.raw.write(
        file,
        shapely.to_wkb(shapely.polygons(_rings(georeference.to_map(found.corners)))),
        [np.ascontiguousarray(column) for column in columns.values()],
        list(columns),
        layer="detections",
        driver="GPKG",
        geometry_type="Polygon",
        crs=georeference.crs.to_wkt(),
    )
    write_bytes(path, file.getvalue())


def write_detections_csv(path: Path, found: Detections, georeference: Georeference | None) -> None:
    """Corners in pixels and, where the raster has a CRS, the centre in degrees."""
    columns = _attributes(found, georeference)
    if georeference:
        centres = georeference.to_degrees(found.corners.mean(axis=1)).round(DEGREE_DECIMALS)
        columns.update(zip(("longitude", "latitude"), centres.T))
    names = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
    columns.update(zip(names, found.corners.reshape(-1, 8).round(2).T))
    write_csv(path, list(columns), zip(*(column.tolist() for column in columns.values())))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([_inert(cell) for cell in row] for row in rows)])
    write_text(path, text.getvalue())


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell
