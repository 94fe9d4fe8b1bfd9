"""Polygons drawn in a GIS, in any CRS: GeoJSON, GeoPackage and Shapefile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from ...core.errors import InputError
from ...core.objects import DIFFICULT, PLAIN
from ...rasters.raster import Raster
from ..discovery.folders import Folders, refuse_twins, stem_key, unique_names
from ..records import Entry, Layout, RawLabels, is_set, outline_to_quad

if TYPE_CHECKING:
    from ...rasters.georeference import Georeference

SUFFIXES = (".geojson", ".gpkg", ".shp")
CLASS_FIELDS = ("class", "class_name", "classname", "label", "category", "type")


@dataclass(frozen=True, eq=False)
class Layer:
    path: Path
    name: str
    crs: Any
    shapes: np.ndarray  # Shapely geometries; None where a feature has none
    fields: dict[str, np.ndarray]  # by lower-case name

    def in_pixels(self, georeference: Georeference) -> np.ndarray:
        """None for a shape that the raster's CRS cannot hold."""
        points, owner = shapely.get_coordinates(self.shapes, return_index=True)
        points = georeference.to_pixels(points, self.crs)
        lost = ~np.isfinite(points.sum(axis=1))
        shapes = shapely.set_coordinates(self.shapes.copy(), np.where(lost[:, None], 0, points))
        shapes[owner[lost]] = None
        return shapes

    def texts(self, names: Sequence[str]) -> list[str] | None:
        """The first of these fields that the layer has. A missing value is empty."""
        column = next((self.fields[name] for name in names if name in self.fields), None)
        return None if column is None else [_text(value) for value in column.tolist()]


def _text(value: Any) -> str:
    """A column of whole numbers that has gaps is read as floats, with NaN in the gaps."""
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value)


def read_layers(path: Path) -> list[Layer]:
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
    return layers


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


def gis_layout(paths: Sequence[Path], folders: Folders) -> Layout:
    """A layer named after a raster labels that one; any other labels every raster under it."""
    refuse_twins(folders.images)
    layers = [layer for path in paths for layer in read_layers(path)]
    stems = {stem_key(image) for image in folders.images}
    entries = []
    notes = [
        f"{layer.path}: features with no readable shape, left out: {count}"
        for layer in layers
        if (count := shapely.is_missing(layer.shapes).sum())
    ]
    for image, name in zip(folders.images, unique_names(folders.images)):
        split = folders.split_of(image)
        with Raster(image) as raster:
            georeference = raster.georeference
        if georeference is None:
            notes.append(f"{image}: has no CRS, so no map layer can label it")
            continue
        own = [layer for layer in layers if stem_key(layer.path) == stem_key(image)]
        shared = [layer for layer in layers if stem_key(layer.path) not in stems]
        used = [
            layer
            for layer in own + shared
            if folders.split_of(layer.path, with_name=True) in (None, split) or layer in own
        ]
        placed = [(layer, layer.in_pixels(georeference)) for layer in used]
        frame = shapely.box(0, 0, *georeference.size_wh)
        # A raster beyond all the drawing was not looked at; one amid it is background.
        drawn = [shapely.geometrycollections(shapes[shapes.astype(bool)]) for _, shapes in placed]
        labelled = own or shapely.intersects(shapely.envelope(drawn), frame).any()
        read = partial(_read, placed, frame) if labelled else None
        entries.append(Entry(split or "train", name, image, read))
    if not any(entry.read for entry in entries):
        raise InputError(f"{paths[0]}: lies over no georeferenced raster in {folders.root}")
    return Layout("gis", entries, notes=notes)


def _read(placed: list[tuple[Layer, np.ndarray]], frame: Any) -> RawLabels:
    raw = RawLabels()
    for layer, shapes in placed:
        names, difficult = _class_names(layer), layer.texts(["difficult"])
        for index in np.flatnonzero(shapely.intersects(frame, shapely.convex_hull(shapes))):
            if shapely.get_dimensions(shapes[index]) < 2:
                raw.skipped["points and lines left out"] += 1
                continue
            quad = outline_to_quad(shapely.get_coordinates(shapes[index]).ravel().tolist())
            hard = difficult is not None and is_set(difficult[index])
            where = f"{layer.path}: feature {index + 1}"
            raw.add(quad, names[index], where, DIFFICULT if hard else PLAIN)
    return raw


def _class_names(layer: Layer) -> list[str]:
    """From a class field; else ``name``, unless it names individuals; else the layer's name."""
    if names := layer.texts(CLASS_FIELDS):
        return names
    names = layer.texts(["name"])
    if names and len({*names}) <= max(1, len(names) // 2):
        return names
    return [layer.name] * len(layer.shapes)
