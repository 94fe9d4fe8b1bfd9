"""From the frame that labels were drawn in to their image as it is shown."""

from __future__ import annotations

import math

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from .account import Reason
from .image_frames import ImageFrame
from .records import RawLabels

# By EXIF orientation: from (x, y, 1) as stored to (x, y) as shown, in shares of the sides.
EXIF_TURNS = {
    1: [[1, 0, 0], [0, 1, 0]],
    2: [[-1, 0, 1], [0, 1, 0]],
    3: [[-1, 0, 1], [0, -1, 1]],
    4: [[1, 0, 0], [0, -1, 1]],
    5: [[0, 1, 0], [1, 0, 0]],
    6: [[0, -1, 1], [1, 0, 0]],
    7: [[0, -1, 1], [-1, 0, 1]],
    8: [[0, 1, 0], [-1, 0, 1]],
}
SAME_ASPECT = 0.02  # in log ratio: resizing rounds each side

TURNED = Reason("images", "labels drawn before the photo's EXIF turn, turned with it", False)
SCALED = Reason("images", "labels made for another image size, scaled to fit", False)
WRONG_SIZE = Reason(
    "images", "labels that state a size which cannot be their image's, kept as written", False
)
MAYBE_UNTURNED = Reason(
    "images",
    "photos with an EXIF turn whose labels do not say if they were drawn before it; "
    "taken as drawn after, so check them with inspect --sheet",
    False,
)


def to_image_frame(raw: RawLabels, frame: ImageFrame) -> tuple[FloatArray | None, list[Reason]]:
    """The (2, 3) matrix that puts ``raw`` on its image, if it needs one, and what to list."""
    shown, stated = frame.size_wh, raw.size_wh
    # Only a quarter turn of an oblong photo shows in its size.
    size_tells = bool(stated) and frame.orientation >= 5 and abs(_aspect(shown)) > SAME_ASPECT
    reasons = [MAYBE_UNTURNED] if frame.orientation != 1 and not size_tells else []
    if raw.relative:
        return _matrix((1, 1), shown), reasons
    if stated is None or stated == shown:
        return None, reasons
    if not _lie_within(raw, stated):
        return None, [*reasons, WRONG_SIZE]
    if size_tells and _aspect(stated) * _aspect(shown) < 0:
        scaled = [SCALED] * (stated[::-1] != shown)
        return _matrix(stated, shown, frame.orientation), [TURNED, *scaled]
    if abs(_aspect(stated) + _aspect(shown)) < SAME_ASPECT < abs(_aspect(shown)):
        if _lie_within(raw, shown):  # some converters swap width and height
            return None, [*reasons, WRONG_SIZE]
        raise InputError(
            f"{raw.places[0]}: was drawn on an image of {stated[0]:g} × {stated[1]:g}, but the "
            f"image is {shown[0]} × {shown[1]} and has no EXIF tag to say which way it was turned"
        )
    return _matrix(stated, shown), [*reasons, SCALED]


def same_aspect(one: tuple[float, float], other: tuple[float, float]) -> bool:
    """Whether one size is the other, resized."""
    return abs(_aspect(one) - _aspect(other)) < SAME_ASPECT


def _aspect(size_wh: tuple[float, float]) -> float:
    return math.log(size_wh[0] / size_wh[1])


def _lie_within(raw: RawLabels, size_wh: tuple[float, float]) -> bool:
    """Whether every object starts before the frame's right and lower edges."""
    return all(
        min(outline[0::2], default=0) < size_wh[0] and min(outline[1::2], default=0) < size_wh[1]
        for outline in raw.outlines
    )


def _matrix(drawn: tuple[float, float], shown: tuple[int, int], orientation: int = 1) -> FloatArray:
    return np.array(EXIF_TURNS[orientation]) * np.array(shown)[:, None] / (*drawn, 1)
