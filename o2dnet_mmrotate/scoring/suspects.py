"""Labels that look wrong or missing, judged by a model in the classes that it knows well."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.objects import PLAIN, Detections, Labels
from ..core.overlap import find_overlaps
from ..core.quads import area
from .analysis import Analysis, Mistake
from .dota import best_overlap, match_all

TRUSTED_AP, TRUSTED_HITS = 0.6, 5  # what a class needs before its detections may doubt a label
TRUSTED_TO_SEE = 0.9  # the AP50 that it needs before a miss may
TRUSTED_TO_FIT = 0.5  # and its AP75 over its AP50, before a box that differs may
SURE_PERCENTILE = 25  # of the scores of a class's right detections
TOUCHING = 0.1  # IoU
PART_OF = 0.5  # the share of a detection that lies on labels
TWICE = 0.9  # IoU of two labels; the hulls of moored ships reach 0.8


class Doubt(Enum):
    """What seems wrong."""

    MISSING = "no label"
    OTHER_CLASS = "labelled as another class"
    OFF = "box is off"
    TWICE = "labelled twice"
    EMPTY = "nothing seen there"


def suspect_labels(analysis: Analysis) -> dict[Doubt, list[Mistake]]:
    """The places of each doubt that there is, the surest first."""
    aps, tight = np.zeros((2, len(analysis.classes)))
    for name, score in analysis.scores.per_class.items():
        label = analysis.classes.index(name)
        aps[label], tight[label] = score.ap50_area, score.ap75
    sure = _sure_scores(analysis, aps >= TRUSTED_AP)
    suspects: dict[Doubt, list[Mistake]] = {doubt: [] for doubt in Doubt}
    for image, labels in analysis.truth.items():
        found = analysis.results[image]
        kept = found[found.scores >= analysis.class_min_scores[found.labels]]
        for doubt, row, other in _against_labels(kept, labels, kept.scores >= sure[kept.labels]):
            place = image, kept.corners[row], kept.labels[row]
            suspects[doubt].append(Mistake(*place, kept.scores[row], labelled_as=other))
        for doubt, row in _of_labels(labels, found, np.isfinite(sure) & (aps >= TRUSTED_TO_SEE)):
            place = image, labels.corners[row], labels.labels[row]
            suspects[doubt].append(Mistake(*place, 0, is_label=True))
    fits = tight >= TRUSTED_TO_FIT * aps
    suspects[Doubt.OFF] = [place for place in suspects[Doubt.OFF] if fits[place.label]]
    return {
        doubt: sorted(places, key=lambda place: -place.score)
        for doubt, places in suspects.items()
        if places
    }


def _sure_scores(analysis: Analysis, is_trusted: BoolArray) -> FloatArray:
    """(classes,): the score above which a detection is like the class's right ones."""
    matches, sure = match_all(analysis.truth, analysis.results), np.full(len(is_trusted), np.inf)
    hits = (matches.iou > 0.5) & (matches.scores >= analysis.class_min_scores[matches.labels])
    for label in np.flatnonzero(is_trusted):
        if len(scores := matches.scores[hits & (matches.labels == label)]) >= TRUSTED_HITS:
            sure[label] = np.percentile(scores, SURE_PERCENTILE)
    return sure


def _against_labels(
    found: Detections, labels: Labels, is_sure: BoolArray
) -> Iterator[tuple[Doubt, int, int | None]]:
    """The sure detections that the labels do not bear out, with any other class given to them."""
    iou, target = best_overlap(found, labels)
    is_open = labels.difficulty == PLAIN  # scored, and no detection agrees with it
    is_open[target[iou > 0.5]] = False
    rows = np.flatnonzero(is_sure & (iou <= 0.5))
    pairs = find_overlaps(found.corners[rows], labels.corners)
    is_own, is_free = (
        labels.labels[pairs.second] == found.labels[rows][pairs.first],
        is_open[pairs.second],
    )
    shares = pairs.shared / area(found.corners[rows])[pairs.first]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(pairs.first, values, len(rows))

    other, is_other = np.full(len(rows), -1), is_free & ~is_own & (pairs.iou > 0.5)
    other[pairs.first[is_other]] = labels.labels[pairs.second[is_other]]
    is_off = total(is_free & is_own & ((shares > PART_OF) | (pairs.iou > TOUCHING))) > 0
    is_bare = (total(shares * is_own) <= PART_OF) & (total(pairs.iou > 0.5) == 0)
    for index, row in enumerate(rows.tolist()):
        if other[index] >= 0:
            yield Doubt.OTHER_CLASS, row, int(other[index])
        elif is_off[index] or is_bare[index]:
            yield Doubt.OFF if is_off[index] else Doubt.MISSING, row, None


def _of_labels(
    labels: Labels, found: Detections, is_seen_well: BoolArray
) -> Iterator[tuple[Doubt, int]]:
    """The labels that repeat another, or that no detection of any score comes near."""
    scored = labels.difficulty == PLAIN
    pairs = find_overlaps(labels.corners, labels.corners)
    twins = (pairs.first < pairs.second) & (pairs.iou > TWICE) & scored[pairs.first]
    twins &= labels.labels[pairs.first] == labels.labels[pairs.second]
    yield from ((Doubt.TWICE, row) for row in np.unique(pairs.second[twins]).tolist())
    unseen = scored & is_seen_well[labels.labels]
    pairs = find_overlaps(labels.corners, found.corners)
    unseen[pairs.first[pairs.iou > TOUCHING]] = False
    yield from ((Doubt.EMPTY, row) for row in np.flatnonzero(unseen).tolist())
