"""The classes' colours, and text as small pictures."""

from __future__ import annotations

import colorsys
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from ..core.arrays import Pixels

Colour = tuple[int, ...]

DARK, WHITE = (24, 24, 24), (255, 255, 255)
# Light enough for dark text. The first 15 are over 20 apart in CIEDE2000, and all 20 over 18.
PALETTE = (
    "#3cff5a #ff3cd2 #00c3ff #ffa500 #ff2d2d #ffff00 #ffffff #4b69ff #00fff0 #c3b4ff "
    "#ffb4a5 #878700 #0f8769 #a5693c #b4c387 #b46978 #00a50f #0087a5 #ffa5d2 #9678b4"
)
# Pillow's own font has little beyond ASCII. Linux, macOS and Windows each bring some of these.
SYSTEM_FONTS = (
    "DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "Arial Unicode.ttf",
    "arial.ttf", "msyh.ttc", "malgun.ttf",
)  # fmt: skip
NO_GLYPH = "\uffff"
LONGEST_NAME = 28  # characters


def class_colour(label: int) -> Colour:
    """A class's red, green and blue, the same in every picture."""
    if label < len(colours := PALETTE.split()):
        return ImageColor.getrgb(colours[label])
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(label * 0.382 % 1, 0.7, 1))


@lru_cache(maxsize=1024)
def shown_name(name: str, label: int) -> str:
    """A class's name, cut short; or its number, where no font here has its letters."""
    name = name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 3]}..."
    return name if _font_for(name, 12) else f"class {label}"


@lru_cache(maxsize=4096)
def lettering(text: str, size: int, ink: Colour, ground: Colour) -> Pixels:
    """One line of text, ``size`` pixels to the em, on a rectangle. The array is read-only."""
    font = _font_for(text, size) or _font(None, size)
    picture = Image.new("RGB", (round(font.getlength(text) + size / 2), size * 5 // 4), ground)
    ImageDraw.Draw(picture).text((size / 4, size * 19 // 20), text, ink, font, anchor="ls")
    return np.asarray(picture)


def _font_for(text: str, size: int) -> Any:
    if text.isascii():
        return _font(None, size)
    for font in filter(None, (_font(name, size) for name in SYSTEM_FONTS)):
        if bytes(font.getmask(NO_GLYPH)) not in (bytes(font.getmask(letter)) for letter in text):
            return font
    return None


@lru_cache(maxsize=128)
def _font(name: str | None, size: int) -> Any:
    with suppress(OSError):
        return ImageFont.truetype(name, size) if name else ImageFont.load_default(size)
    return None
