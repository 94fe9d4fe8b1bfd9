"""Outlines, legends and contact sheets."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from ..core.arrays import FloatArray, IntArray, Pixels
from ..core.middle_lines import MiddleLines
from ..core.objects import Detections, Labels
from ..rasters.raster import Raster
from .lettering import DARK, WHITE, Colour, class_colour, lettering, shown_name

SUBPIXEL_BITS = 4
CAPTION_SIZE, CAPTION_HEIGHT = 12, 16  # pixels
WIDTHS_A_LINE = 20  # an object this many times as wide as a line can bear that line
PIXELS_A_LINE = 1000  # of a picture's longer side, for each pixel of its thickest line past one


def draw_outlines(picture: Pixels, corners: FloatArray, colour: Colour, thickness: int = 1) -> None:
    """Draw each outline (N, points, 2) on the picture, in place."""
    points = ((corners - 0.5) * 2**SUBPIXEL_BITS).round().astype(np.int32)
    cv2.polylines(picture, list(points), True, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)


def draw_objects(picture: Pixels, corners: FloatArray, labels: IntArray) -> None:
    """Draw objects (N, 4, 2) in their classes' colours, in place. Small ones get thin lines."""
    widths = MiddleLines.from_corners(corners).lengths.min(axis=1)
    thickest = 1 + math.ceil(max(picture.shape) / PIXELS_A_LINE - 0.25)
    lines = (widths // WIDTHS_A_LINE).clip(1, thickest).astype(int)
    for label, line in sorted({*zip(labels.tolist(), lines.tolist())}):
        own = corners[(labels == label) & (lines == line)]
        draw_outlines(picture, own, class_colour(label), line)


def draw_raster(raster: Raster, objects: Labels | Detections, longest: int) -> Pixels:
    """The raster, resized to ``longest`` pixels a side, with each outline in its class's colour."""
    scale = longest / max(raster.size_wh)
    picture = raster.whole(scale).copy()
    draw_objects(picture, objects.corners * scale, objects.labels)
    return picture


def paste(picture: Pixels, patch: Pixels, left: int, top: int, opacity: float = 1.0) -> None:
    """Lay as much of a patch as fits on the picture, in place."""
    under = picture[top : top + patch.shape[0], left : left + patch.shape[1]]
    under[:] = opacity * patch[: under.shape[0], : under.shape[1]] + (1 - opacity) * under


def legend(entries: Mapping[int, str], size: int, most_width: int) -> Pixels:
    """Each class's colour beside its text, in rows of up to ``most_width`` pixels."""
    texts = {label: lettering(text, size, WHITE, DARK) for label, text in entries.items()}
    margin, swatch = size // 4, size * 3 // 4
    left, top, width, places = margin, margin, 0, []
    for text in texts.values():
        if left > margin and left + swatch + text.shape[1] > most_width:
            left, top = margin, top + text.shape[0]
        places.append((left, top))
        left += swatch + text.shape[1] + margin
        width = max(width, left)
    key = np.full((top + size * 5 // 4 + margin, width, 3), DARK, np.uint8)
    for (label, text), (left, top) in zip(texts.items(), places):
        key[top + margin : top + margin + swatch, left : left + swatch] = class_colour(label)
        paste(key, text, left + swatch, top)
    return key


def contact_sheet(
    pictures: Sequence[tuple[str, Pixels]], classes: Sequence[str], columns: int = 0
) -> Pixels:
    """Captioned pictures in a grid, above a key to the classes' colours."""
    width = max(picture.shape[1] for _, picture in pictures) + 4
    height = max(picture.shape[0] for _, picture in pictures) + CAPTION_HEIGHT + 4
    columns = columns or math.ceil(math.sqrt(len(pictures)))
    names = {label: shown_name(name, label) for label, name in enumerate(classes)}
    key = legend(names, CAPTION_SIZE, columns * width)
    key_top = math.ceil(len(pictures) / columns) * height
    sheet = np.full((key_top + len(key), columns * width, 3), DARK, np.uint8)
    for index, (caption, picture) in enumerate(pictures):
        left, top = index % columns * width + 2, index // columns * height + 2
        paste(sheet, lettering(caption, CAPTION_SIZE, WHITE, DARK)[:, : width - 4], left, top)
        paste(sheet, picture, left, top + CAPTION_HEIGHT)
    paste(sheet, key, 0, key_top)
    return sheet
