"""Polygons drawn in a GIS, as labels of the georeferenced rasters under them.

A layer named after a raster labels that one; any other labels every raster that it lies over.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from ...core.errors import InputError
from ...core.objects import DIFFICULT, PLAIN
from ...rasters.raster import Raster
from ..account import Account, Reason
from ..discovery.folders import Folders, stem_key, words_of
from ..discovery.overlay import GroundIndex, lon_lat_boxes
from ..records import NO_AREA, RawLabels, is_set
from ..sources import Candidate, LabelFormat, Listing, Source
from .gis import Layer, read_layers, shapes_in_pixels

if TYPE_CHECKING:
    from ...rasters.georeference import Georeference

CLASS_FIELDS = ("class", "class_name", "classname", "label", "category", "type")
AREA_WORDS = {"aoi", "roi", "area", "study", "survey", "footprint", "extent", "boundary", "bounds"}
AREAS = Reason("files", "map layers that look like an area, and not like objects, not read")
NO_CRS = Reason("images", "images with no CRS, which no map layer can label")
NO_SHAPE = Reason("records", "features with no readable shape left out")
NO_RASTER = Reason("records", "features that lie over no raster left out")


@dataclass(eq=False)
class Drawing:
    """A layer of labels, and what is known of it so far."""

    layer: Layer
    split: str | None

    @cached_property
    def names(self) -> list[str]:
        """From a class field; else ``name``, unless it names individuals; else the layer's name."""
        if names := self.layer.texts(CLASS_FIELDS):
            return names
        names = self.layer.texts(["name"])
        if names and len({*names}) <= max(1, len(names) // 2):
            return names
        return [self.layer.name] * len(self.layer.shapes)

    @cached_property
    def difficult(self) -> list[str] | None:
        """The field of that name."""
        return self.layer.texts(["difficult"])

    @cached_property
    def hull(self) -> np.ndarray:
        """The outline round all its features, as an array of one shape."""
        points = shapely.multipoints(shapely.get_coordinates(self.layer.shapes))
        return np.array([shapely.convex_hull(points)])

    def place(self, feature: int) -> str:
        """Where a feature is, for messages."""
        path, name = self.layer.path, self.layer.name
        return f"{path}: {f'{name}: ' * (name != path.stem)}feature {feature + 1}"


@dataclass(frozen=True)
class Placed:
    """The features of a layer that lie over one raster."""

    drawing: Drawing
    features: np.ndarray  # indices into the layer
    shapes: np.ndarray  # in the raster's pixels
    large: np.ndarray  # whether each covers most of the raster


class Overlay:
    """Finds the features over each raster, in time that does not grow with the others."""

    def __init__(self, drawings: list[Drawing], folders: Folders) -> None:
        self.folders = folders
        self.own: dict[str, list[Drawing]] = defaultdict(list)
        self.shared: list[Drawing] = []
        for drawing in drawings:
            stem = stem_key(drawing.layer.path)
            (self.own[stem] if stem in folders.by_stem else self.shared).append(drawing)
        boxes = [lon_lat_boxes(item.layer) for item in self.shared]
        self.features = GroundIndex(boxes)
        self.extents = GroundIndex([GroundIndex.around(part) for part in boxes])

    def over(self, image: Path, georeference: Georeference) -> list[Placed]:
        """Each layer that bears on this raster, even with no feature over it."""
        own = self.own.get(stem_key(image), [])
        place = self.folders.place
        own = [item for item in own if place(item.layer.path.parent) == place(image.parent)] or own
        placed = [_placed(item, np.arange(len(item.layer.shapes)), georeference) for item in own]
        ground, frame = georeference.footprint(1), shapely.box(0, 0, *georeference.size_wh)
        near = self.features.near(ground)
        for index in self.extents.near(ground):
            drawing = self.shared[index]
            if drawing.split in (None, self.folders.split_of(image)):
                part = _placed(drawing, near.get(index, np.empty(0, int)), georeference)
                # A raster beyond all the drawing was not looked at; one amid it is background.
                if len(part.features) or shapely.intersects(
                    shapely.envelope(
                        shapes_in_pixels(drawing.hull, drawing.layer.crs, georeference)
                    ),
                    frame,
                ):
                    placed.append(part)
        return placed


def _placed(drawing: Drawing, features: np.ndarray, georeference: Georeference) -> Placed:
    frame = shapely.box(0, 0, *georeference.size_wh)
    shapes = shapes_in_pixels(drawing.layer.shapes[features], drawing.layer.crs, georeference)
    hulls = shapely.convex_hull(shapes)
    over = shapely.intersects(frame, hulls)
    large = shapely.area(shapely.clip_by_rect(hulls[over], *frame.bounds)) > frame.area / 2
    return Placed(drawing, features[over], shapes[over], large)


def _recognises(file: Candidate) -> bool:
    if file.path.suffix.lower() != ".json":
        return True
    return isinstance(file.json, dict) and file.json.get("type") == "FeatureCollection"


def _open(files: Sequence[Candidate], folders: Folders) -> list[Source]:
    paths = [file.path for file in files]
    source = Source(FORMAT, paths[0], [], layers=paths)
    saved: dict[Path, Path] = {}
    for path in paths:
        if (other := saved.setdefault(path.with_suffix(""), path)) != path:
            raise InputError(
                f"{other} and {path} would give each object twice; "
                f"choose one, as with --labels {path.suffix}"
            )
    drawings = [
        Drawing(layer, folders.split_of(path, with_name=True))
        for path in paths
        for layer in read_layers(path)
    ]
    overlay, placed = Overlay(drawings, folders), {}
    for image in folders.images:
        with Raster(image) as raster:
            if raster.georeference is not None:
                placed[image] = overlay.over(image, raster.georeference)
    if not any(placed.values()):
        raise InputError(f"{paths[0]}: lies over no georeferenced raster in {folders.root}")
    labels = _without_areas(
        drawings, [part for parts in placed.values() for part in parts], source.account
    )
    if not labels:
        return [source]
    source.account.add(NO_CRS, [image for image in folders.images if image not in placed])
    for image, parts in placed.items():
        parts = [part for part in parts if part.drawing in labels]
        file = parts[0].drawing.layer.path if parts else source.path
        source.listings.append(
            Listing(file, image.name, partial(_read, parts) if parts else None, image=image)
        )
    return [source]


def _without_areas(drawings: list[Drawing], placed: list[Placed], account: Account) -> set[Drawing]:
    """The layers that hold objects. The others are listed, as are features that label nothing."""
    used = {drawing: np.zeros(len(drawing.layer.shapes), bool) for drawing in drawings}
    large = {drawing: flags.copy() for drawing, flags in used.items()}
    for part in placed:
        used[part.drawing][part.features] = True
        large[part.drawing][part.features[part.large]] = True
    labels = set()
    for drawing in drawings:
        layer, words = drawing.layer, {*words_of(drawing.layer.name)}
        signs = (
            not layer.fields.keys() & {*CLASS_FIELDS},
            bool(words) and words <= AREA_WORDS,
            2 * int(large[drawing].sum()) > int(used[drawing].sum()),
        )
        if sum(signs) >= 2:
            account.add(AREAS, [layer.path])
            continue
        labels.add(drawing)
        missing = shapely.is_missing(layer.shapes) | shapely.is_empty(layer.shapes)
        account.add(NO_SHAPE, map(drawing.place, np.flatnonzero(missing).tolist()))
        unused = np.flatnonzero(~used[drawing] & ~missing).tolist()
        account.add(NO_RASTER, map(drawing.place, unused))
    return labels


def _read(placed: list[Placed]) -> RawLabels:
    raw = RawLabels()
    for part in placed:
        drawing = part.drawing
        for feature, shape in zip(part.features.tolist(), part.shapes):
            if shapely.get_dimensions(shape) < 2:
                raw.note(NO_AREA, drawing.place(feature))
                continue
            hard = drawing.difficult is not None and is_set(drawing.difficult[feature])
            outline = shapely.get_coordinates(shape).ravel().tolist()
            name = drawing.names[feature]
            raw.add(outline, name, drawing.place(feature), DIFFICULT if hard else PLAIN)
    return raw


FORMAT = LabelFormat(
    "gis", (".geojson", ".gpkg", ".shp", ".json"), _recognises, open=_open, last_resort=True
)
