"""Coordinate reference systems, each parsed and paired once. Slow to import."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from pyproj import CRS, Transformer

from ..core.arrays import FloatArray

LON_LAT = CRS("OGC:CRS84")


@lru_cache(maxsize=256)
def crs_of(text: str) -> CRS:
    """Parse a CRS, once for the many rasters that share it."""
    return CRS(text)


def reprojected(points: FloatArray, source: Any, target: Any) -> FloatArray:
    """Points (..., 2) in another CRS, x first. Those that it cannot hold are not finite."""
    transformer = _transformer(getattr(source, "srs", source), getattr(target, "srs", target))
    return np.stack(transformer.transform(points[..., 0], points[..., 1]), axis=-1)


@lru_cache(maxsize=256)
def _transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)
