"""Two views of one image, merged by agreement and not by suppression."""

from __future__ import annotations

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.objects import Detections
from ..core.overlap import find_overlaps
from ..core.quads import clockwise

SAME_OBJECT_IOU = 0.4
CORNER_ROTATIONS = [np.roll(range(4), -start) for start in range(4)]


def matches(merged: Detections, view: Detections) -> tuple[IntArray, IntArray]:
    """Indices of the pairs that are one object, one to one, the strongest first."""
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


def blended(one: Detections, other: Detections) -> Detections:
    """Pair by pair: the sum of the scores, and the corners' mean weighted by score."""
    corners, scores = clockwise(one.corners), one.scores + other.scores
    pull = (other.scores / scores)[:, None, None]
    corners += pull * (_turned_like(clockwise(other.corners), corners) - corners)
    return Detections(one.classes, corners, one.labels, scores)


def _turned_like(corners: FloatArray, reference: FloatArray) -> FloatArray:
    """The same clockwise outlines, starting from the corner that suits the reference."""
    options = corners[:, CORNER_ROTATIONS]
    best = np.square(options - reference[:, None]).sum(axis=(2, 3)).argmin(axis=1)
    return options[np.arange(len(corners)), best]
