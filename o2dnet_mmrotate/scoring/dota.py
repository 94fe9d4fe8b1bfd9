"""DOTA's Task 1 protocol, giving the official devkit's figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.errors import InputError
from ..core.objects import PLAIN, Detections, Labels
from ..core.overlap import find_overlaps

IOU_THRESHOLDS = np.arange(50, 100, 5) / 100
RECALL_POINTS = np.arange(0, 1.1, 0.1)  # the devkit's, rounding errors included


@dataclass(frozen=True)
class ClassScore:
    """One class's counts, and its average precisions as fractions from 0 to 1."""

    objects: int  # without the difficult ones
    detections: int
    ap50_11point: float
    ap50_area: float
    ap75: float  # area rule, as is the next
    ap50_95: float


@dataclass(frozen=True)
class DotaScores:
    """Each class's scores on some images."""

    per_class: dict[str, ClassScore]  # the classes that have an object to find
    without_truth: tuple[str, ...]
    images: int

    def mean(self, figure: str) -> float:
        """The mean over the classes of one of ``ClassScore``'s fields."""
        return float(np.mean([getattr(score, figure) for score in self.per_class.values()]))

    @property
    def summary(self) -> dict[str, float]:
        """The four means, by the names that ``--json`` gives them."""
        return {
            "map_11point": self.mean("ap50_11point"),
            "map_area": self.mean("ap50_area"),
            "map75": self.mean("ap75"),
            "map50_95": self.mean("ap50_95"),
        }


@dataclass(frozen=True)
class Matches:
    """Each detection beside the object of its class that it overlaps most."""

    labels: IntArray
    scores: FloatArray
    iou: FloatArray  # 0 where it overlaps none
    target: IntArray  # that object's number, over all images
    difficult: BoolArray


def score_dota(
    truth: Mapping[str, Labels], results: Mapping[str, Detections], classes: Sequence[str]
) -> DotaScores:
    """Score ``results`` on every image of ``truth``. Tied scores keep the order of ``results``."""
    counted = [labels.labels[labels.difficulty == PLAIN] for labels in truth.values()]
    objects = np.bincount(np.concatenate([Labels().labels, *counted]), minlength=len(classes))
    if not objects.any():
        raise InputError("nothing to score against: no labelled object that is not difficult")
    matches = match_all(truth, results)
    ranked = np.argsort(-matches.scores, kind="stable")
    ranked_labels = matches.labels[ranked]
    per_class = {
        name: _score_class(matches, ranked[ranked_labels == label], int(objects[label]))
        for label, name in enumerate(classes)
        if objects[label]
    }
    absent = tuple(name for name in classes if name not in per_class)
    return DotaScores(per_class, absent, len(truth))


def match_all(truth: Mapping[str, Labels], results: Mapping[str, Detections]) -> Matches:
    """Match every image's detections, in the order of ``results``."""
    rows, numbered = [], 0
    for image, found in (results or {next(iter(truth)): Detections(())}).items():
        labels = truth[image]
        iou, target = best_overlap(found, labels)
        difficult = np.append(labels.difficulty != PLAIN, False)[target]
        rows.append((found.labels, found.scores, iou, target + numbered, difficult))
        numbered += len(labels)
    return Matches(*(np.concatenate(column) for column in zip(*rows)))


def best_overlap(found: Detections, truth: Labels) -> tuple[FloatArray, IntArray]:
    """Each detection's greatest IoU with an object of its class, and that object's index or −1."""
    pairs = find_overlaps(found.corners, truth.corners, (found.labels, truth.labels))
    # Rounding lets an exact tie, or an overlap of exactly one half, be seen as such.
    overlap = pairs.iou.round(12)
    order = np.lexsort((pairs.second, -overlap, pairs.first))
    best = order[np.diff(pairs.first[order], prepend=-1) != 0]
    iou, target = np.zeros(len(found)), np.full(len(found), -1)
    iou[pairs.first[best]], target[pairs.first[best]] = overlap[best], pairs.second[best]
    return iou, target


def _score_class(matches: Matches, ranked: IntArray, objects: int) -> ClassScore:
    curves = [precision_recall(matches, ranked, objects, least) for least in IOU_THRESHOLDS]
    areas = [float(np.diff(recall, prepend=0) @ precision) for recall, precision in curves]
    recall, precision = curves[0]
    sampled = np.append(precision, 0)[np.searchsorted(recall, RECALL_POINTS)]
    return ClassScore(
        objects, len(ranked), float(sampled.mean()), areas[0], areas[5], float(np.mean(areas))
    )


def precision_recall(
    matches: Matches, ranked: IntArray, objects: int, least_iou: float = 0.5
) -> tuple[FloatArray, FloatArray]:
    """Recall at each ranked detection, and the best precision at that recall or beyond."""
    overlaps, target, difficult = (
        matches.iou[ranked] > least_iou,
        matches.target[ranked],
        matches.difficult[ranked],
    )
    candidates = np.flatnonzero(overlaps & ~difficult)
    hit = np.zeros(len(overlaps), dtype=bool)
    hit[candidates[np.unique(target[candidates], return_index=True)[1]]] = True
    hits = np.cumsum(hit[~(overlaps & difficult)])
    precision = hits / np.arange(1, len(hits) + 1)
    return hits / objects, np.maximum.accumulate(precision[::-1])[::-1]
