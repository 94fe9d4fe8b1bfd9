"""Whole images as RGB pixels, turned as their EXIF tag says."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..core.arrays import Pixels
from ..core.errors import InputError
from ..core.files import write_bytes

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}
MAX_PIXELS = 2**30  # DOTA v2.0's largest scenes have about 0.8 billion

Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit would refuse those


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if image.mode.startswith(("I", "F")):
                raise InputError(f"{path}: has more than 8 bits a band; scale it to 8 bits")
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"{path}: is over the limit of {MAX_PIXELS:,} pixels") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not an image, or an empty file") from None
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path}: cannot read the image: {error}") from None


def _orientation(image: Image.Image) -> int:
    # Image.getexif reads the header alone; PNG's override would decode every pixel.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def image_size_wh(path: Path) -> tuple[int, int]:
    """Reads the header alone."""
    with _opened(path) as image:
        sideways = _orientation(image) >= 5 and image.format != "TIFF"  # Pillow turns those
        return (image.height, image.width) if sideways else image.size


def read_image(path: Path) -> Pixels:
    with _opened(path) as image:
        if _orientation(image) != 1:
            ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def rescaled(pixels: Pixels, scale: float) -> Pixels:
    """Bilinear, as in the training pipelines. A point (x, y) moves to (x, y) · scale."""
    if scale == 1:
        return pixels
    # A side that would round to nothing is given a pixel.
    short = [max(0, int(np.ceil(1 / scale)) - side) for side in pixels.shape[:2]]
    if any(short):
        pixels = np.pad(pixels, [(0, short[0]), (0, short[1]), (0, 0)], mode="edge")
    return np.asarray(cv2.resize(pixels, None, fx=scale, fy=scale))


def write_image(path: Path, pixels: Pixels) -> None:
    _, encoded = cv2.imencode(path.suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    write_bytes(path, encoded.tobytes())
