"""Pictures of images with their boxes."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ..core.arrays import FloatArray, Pixels
from ..core.objects import Detections, Labels
from ..rasters.raster import Raster

BACKGROUND = (24, 24, 24)
CAPTION_HEIGHT = 16
SUBPIXEL_BITS = 4


def class_colour(label: int) -> tuple[int, int, int]:
    """Bright colours, each far in hue from the ones before it."""
    red, green, blue = colorsys.hsv_to_rgb((0.33 + label * 0.382) % 1, 0.7, 1)
    return round(red * 255), round(green * 255), round(blue * 255)


def draw_outlines(picture: Pixels, corners: FloatArray, colour: tuple[int, int, int]) -> None:
    """Draw each quadrilateral (N, 4, 2) on the picture, in place."""
    points = ((corners - 0.5) * 2**SUBPIXEL_BITS).round().astype(np.int32)
    cv2.polylines(picture, list(points), True, colour, 1, cv2.LINE_AA, SUBPIXEL_BITS)


def draw_raster(
    raster: Raster, objects: Labels | Detections, longest: int, *, enlarge: bool = False
) -> Pixels:
    """The raster, within ``longest`` pixels a side, with each outline in its class's colour."""
    scale = min(longest / max(raster.size_wh), math.inf if enlarge else 1)
    picture = raster.whole(scale).copy()
    for label in np.unique(objects.labels):
        draw_outlines(
            picture, objects.corners[objects.labels == label] * scale, class_colour(label)
        )
    return picture


def contact_sheet(
    pictures: Sequence[tuple[str, Pixels]], classes: Sequence[str], columns: int = 0
) -> Pixels:
    """Captioned pictures in a grid, above a key to the classes' colours."""
    width = max(picture.shape[1] for _, picture in pictures) + 4
    height = max(picture.shape[0] for _, picture in pictures) + CAPTION_HEIGHT + 4
    columns = columns or math.ceil(math.sqrt(len(pictures)))
    key_top = math.ceil(len(pictures) / columns) * height
    key_columns = max(1, columns * width // 140)
    key_height = math.ceil(len(classes) / key_columns) * CAPTION_HEIGHT
    sheet = Image.new("RGB", (columns * width, key_top + key_height + 4), BACKGROUND)
    pen = ImageDraw.Draw(sheet)
    for index, (caption, picture) in enumerate(pictures):
        left, top = index % columns * width + 2, index // columns * height + 2
        pen.text((left, top), caption, fill="white")
        sheet.paste(Image.fromarray(picture), (left, top + CAPTION_HEIGHT))
    for label, name in enumerate(classes):
        place = label % key_columns * 140 + 4, key_top + label // key_columns * CAPTION_HEIGHT + 2
        pen.text(place, name[:24], fill=class_colour(label))
    return np.asarray(sheet)
