"""Choosing how to read an image."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image

from ..core.errors import InputError
from .images import GIS_SUFFIXES
from .orientation import MIRRORED, TurnedSource, tiff_orientation
from .sidecars import sidecars_of
from .sources import ArraySource, PhotoSource, Source, array_of

LARGE_PHOTO_PIXELS = 2**26  # a larger PNG or JPEG is read by window

AnyImage = Path | np.ndarray | Image.Image | Source


def open_source(image: AnyImage) -> Source:
    """The source of a file, an array or a PIL image. Of a file, only the header is read."""
    if isinstance(image, Source):
        return image
    if isinstance(image, Path):
        return _open_file(image)
    return ArraySource(array_of(image) if isinstance(image, Image.Image) else np.asanyarray(image))


def _open_file(path: Path) -> Source:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    photo = None
    if path.suffix.lower() not in {*GIS_SUFFIXES, ".vrt"}:
        photo = PhotoSource(path)
        is_large = photo.size_wh[0] * photo.size_wh[1] > LARGE_PHOTO_PIXELS
        # A turned photograph's rows are the file's columns, and these formats decode in order.
        if not (photo.is_deep or (is_large and photo.orientation == 1) or sidecars_of(path)):
            return photo
    from .gdal_source import GdalSource  # slow to load

    source = GdalSource(path)
    orientation = photo.orientation if photo else tiff_orientation(path)
    return TurnedSource(source, orientation) if orientation in MIRRORED else source
