"""What labels need of an image: its size as shown, and its EXIF turn."""

from __future__ import annotations

import logging
import warnings
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from ..rasters.raster import image_size_wh

# Pillow logs an error for each TIFF of many bands, which is then read as a raster.
logging.getLogger("PIL.TiffImagePlugin").setLevel(logging.CRITICAL)


class ImageFrame(NamedTuple):
    """An image's size once it is turned, and the EXIF orientation that turns it."""

    size_wh: tuple[int, int]
    orientation: int = 1


class ImageFrames(dict[Path, ImageFrame]):
    """Each image's frame, read when it is first asked for."""

    def __missing__(self, image: Path) -> ImageFrame:
        frame = pillow_frame(image)
        # Opening a raster takes ten times as long, so it is kept for the cases that need it.
        if frame is None or frame.orientation != 1:
            frame = ImageFrame(image_size_wh(image), frame.orientation if frame else 1)
        self[image] = frame
        return frame


def pillow_frame(image: Path) -> ImageFrame | None:
    """The frame as Pillow reads it, or None for an image that Pillow cannot open."""
    if not image.is_file():
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of damaged tags, which no label needs
            with Image.open(image) as opened:
                # Image.getexif reads the header alone; PNG's override would decode every pixel.
                orientation = Image.Image.getexif(opened).get(ExifTags.Base.Orientation, 1)
                return ImageFrame(opened.size, orientation if orientation in range(2, 9) else 1)
    except (OSError, SyntaxError, ValueError):
        return None
