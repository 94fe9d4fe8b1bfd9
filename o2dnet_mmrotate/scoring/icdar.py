"""The ICDAR 2015 text localisation protocol, giving the competition script's figures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError
from ..core.objects import PLAIN, Detections, Labels
from ..core.overlap import find_overlaps
from ..core.quads import area


@dataclass(frozen=True)
class IcdarScores:
    """Counts of words and detections over some images."""

    matched: int
    objects: int  # readable words
    detections: int  # without those that lie on an unreadable one
    images: int

    @property
    def summary(self) -> dict[str, float]:
        """Precision, recall and F1, as fractions from 0 to 1."""
        return {
            "precision": self.matched / max(self.detections, 1),
            "recall": self.matched / self.objects,
            "f1": 2 * self.matched / (self.detections + self.objects),
        }


def score_icdar(truth: Mapping[str, Labels], results: Mapping[str, Detections]) -> IcdarScores:
    """An image with no entry in ``results`` has no detections."""
    counts = np.zeros(3, dtype=int)
    for image, labels in truth.items():
        counts += _count(labels, results.get(image, Detections(())))
    matched, objects, detections = counts.tolist()
    if not objects:
        raise InputError("nothing to score against: no labelled word that is readable")
    return IcdarScores(matched, objects, detections, len(truth))


def _count(labels: Labels, found: Detections) -> tuple[int, int, int]:
    pairs = find_overlaps(labels.corners, found.corners)
    readable = labels.difficulty == PLAIN
    covered = (pairs.shared / area(found.corners)[pairs.second]).round(12) > 0.5
    free = np.ones(len(found), dtype=bool)
    free[pairs.second[covered & ~readable[pairs.first]]] = False
    detections = int(free.sum())

    # Each word in turn takes the first free detection that overlaps it by more than half.
    close = (pairs.iou.round(12) > 0.5) & readable[pairs.first]
    matched: set[int] = set()
    for word, detection in sorted(zip(pairs.first[close], pairs.second[close])):
        if word not in matched and free[detection]:
            matched.add(word)
            free[detection] = False
    return len(matched), int(readable.sum()), detections
