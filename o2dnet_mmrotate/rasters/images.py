"""Pixels in memory: resizing and saving them."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from ..core.arrays import Pixels
from ..core.files import write_bytes

GIS_SUFFIXES = {".tif", ".tiff", ".jp2", ".img"}
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".webp", *GIS_SUFFIXES}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def rescaled(pixels: Pixels, scale: float) -> Pixels:
    """Bilinear, as MM's ``Resize``. A point (x, y) moves to (x, y) · scale."""
    if scale == 1:
        return pixels
    # A side that would round to nothing is given a pixel.
    short = [max(0, int(np.ceil(1 / scale)) - side) for side in pixels.shape[:2]]
    if any(short):
        pixels = np.pad(pixels, [(0, short[0]), (0, short[1]), (0, 0)], mode="edge")
    return np.asarray(cv2.resize(pixels, None, fx=scale, fy=scale))


def encoded(pixels: Pixels, suffix: str) -> bytes:
    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()


def write_image(path: Path, pixels: Pixels) -> None:
    write_bytes(path, encoded(pixels, path.suffix))
