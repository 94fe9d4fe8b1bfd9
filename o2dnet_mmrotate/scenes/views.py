"""Test-time flips and quarter turns, merged by agreement and not by suppression."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..core.arrays import FloatArray, IntArray, Pixels
from ..core.objects import Detections
from ..core.overlap import find_overlaps
from ..core.quads import clockwise

SAME_OBJECT_IOU = 0.4
CORNER_ROTATIONS = [np.roll(range(4), -start) for start in range(4)]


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
    ours, theirs = _matches(merged, view)
    corners, scores = clockwise(merged.corners), merged.scores.copy()
    scores[ours] += view.scores[theirs]
    pull = (view.scores[theirs] / scores[ours])[:, None, None]
    corners[ours] += pull * (_turned_like(view.corners[theirs], corners[ours]) - corners[ours])
    unmatched = np.setdiff1d(np.arange(len(view)), theirs)
    merged = Detections(merged.classes, corners, merged.labels, scores)
    return Detections.concatenate([merged, view[unmatched]])


def _matches(merged: Detections, view: Detections) -> tuple[IntArray, IntArray]:
    pairs = find_overlaps(merged.corners, view.corners, (merged.labels, view.labels))
    strength = pairs.iou * merged.scores[pairs.first] * view.scores[pairs.second]
    partner: dict[int, int] = {}
    taken = set()
    for pair in np.argsort(-strength, kind="stable"):
        one, other = int(pairs.first[pair]), int(pairs.second[pair])
        if pairs.iou[pair] > SAME_OBJECT_IOU and one not in partner and other not in taken:
            partner[one] = other
            taken.add(other)
    return np.array([*partner], dtype=int), np.array([*partner.values()], dtype=int)


def _turned_like(corners: FloatArray, reference: FloatArray) -> FloatArray:
    """The same clockwise outlines, starting from the corner that suits the reference."""
    options = corners[:, CORNER_ROTATIONS]
    best = np.square(options - reference[:, None]).sum(axis=(2, 3)).argmin(axis=1)
    return options[np.arange(len(corners)), best]
