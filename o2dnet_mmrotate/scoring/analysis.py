"""Where a model goes wrong: curves, confusions, sizes, and its worst mistakes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.middle_lines import MiddleLines
from ..core.objects import DIFFICULT, PLAIN, Detections, Labels
from ..core.overlap import find_overlaps
from ..core.quads import area
from .dota import DotaScores, Matches, best_overlap, match_all, precision_recall, score_dota

WORST = 10
SIZE_EDGES = (0, 16, 32, 96, np.inf)  # the side of a square of the same area, in pixels
ELONGATION_EDGES = (1, 2, 4, 8, np.inf)  # length over width
SURE_OBJECTS = 10  # with fewer, a class's threshold leans on that of all the classes

Truth = Mapping[str, Labels]
Results = Mapping[str, Detections]


@dataclass(frozen=True, eq=False)
class Mistake:
    """A label or a detection to look at."""

    image: str
    corners: FloatArray  # (4, 2)
    label: int
    score: float  # of a miss: the best score that was given to it, or 0
    is_label: bool = False
    labelled_as: int | None = None  # the other class that a label gives to a detection's object


@dataclass(frozen=True)
class Band:
    """The objects whose measure lies from ``low`` to ``high``, and their AP50 if they are any."""

    low: float
    high: float
    objects: int
    ap50: float | None


@dataclass(frozen=True)
class Analysis:
    """Scores, thresholds and mistakes, with the labels and detections that they are of."""

    truth: Truth
    results: Results
    classes: tuple[str, ...]
    scores: DotaScores
    min_score: float  # where F1 over all classes is best
    class_min_scores: FloatArray  # (classes,) where each class's own F1 is
    curves: dict[str, tuple[FloatArray, FloatArray]]  # recall and precision
    confusion: IntArray  # [labelled, detected] at those; the last of each is background
    by_size: list[Band]
    by_elongation: list[Band]
    misses: list[Mistake]
    false_alarms: list[Mistake]


def analyse(
    truth: Truth, results: Results, classes: Sequence[str], pictured: Collection[str] = ()
) -> Analysis:
    """Both mappings have every image. The worst mistakes come from the ``pictured``, if any."""
    scores = score_dota(truth, results, classes)
    matches = match_all(truth, results)
    ranked = np.argsort(-matches.scores, kind="stable")
    min_score = _best_threshold(
        matches, ranked, sum(row.objects for row in scores.per_class.values())
    )
    curves, min_scores = {}, np.full(len(classes), min_score)
    for name, score in scores.per_class.items():
        label = classes.index(name)
        own = ranked[matches.labels[ranked] == label]
        curves[name] = precision_recall(matches, own, score.objects)
        if score.ap50_area > 0:
            best = _best_threshold(matches, own, score.objects)
            min_scores[label] += min(1, score.objects / SURE_OBJECTS) * (best - min_score)
    confusion = np.zeros((len(classes) + 1,) * 2, dtype=np.int64)
    for image, found in results.items():
        _tally(confusion, truth[image], found[found.scores >= min_scores[found.labels]])
    shown = {name: truth[name] for name in pictured or truth}
    misses, false_alarms = _worst_mistakes(shown, results, min_scores)
    return Analysis(
        truth=truth,
        results=results,
        classes=tuple(classes),
        scores=scores,
        min_score=min_score,
        class_min_scores=min_scores,
        curves=curves,
        confusion=confusion,
        by_size=_bands(truth, results, classes, _size, SIZE_EDGES),
        by_elongation=_bands(truth, results, classes, _elongation, ELONGATION_EDGES),
        misses=misses,
        false_alarms=false_alarms,
    )


def _best_threshold(matches: Matches, ranked: IntArray, objects: int) -> float:
    """Halfway between the last score worth keeping and the next."""
    counted = ranked[~(matches.difficult & (matches.iou > 0.5))[ranked]]
    if not len(counted):
        return 0.0
    recall, precision = precision_recall(matches, counted, objects)
    last = int(np.argmax(recall * precision / np.maximum(recall + precision, 1e-12)))
    scores = np.append(matches.scores[counted], 0.9 * matches.scores[counted[-1]])
    return float(scores[last : last + 2].mean())


def _tally(confusion: IntArray, labels: Labels, found: Detections) -> None:
    """Pair boxes one to one at an IoU above one half: the same class first, then by overlap."""
    pairs = find_overlaps(labels.corners, found.corners)
    differs = labels.labels[pairs.first] != found.labels[pairs.second]
    answer, used = np.full(len(labels), -1), np.zeros(len(found), dtype=bool)
    for pair in np.lexsort((-pairs.iou, differs)):
        one, other = pairs.first[pair], pairs.second[pair]
        if pairs.iou[pair] > 0.5 and answer[one] < 0 and not used[other]:
            answer[one], used[other] = found.labels[other], True
    scored = labels.difficulty == PLAIN
    np.add.at(confusion, (labels.labels[scored], answer[scored]), 1)
    np.add.at(confusion[-1], found.labels[~used], 1)


def _size(corners: FloatArray) -> FloatArray:
    return np.sqrt(area(corners))


def _elongation(corners: FloatArray) -> FloatArray:
    lengths = MiddleLines.from_corners(corners).lengths
    return lengths.max(axis=1) / np.maximum(lengths.min(axis=1), 1e-9)


def _bands(
    truth: Truth,
    results: Results,
    classes: Sequence[str],
    measure: Callable[[FloatArray], FloatArray],
    edges: Sequence[float],
) -> list[Band]:
    """As COCO does: objects outside a band are ignored, and so are false alarms outside it."""
    sizes = {image: measure(labels.corners) for image, labels in truth.items()}
    found_sizes = {image: measure(found.corners) for image, found in results.items()}
    hits = {image: best_overlap(found, truth[image])[0] > 0.5 for image, found in results.items()}
    bands = []
    for band, (low, high) in enumerate(itertools.pairwise(edges), start=1):
        inside, kept = {}, {}
        for image, labels in truth.items():
            ours, theirs = (np.digitize(of[image], edges) == band for of in (sizes, found_sizes))
            inside[image] = replace(labels, difficulty=np.where(ours, labels.difficulty, DIFFICULT))
            kept[image] = results[image][hits[image] | theirs]
        objects = sum(int((labels.difficulty == PLAIN).sum()) for labels in inside.values())
        ap50 = score_dota(inside, kept, classes).mean("ap50_area") if objects else None
        bands.append(Band(low, high, objects, ap50))
    return bands


def _worst_mistakes(
    truth: Truth, results: Results, min_scores: FloatArray
) -> tuple[list[Mistake], list[Mistake]]:
    """The largest of the least-seen objects, and the surest detections of nothing."""
    misses, false_alarms = [], []
    for image, labels in truth.items():
        found = results[image]
        iou, target = best_overlap(found, labels)
        given = np.zeros(len(labels))
        np.maximum.at(given, target[iou > 0.5], found.scores[iou > 0.5])
        missed = (labels.difficulty == PLAIN) & ((given < min_scores[labels.labels]) | (given == 0))
        misses += [
            Mistake(image, labels.corners[row], labels.labels[row], given[row], is_label=True)
            for row in np.flatnonzero(missed)
        ]
        false_alarms += [
            Mistake(image, found.corners[row], found.labels[row], found.scores[row])
            for row in np.flatnonzero((iou <= 0.5) & (found.scores >= min_scores[found.labels]))
        ]
    misses.sort(key=lambda miss: (miss.score, -area(miss.corners[None])[0]))
    false_alarms.sort(key=lambda alarm: -alarm.score)
    return misses[:WORST], false_alarms[:WORST]
