"""Map layers in any CRS: GeoJSON, GeoPackage and Shapefile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from ...core.errors import InputError
from ..syntax.documents import read_json

if TYPE_CHECKING:
    from ...rasters.georeference import Georeference


@dataclass(frozen=True, eq=False)
class Layer:
    """One layer of a map file."""

    path: Path
    name: str
    crs: Any
    shapes: np.ndarray  # Shapely geometries; None where a feature has none
    fields: dict[str, np.ndarray]  # by lower-case name

    def in_pixels(self, georeference: Georeference) -> np.ndarray:
        """The shapes in a raster's pixels. None for one that the raster's CRS cannot hold."""
        return shapes_in_pixels(self.shapes, self.crs, georeference)

    def texts(self, names: Sequence[str]) -> list[str] | None:
        """The first of these fields that the layer has. A missing value is empty."""
        column = next((self.fields[name] for name in names if name in self.fields), None)
        return None if column is None else [_text(value) for value in column.tolist()]


def shapes_in_pixels(shapes: np.ndarray, crs: Any, georeference: Georeference) -> np.ndarray:
    """Shapes of ``crs`` in a raster's pixels. None for one that the raster's CRS cannot hold."""
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    points = georeference.to_pixels(points, crs)
    lost = ~np.isfinite(points.sum(axis=1))
    shapes = shapely.set_coordinates(shapes.copy(), np.where(lost[:, None], 0, points))
    shapes[owner[lost]] = None
    return shapes


def _text(value: Any) -> str:
    """A column of whole numbers that has gaps is read as floats, with NaN in the gaps."""
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value)


def read_layers(path: Path) -> list[Layer]:
    """Read every layer that has shapes."""
    import pyogrio  # slow to load

    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with path.open("rb") as file:
        if b"<ogrvrt" in file.read(4096).lower():  # whatever its name, GDAL would follow it
            raise InputError(
                f"{path}: is a VRT, which points at other files; give the layer itself"
            )
    layers = []
    try:
        for name, geometry_type in pyogrio.list_layers(path):
            if geometry_type is not None:
                about, _, shapes, columns = pyogrio.raw.read(path, layer=name, force_2d=True)
                fields = {field.lower(): column for field, column in zip(about["fields"], columns)}
                shapes = shapely.from_wkb(shapes, on_invalid="ignore")
                layers.append(Layer(path, name, about["crs"], shapes, fields))
    except (RuntimeError, UnicodeDecodeError) as error:  # pyogrio's errors are RuntimeErrors
        raise InputError(f"{path}: cannot read it as a map layer: {error}") from None
    for layer in layers:
        _check_coordinates(layer)
    if path.suffix.lower() in (".geojson", ".json"):
        _check_feature_count(path, sum(len(layer.shapes) for layer in layers))
    return layers


def _check_feature_count(path: Path, count: int) -> None:
    """GDAL passes over a malformed feature without a word."""
    document = read_json(path)
    features = document.get("features") if isinstance(document, dict) else None
    if isinstance(features, list) and len(features) != count:
        for number, feature in enumerate(features, start=1):
            kind = feature.get("type") if isinstance(feature, dict) else None
            if kind != "Feature":
                raise InputError(f"{path}: feature {number}: its type is {kind!r}, not 'Feature'")
        raise InputError(f"{path}: only {count:,} of its {len(features):,} features can be read")


def _check_coordinates(layer: Layer) -> None:
    if layer.crs is None:
        raise InputError(f"{layer.path}: has no CRS; a Shapefile keeps it in a .prj file")
    points = np.abs(shapely.get_coordinates(layer.shapes))
    if not np.isfinite(points).all():
        raise InputError(f"{layer.path}: has a coordinate that is not a finite number")
    if layer.crs == "EPSG:4326" and (points > (360, 90)).any():
        raise InputError(
            f"{layer.path}: its coordinates are not degrees, and it names no other CRS"
        )
