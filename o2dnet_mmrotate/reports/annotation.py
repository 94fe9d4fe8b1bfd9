"""Detections drawn for people: outlines, a legend, and names where they hide nothing."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from ..core.arrays import FloatArray, IntArray, Pixels
from ..core.middle_lines import MiddleLines
from ..core.objects import Detections
from ..rasters.raster import Raster
from .drawing import draw_objects, legend, paste
from .lettering import DARK, class_colour, lettering, shown_name

SMALLEST_TEXT, LINES_A_SIDE = 11, 80  # pixels to the em; and ems along the picture's longer side
MOST_COVERED = 0.03  # the share of a picture that names may hide
MOST_TRIED = 2000  # of the best detections, for a place for their names
ROOMY = 6  # ems; in an object wider than this, such as a harbour, names may lie
FREE, TEXT = 0, -1  # in a map of what each pixel shows, where objects count from 1


def annotated(raster: Raster, found: Detections, longest: int) -> Pixels:
    """The raster with its detections, made no larger, and within ``longest`` pixels a side."""
    scale = min(longest / max(raster.size_wh), 1)
    picture, found = raster.whole(scale).copy(), found.with_corners(found.corners * scale)
    size = max(SMALLEST_TEXT, round(max(picture.shape[:2]) / LINES_A_SIDE))
    taken = _occupied(found.corners, picture.shape[:2], size)
    _add_legend(picture, taken, found, size)
    draw_objects(picture, found.corners, found.labels)
    _add_names(picture, taken, found, size)
    return picture


def _occupied(corners: FloatArray, size_hw: tuple[int, ...], size: int) -> IntArray:
    """(H, W): the object that text would hide at each pixel."""
    taken, outlines = np.full(size_hw, FREE, np.int32), (corners - 0.5).round().astype(np.int32)
    is_roomy = MiddleLines.from_corners(corners).lengths.min(axis=1) > ROOMY * size
    for row, outline in enumerate(outlines):
        cv2.polylines(taken, [outline], True, (row + 1,), 2)
        if not is_roomy[row]:
            cv2.fillConvexPoly(taken, outline, (row + 1,))
    return taken


def _add_legend(picture: Pixels, taken: IntArray, found: Detections, size: int) -> None:
    """The classes that were found and their counts, in the emptiest corner."""
    if not len(found):
        return
    entries = {
        label: f"{shown_name(found.classes[label], label)}: {count:,}"
        for label, count in enumerate(np.bincount(found.labels).tolist())
        if count
    }
    height, width = taken.shape
    key = legend(entries, size, width)[:height, :width]
    lefts, tops = (0, width - key.shape[1]), (0, height - key.shape[0])
    corners = [(left, top) for top in tops for left in lefts]
    if found.frame is not None:  # it would jump about in a video
        corners = corners[:1]
    left, top = min(corners, key=lambda corner: np.count_nonzero(_under(taken, key, *corner)))
    paste(picture, key, left, top, opacity=0.85)
    _under(taken, key, left, top)[:] = TEXT


def _add_names(picture: Pixels, taken: IntArray, found: Detections, size: int) -> None:
    """Each class's best first, where a name touches its own object and is near no other."""
    room, ranks = MOST_COVERED * max(taken.size, 256**2), np.zeros(len(found), int)
    for label in np.unique(found.labels).tolist():
        own = np.flatnonzero(found.labels == label)
        ranks[own[np.argsort(-found.scores[own], kind="stable")]] = range(len(own))
    for row in np.argsort(ranks, kind="stable")[:MOST_TRIED]:
        label = int(found.labels[row])
        text = f"{shown_name(found.classes[label], label)} {found.scores[row]:.2f}"
        tag = lettering(text, size, DARK, class_colour(label))
        for left, top in _places(found.corners[row], tag, taken.shape, 2 + size // 8):
            under, round_it = _under(taken, tag, left, top), _under(taken, tag, left, top, size)
            if not under.any() and ((round_it <= FREE) | (round_it == row + 1)).all():
                paste(picture, tag, left, top)
                under[:] = TEXT
                room -= under.size
                break
        if room <= 0:
            return


def _places(
    corners: FloatArray, tag: Pixels, size_hw: tuple[int, ...], gap: int
) -> Iterator[tuple[int, int]]:
    """Where in the picture a tag could start: above, below, right and left of an outline."""
    height, width, _ = tag.shape
    (low_x, low_y), (high_x, high_y) = corners.min(axis=0), corners.max(axis=0)

    def touching(axis: int, edge: float) -> float:
        """Where along an edge of its hull the outline reaches that edge."""
        return float(corners[abs(corners[:, axis] - edge) < gap, 1 - axis].mean())

    most_left, most_top = size_hw[1] - width, size_hw[0] - height
    for left, top in (
        (min(max(touching(1, low_y) - width / 2, 0), most_left), low_y - gap - height),
        (min(max(touching(1, high_y) - width / 2, 0), most_left), high_y + gap),
        (high_x + gap, touching(0, high_x) - height / 2),
        (low_x - gap - width, touching(0, low_x) - height / 2),
    ):
        if 0 <= left <= most_left and 0 <= top <= most_top:
            yield int(left), int(top)


def _under(taken: IntArray, patch: Pixels, left: int, top: int, margin: int = 0) -> IntArray:
    right, bottom = left + patch.shape[1] + margin, top + patch.shape[0] + margin
    return taken[max(top - margin, 0) : bottom, max(left - margin, 0) : right]
