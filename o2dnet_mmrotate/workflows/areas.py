"""Polygons that limit detection, and the objects counted in each."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from ..core.arrays import BoolArray
from ..core.errors import InputError
from ..core.objects import Detections
from ..formats.labels.gis import Layer, read_layers
from ..rasters.raster import Raster
from .outputs import georeference_of

NAME_FIELDS = ("name", "id", "label")


@dataclass(frozen=True)
class Areas:
    layers: list[Layer]
    names: list[str]

    @classmethod
    def read(cls, path: Path) -> Areas:
        layers = read_layers(path)
        if not any((shapely.get_dimensions(layer.shapes) == 2).any() for layer in layers):
            raise InputError(f"{path}: holds no polygon")
        given = [
            name
            for layer in layers
            for name in layer.texts(NAME_FIELDS) or [""] * len(layer.shapes)
        ]
        return cls(layers, [name or str(number) for number, name in enumerate(given, start=1)])

    def over(self, raster: Raster) -> np.ndarray:
        """Each area in the raster's pixels."""
        georeference = georeference_of(raster)
        return shapely.make_valid(
            np.concatenate([layer.in_pixels(georeference) for layer in self.layers])
        )


def membership(shapes: np.ndarray, found: Detections) -> tuple[BoolArray, np.ndarray]:
    """Which detections have their centre in any area, and the count for each area and class."""
    centres = shapely.points(found.corners.mean(axis=1))
    area, member = shapely.STRtree(centres).query(shapes, predicate="intersects")
    counts = np.zeros((len(shapes), len(found.classes)), dtype=np.int64)
    np.add.at(counts, (area, found.labels[member]), 1)
    return np.isin(np.arange(len(found)), member), counts
