"""What the methods of ``Detections`` give: pictures, crops, and other libraries' types."""

from __future__ import annotations

import json
from importlib import import_module
from typing import Any

import cv2
import numpy as np
import shapely

from ..core.arrays import FloatArray, Pixels
from ..core.errors import InputError
from ..core.objects import Detections
from ..core.quads import corners_to_hboxes, rboxes_to_corners
from ..formats.results.map_layers import columns_of, rings_on_map, rows_of
from ..rasters.images import png_bytes
from ..rasters.raster import Raster
from .annotation import annotated

PREVIEW_SIDE = 1024  # pixels


def plot(found: Detections, longest: int) -> Pixels:
    """The image with the detections drawn on it."""
    with _opened(found) as raster:
        return annotated(raster, found, longest)


def preview(found: Detections) -> bytes:
    """The same, small enough for a notebook, as PNG."""
    return png_bytes(plot(found, PREVIEW_SIDE))


def crops(found: Detections, margin: float) -> list[Pixels]:
    """Each object and ``margin`` pixels round it, turned so that its long side is horizontal."""
    with _opened(found) as raster:
        return [_crop(raster, rbox) for rbox in found.rboxes + np.array([0, 0, 2, 2, 0]) * margin]


def _crop(raster: Raster, rbox: FloatArray) -> Pixels:
    size, cos, sin = np.maximum(rbox[2:4].round(), 1).astype(int), np.cos(rbox[4]), np.sin(rbox[4])
    hull = corners_to_hboxes(rboxes_to_corners(rbox[None]))[0]
    low = np.maximum(np.floor(hull[:2]) - 1, 0).astype(int)
    high = np.minimum(np.ceil(hull[2:]) + 1, raster.size_wh).astype(int)
    if (high <= low).any() or (
        pixels := raster.read(*low.tolist(), *(high - low).tolist())
    ) is None:
        return np.zeros((*size[::-1], 3), np.uint8)
    turn = np.array([[cos, -sin], [sin, cos]])  # OpenCV puts a pixel's centre on whole numbers
    matrix = np.column_stack([turn, rbox[:2] - low - 0.5 - turn @ (size - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(pixels, matrix, size.tolist(), flags=flags))


def to_json(found: Detections) -> str:
    """A list with an object for each row of the CSV."""
    columns = columns_of(found)
    return json.dumps([dict(zip(columns, row)) for row in rows_of(columns)])


def to_dataframe(found: Detections) -> Any:
    """The CSV's table, in pandas."""
    return _optional("pandas").DataFrame(columns_of(found))


def to_geodataframe(found: Detections) -> Any:
    """The same with each outline, in the raster's own CRS."""
    if found.georeference is None:
        raise InputError(
            f"{found.path or 'the image'}: has no CRS, so it cannot be placed on a map; "
            "to_dataframe() gives pixel coordinates"
        )
    outlines, crs = shapely.polygons(rings_on_map(found)), found.georeference.crs
    return _optional("geopandas").GeoDataFrame(columns_of(found), geometry=outlines, crs=crs)


def to_supervision(found: Detections) -> Any:
    """supervision's type, which keeps oriented boxes and names in its ``data``."""
    return _optional("supervision").Detections(
        xyxy=corners_to_hboxes(found.corners),
        confidence=found.scores.copy(),
        class_id=found.labels.copy(),
        data={"xyxyxyxy": found.corners.copy(), "class_name": found.names.astype(str)},
    )


def _opened(found: Detections) -> Raster:
    if found.image is None:
        raise InputError("these detections are of no one image; those from detect() know theirs")
    return found.image.open()


def _optional(package: str) -> Any:
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        message = f"this needs {package}, which is not installed; run: pip install {package}"
        raise ModuleNotFoundError(message, name=package) from None
