"""Zones that limit detection: what each holds, and how much of it a raster shows."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio.features
import shapely
from affine import Affine

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ...core.objects import Detections
from ...formats.labels.gis import Layer, read_layers
from ...formats.results.map_layers import write_csv
from ...rasters.earth import polygons_of, polygons_on_earth, surface, wrapped
from ...rasters.georeference import Georeference
from ...rasters.projections import LON_LAT, crs_of, reprojected
from ...rasters.raster import Raster
from ...rasters.sources import Window

NAME_FIELDS = ("name", "id", "label")
# Edges are cut this short before they are reprojected, and then stray by centimetres.
EDGE_METRES, EDGE_DEGREES = 1000, 0.01
MAX_EDGES = 10**5  # that one shape is cut into
COVERAGE_PIXELS = 2**21  # read at once


class Tally(NamedTuple):
    """What a raster shows of one zone."""

    zone: int
    covered: float  # the share of the zone's ground for which the raster has data
    counts: list[int]  # by class


@dataclass(frozen=True, eq=False)
class Zones:
    """Named polygons, in longitude and latitude."""

    names: list[str]
    shapes: np.ndarray
    notes: list[str]

    @classmethod
    def read(cls, path: Path) -> Zones:
        """Read every layer of a file. An edge is straight in its layer's own CRS."""
        layers = read_layers(path)
        if not any((shapely.get_dimensions(layer.shapes) == 2).any() for layer in layers):
            raise InputError(f"{path}: holds no polygon")
        given = [
            name
            for layer in layers
            for name in layer.texts(NAME_FIELDS) or [""] * len(layer.shapes)
        ]
        names = [name or str(number) for number, name in enumerate(given, start=1)]
        notes = [
            f"{path}: an edge spans over 180° of longitude, and goes the long way round; "
            "to cross the antimeridian, write 181 for -179"
        ] * any(map(_has_edge_round_the_world, layers))
        return cls(names, np.concatenate([_on_earth(layer) for layer in layers]), notes)

    @cached_property
    def digest(self) -> str:
        """Text that changes when the shapes do."""
        return hashlib.sha256(b"".join(shapely.to_wkb(self.shapes))).hexdigest()

    @cached_property
    def _index(self) -> shapely.STRtree:
        shapely.prepare(self.shapes)
        return shapely.STRtree(self.shapes)

    @cached_property
    def _surfaces(self) -> FloatArray:
        return surface(self.shapes)

    def holding(self, found: Detections, georeference: Georeference) -> tuple[IntArray, IntArray]:
        """Pairs of a detection and a zone that holds its centre."""
        centres = wrapped(georeference.to_degrees(found.corners.mean(axis=1)))
        member, zone = self._index.query(shapely.points(centres))
        inside = shapely.intersects_xy(self.shapes[zone], *centres[member].T)
        return member[inside], zone[inside]

    def over(self, raster: Raster) -> Overlay:
        """The parts of the zones that lie on a raster."""
        georeference = raster.georeference
        assert georeference is not None
        footprint = georeference.footprint()
        zones = np.sort(self._index.query(footprint, "intersects"))
        # Cut first: the rest of a zone may lie where the raster's CRS has no meaning.
        parts = shapely.intersection(self.shapes[zones], footprint)
        real = shapely.area(parts) > 0
        zones, parts = zones[real], parts[real]
        to_pixels = partial(georeference.to_pixels, crs=LON_LAT)
        drawn = shapely.transform(shapely.segmentize(parts, EDGE_DEGREES), to_pixels)
        if not np.isfinite(shapely.get_coordinates(drawn)).all():
            raise InputError(f"{raster.source.name}: its CRS cannot hold the zones that lie on it")
        return Overlay(zones, shapely.make_valid(drawn), surface(parts) / self._surfaces[zones])

    def tally(self, raster: Raster, found: Detections) -> list[Tally]:
        """Count the detections in each zone that the raster reaches."""
        assert raster.georeference is not None
        overlay = self.over(raster)
        member, zone = self.holding(found, raster.georeference)
        reached = np.union1d(overlay.zones, zone)
        counts = np.zeros((len(reached), len(found.classes)), dtype=np.int64)
        np.add.at(counts, (np.searchsorted(reached, zone), found.labels[member]), 1)
        covered = np.zeros(len(reached))
        covered[np.searchsorted(reached, overlay.zones)] = overlay.covered(raster)
        return list(map(Tally, reached.tolist(), covered.tolist(), counts.tolist()))

    def write_counts(
        self, path: Path, tallies: Iterable[tuple[str, Tally]], classes: Mapping[int, str]
    ) -> int:
        """Write a row for each zone, named raster and class. Gives how many zones none covers.

        ``classes`` are those to count, by index. Tallies of one zone under one name add up:
        they are a mosaic's parts, which do not overlap.
        """
        table: list[dict[str, FloatArray]] = [{} for _ in self.names]
        for raster, (zone, covered, counts) in tallies:
            if covered or any(counts):
                table[zone][raster] = table[zone].get(raster, 0) + np.array(
                    [covered, *(counts[label] for label in classes)]
                )
        rows = [
            [area, name, int(count), float(f"{min(covered, 1):.4g}"), raster]
            for area, own in zip(self.names, table)
            for raster, (covered, *counts) in (own or {"": np.zeros(1 + len(classes))}).items()
            for name, count in zip(classes.values(), counts)
        ]
        write_csv(path, ["area", "class", "count", "covered", "raster"], rows)
        return sum(not own for own in table)


