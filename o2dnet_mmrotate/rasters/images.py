"""Pixels in memory: resizing and saving them."""

from __future__ import annotations

import struct
from pathlib import Path

import cv2
import numpy as np
from isal import isal_zlib

from ..core.arrays import Pixels
from ..core.files import write_bytes

GIS_SUFFIXES = {".tif", ".tiff", ".jp2", ".j2k", ".img", ".ntf", ".nitf", ".nsf"}
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".webp", *GIS_SUFFIXES}


def is_image(path: Path) -> bool:
    """Whether the name is that of a file of pixels. A VRT only points at such files."""
    return path.suffix.lower() in IMAGE_SUFFIXES


def rescaled(pixels: Pixels, scale: float) -> Pixels:
    """Resize bilinearly, as MM's ``Resize``. A point (x, y) moves to (x, y) · scale."""
    if scale == 1:
        return pixels
    # A side that would round to nothing is given a pixel.
    short = [max(0, int(np.ceil(1 / scale)) - side) for side in pixels.shape[:2]]
    if any(short):
        pixels = np.pad(pixels, [(0, short[0]), (0, short[1]), (0, 0)], mode="edge")
    return np.asarray(cv2.resize(pixels, None, fx=scale, fy=scale))


def png_bytes(pixels: Pixels) -> bytes:
    """Encode as PNG with ISA-L: zlib, as in OpenCV and Pillow, would be most of cutting tiles."""
    height, width, _ = pixels.shape
    flat, rows = pixels.reshape(height, -1), np.empty((height, 1 + 3 * width), np.uint8)
    rows[:, 0], rows[0, 1:] = 2, flat[0]  # PNG's filter 2: each row less the one above
    np.subtract(flat[1:], flat[:-1], out=rows[1:, 1:])
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)  # 8 bits, RGB
    parts = [b"\x89PNG\r\n\x1a\n"]
    for kind, body in (
        (b"IHDR", header),
        (b"IDAT", isal_zlib.compress(rows.data, 1)),
        (b"IEND", b""),
    ):
        crc = isal_zlib.crc32(body, isal_zlib.crc32(kind))
        parts += [struct.pack(">I", len(body)), kind, body, struct.pack(">I", crc)]
    return b"".join(parts)


def write_image(path: Path, pixels: Pixels) -> None:
    """Save RGB pixels in the format that the suffix names."""
    if path.suffix.lower() == ".png":
        write_bytes(path, png_bytes(pixels))
    else:
        _, data = cv2.imencode(path.suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
        write_bytes(path, data.tobytes())
