"""Test-time flips and quarter turns."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..core.arrays import Pixels
from ..core.objects import Detections
from ..core.quads import clockwise
from .agreement import blended, matches


def detect_in_eight_views(network: Callable[[Pixels], Detections], pixels: Pixels) -> Detections:
    """Each object's mean score over the views, and its corners' mean weighted by score."""
    merged = network(pixels)
    for view in range(1, 8):
        merged = _added(merged, _detect_in_view(network, pixels, view))
    return Detections(merged.classes, merged.corners, merged.labels, merged.scores / 8)


def _detect_in_view(
    network: Callable[[Pixels], Detections], pixels: Pixels, view: int
) -> Detections:
    """The view's three bits mirror x, mirror y, and swap the axes."""
    mirrored = np.array([view & 1, view & 2], dtype=bool)
    shown = pixels[:: -1 if mirrored[1] else 1, :: -1 if mirrored[0] else 1]
    found = network(np.ascontiguousarray(shown.swapaxes(0, 1) if view & 4 else shown))
    corners = found.corners[..., ::-1] if view & 4 else found.corners
    return found.with_corners(clockwise(np.where(mirrored, pixels.shape[1::-1] - corners, corners)))


def _added(merged: Detections, view: Detections) -> Detections:
    """Match one to one; scores add up, and what has no match is a new object."""
    ours, theirs = matches(merged, view)
    corners, scores = clockwise(merged.corners), merged.scores.copy()
    both = blended(merged[ours], view[theirs])
    corners[ours], scores[ours] = both.corners, both.scores
    unmatched = np.setdiff1d(np.arange(len(view)), theirs)
    merged = Detections(merged.classes, corners, merged.labels, scores)
    return Detections.concatenate([merged, view[unmatched]])