@dataclass(frozen=True, eq=False)
class Overlay:
    """The parts of some zones that lie on one raster."""

    zones: IntArray
    shapes: np.ndarray  # in the raster's pixels
    shares: FloatArray  # of each whole zone

    def surroundings(self, margin: float) -> Any:
        """One shape round all the parts, with ``margin`` pixels to see their objects whole."""
        rough = shapely.simplify(self.shapes, margin / 4)
        shape = shapely.union_all(shapely.buffer(rough, 1.25 * margin, quad_segs=2))
        shapely.prepare(shape)
        return shape

    def covered(self, raster: Raster) -> FloatArray:
        """The share of each zone for which the raster has data."""
        index, seen = shapely.STRtree(self.shapes), np.zeros(len(self.zones))
        scale = min(raster.scale, 1.0)  # no finer than the model looks
        width, height = (math.ceil(side * scale) for side in raster.size_wh)
        for window in raster.source.split(Window(0, 0, width, height), COVERAGE_PIXELS):
            to_raster = Affine(1 / scale, 0, window.x / scale, 0, 1 / scale, window.y / scale)
            frame = shapely.box(*window.bounds / scale)
            if not len(near := index.query(frame, "intersects")):
                continue
            if (pixels := raster.read_rgba(window, scale)) is not None:
                mask = pixels[..., 3] > 127
                data = frame if mask.all() else _outline(mask, to_raster)
                seen[near] += shapely.area(shapely.intersection(self.shapes[near], data))
        return self.shares * seen / np.maximum(shapely.area(self.shapes), 1e-12)


def _outline(mask: np.ndarray, to_raster: Affine) -> Any:
    traced = rasterio.features.shapes(mask.view(np.uint8), mask, transform=to_raster)
    return shapely.MultiPolygon([shapely.geometry.shape(outline) for outline, _ in traced])


def _on_earth(layer: Layer) -> np.ndarray:
    """A layer's polygons in degrees within ±180°, and an empty one for any other feature."""
    crs = crs_of(layer.crs)
    unit = crs.axis_info[0].unit_conversion_factor
    edge = (math.radians(10 * EDGE_DEGREES) if crs.is_geographic else EDGE_METRES) / unit
    to_degrees = partial(reprojected, source=crs, target=LON_LAT)
    shapes = np.full(len(layer.shapes), shapely.Polygon())
    for index, shape in enumerate(shapely.make_valid(layer.shapes)):
        if shape is not None and shape.area:
            shape = shapely.segmentize(shape, max(edge, shape.length / MAX_EDGES))
            if not np.isfinite(to_degrees(shapely.get_coordinates(shape))).all():
                raise InputError(
                    f"{layer.path}: feature {index + 1} is not on the Earth in {crs.name}"
                )
            shapes[index] = polygons_on_earth(shape, to_degrees)
    return shapes


def _has_edge_round_the_world(layer: Layer) -> bool:
    """GeoJSON reads 179 to −179 as 358° long, where its writer may have meant 2°."""
    if not crs_of(layer.crs).is_geographic:
        return False
    points, ring = shapely.get_coordinates(
        shapely.get_rings(polygons_of(layer.shapes)), return_index=True
    )
    spans = abs(np.diff(points[:, 0]))[ring[1:] == ring[:-1]]
    return bool(((spans > 180) & (spans < 360)).any())
