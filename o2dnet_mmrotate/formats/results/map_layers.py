"""Detections as features with measurements: GeoJSON, GeoPackage and CSV."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry.polygon import orient

from ...core.arrays import FloatArray
from ...core.files import atomic, write_bytes, write_text
from ...core.objects import Detections
from ...core.quads import clockwise
from ...rasters.earth import folded, polygons_of, wrapped

DEGREE_DECIMALS = 8  # a millimetre
GEOPACKAGE_DATE = "2000-01-01T00:00:00.000Z"  # not the clock's, so that a rerun gives equal bytes

Columns = dict[str, np.ndarray]


def write_geojson(path: Path, parts: Sequence[Detections]) -> None:
    """Write RFC 7946: longitude and latitude, with a box on the antimeridian cut in two."""
    columns = _joined([_attributes(part) for part in parts])
    features = [
        {"type": "Feature", "geometry": _geometry(ring), "properties": dict(zip(columns, values))}
        for ring, values in zip(
            _rings_in_degrees(parts).round(DEGREE_DECIMALS).tolist(), rows_of(columns)
        )
    ]
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features}))


def write_geopackage(path: Path, parts: Sequence[Detections]) -> None:
    """Write a layer in the rasters' own CRS, or in degrees if they have several."""
    import pyogrio  # slow to load

    columns, file = _joined([_attributes(part) for part in parts]), io.BytesIO()
    crs, *others = {part.georeference.crs.to_wkt() for part in parts}
    if others:
        crs, rings = "EPSG:4326", _rings_in_degrees(parts)
    else:
        rings = np.concatenate([rings_on_map(part) for part in parts])
    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": GEOPACKAGE_DATE})
    try:
        pyogrio.raw.write(
            file,
            shapely.to_wkb(shapely.polygons(rings)),
            list(columns.values()),
            list(columns),
            layer="detections",
            driver="GPKG",
            geometry_type="Polygon",
            crs=crs,
        )
    finally:
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": None})
    write_bytes(path, file.getvalue())


def write_detections_csv(path: Path, parts: Sequence[Detections]) -> None:
    """Write corners in pixels and, where the raster has a CRS, the centre in degrees."""
    columns = _joined([columns_of(part) for part in parts])
    write_csv(path, list(columns), rows_of(columns))


def columns_of(found: Detections) -> Columns:
    """The CSV's columns by name, each (N,). A video's start with the frame and its time."""
    columns: Columns = {}
    if found.image and found.image.seconds is not None:
        columns["frame"] = np.full(len(found), found.frame)
        columns["seconds"] = np.full(len(found), round(found.image.seconds, 3))
    columns.update(_attributes(found))
    if found.georeference:
        centres = wrapped(found.georeference.to_degrees(found.corners.mean(axis=1)))
        columns.update(zip(("longitude", "latitude"), centres.round(DEGREE_DECIMALS).T))
    names = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
    return {**columns, **dict(zip(names, found.corners.reshape(-1, 8).round(2).T))}


def rows_of(columns: Columns) -> Iterator[tuple]:
    """A table's rows, in Python's own types."""
    return zip(*(column.tolist() for column in columns.values()))


def rings_on_map(found: Detections) -> FloatArray:
    """Closed outlines (N, 5, 2), in the CRS of their raster."""
    return _rings(found.georeference.to_map(found.corners))


def _attributes(found: Detections) -> Columns:
    columns = {"class": found.names, "score": found.scores}
    if found.georeference:
        measures = found.georeference.measure(found.corners).round(2)
        measures[:, 2] %= 180
        columns.update(zip(("length_m", "width_m", "bearing"), measures.T))
    return columns


def _joined(tables: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _rings(corners: FloatArray) -> FloatArray:
    """Closed and anticlockwise: on a map y points up, so that is clockwise on screen."""
    return clockwise(corners)[:, [0, 1, 2, 3, 0]]


def _rings_in_degrees(parts: Sequence[Detections]) -> FloatArray:
    """Each starts within ±180°, and keeps its other corners by its first."""
    corners = np.concatenate([part.georeference.to_degrees(part.corners) for part in parts])
    return _rings(wrapped(corners, wrapped(corners[:, :1])[..., 0]))


def _geometry(ring: list[list[float]]) -> dict[str, Any]:
    if all(abs(longitude) <= 180 for longitude, _ in ring):
        return {"type": "Polygon", "coordinates": [ring]}
    halves = polygons_of(folded(shapely.make_valid(shapely.Polygon(ring))))
    rings = [shapely.get_coordinates(orient(half)).round(DEGREE_DECIMALS) for half in halves]
    return {"type": "MultiPolygon", "coordinates": [[ring.tolist()] for ring in rings]}


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table in which text stays text."""
    with writing_csv(path) as write_rows:
        write_rows([header, *rows])


@contextmanager
def writing_csv(path: Path) -> Iterator[Callable[[Iterable[Sequence[Any]]], None]]:
    """Yield a function that adds rows to such a table."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        yield lambda rows: writer.writerows([_inert(cell) for cell in row] for row in rows)


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell
