"""What labels need of an image: its size as shown, and its EXIF turn."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from ..rasters.raster import image_size_wh


class Header(NamedTuple):
    """An image's size once it is turned, and the EXIF orientation that turns it."""

    size_wh: tuple[int, int]
    orientation: int = 1


class Headers(dict[Path, Header]):
    """Each image's header, read when it is first asked for."""

    def __missing__(self, image: Path) -> Header:
        header = pillow_header(image)
        # Opening a raster takes ten times as long, so it is kept for the cases that need it.
        if header is None or header.orientation != 1:
            header = Header(image_size_wh(image), header.orientation if header else 1)
        self[image] = header
        return header


def pillow_header(image: Path) -> Header | None:
    """The header as Pillow reads it, or None for an image that Pillow cannot open."""
    if not image.is_file():
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of damaged tags, which no label needs
            with Image.open(image) as opened:
                # Image.getexif reads the header alone; PNG's override would decode every pixel.
                orientation = Image.Image.getexif(opened).get(ExifTags.Base.Orientation, 1)
                return Header(opened.size, orientation if orientation in range(2, 9) else 1)
    except (OSError, SyntaxError, ValueError):
        return None
