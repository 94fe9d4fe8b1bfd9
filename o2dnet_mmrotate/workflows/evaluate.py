"""Detect in a data set's labelled images, and score that. Training validates in the same way."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from ..core.errors import InputError
from ..core.objects import Detections, Labels
from ..core.quads import corners_to_hboxes, hboxes_to_corners, is_horizontal
from ..detector import Detector
from ..formats.classes import chosen_labels, class_key, distinct
from ..formats.reading import read_labelled_set
from ..formats.records import SPLITS
from ..reports.evaluation import Evaluation, Scores
from ..reports.page import Report, check_report_path
from ..sampling.images import LabelledImage, are_horizontal, labelled_images
from ..scenes.tiling import as_scored, scene_of
from ..scoring.analysis import analyse
from ..scoring.dota import score_dota
from .progress import progress

WARM_UP_SIDE = 64  # pixels


@dataclass(frozen=True)
class ScoredSplit:
    """The labelled images of one split of a data set."""

    path: Path
    split: str
    classes: tuple[str, ...]
    images: dict[str, LabelledImage]
    notes: list[str]

    @classmethod
    def read(
        cls, path: Path, split: str | None, classes: Sequence[str] | None, labels: str | None
    ) -> ScoredSplit:
        """Read ``split``; by default the last of train, val and test that has labelled images."""
        data = read_labelled_set(path, classes=classes, label_folder=labels)
        labelled = [
            name
            for name in SPLITS
            if any(one.image and one.labels is not None for one in data.splits.get(name, ()))
        ]
        if not labelled:
            raise InputError(f"{path}: has no image with labels, so there is no score")
        if split is not None and split not in labelled:
            raise InputError(
                f"{path}: has no labelled image in a split named {split!r}, "
                f"but in: {', '.join(labelled)}"
            )
        notes = [*data.problems]
        if split is None and labelled == ["train"]:
            notes.append(
                "there is no val or test split; a model scores too high on what it learned"
            )
        split = split or labelled[-1]
        images = {image.name: image for image in labelled_images([data], split, data.classes)}
        return cls(path, split, data.classes, images, notes)


def evaluate(detector: Detector, data: ScoredSplit, page: Path | None = None) -> Evaluation:
    """Score a model, whose classes join the data's by name, and write a report to any ``page``."""
    if page:
        check_report_path(page)
    known = {*map(class_key, detector.classes)}
    if known.isdisjoint(map(class_key, data.classes)):
        raise InputError(
            f"{data.path}: has none of the model's classes ({', '.join(detector.classes)}), but "
            f"{', '.join(data.classes) or 'no object'}; --classes names numbered ones"
        )
    classes = distinct([*data.classes, *detector.classes])
    detector.detect_tile(np.zeros((WARM_UP_SIDE, WARM_UP_SIDE, 3), np.uint8))
    started = time.perf_counter()
    results = detect_on(detector, data.images)
    milliseconds = 1000 * (time.perf_counter() - started) / len(results)

    numbers = np.array([chosen_labels(name, classes)[0] for name in detector.classes])
    results = {
        name: replace(found, classes=classes, labels=numbers[found.labels])
        for name, found in results.items()
    }
    notes: list[str] = []
    if are_horizontal(list(data.images.values())):
        results, notes = by_hulls(results, data.images)
    truth, tiles = truth_of(data.images), any(scene_of(name) != name for name in data.images)
    scores = score_dota(truth, results, classes)
    if unknown := [name for name in scores.per_class if class_key(name) not in known]:
        notes.append(f"The model has no class {', '.join(unknown)}: counted as AP 0.")
    if page:
        paths = {name: image.path for name, image in data.images.items()}
        title = f"Scores on the {data.split} split of {data.path.absolute().name}"
        analysis, imagery = analyse(truth, results, classes), detector.settings.imagery
        notes = notes + Report(title, analysis, paths, tiles, imagery, notes).write(page)
    figures = vars(Scores.of(scores, tiles=tiles))
    return Evaluation(
        **figures, split=data.split, ms_per_image=milliseconds, notes=data.notes + notes
    )


def truth_of(images: Mapping[str, LabelledImage]) -> dict[str, Labels]:
    """Each image's labels, as they are scored."""
    return {name: as_scored(image.labels, image.path) for name, image in images.items()}


def detect_on(detector: Detector, images: Mapping[str, LabelledImage]) -> dict[str, Detections]:
    """Each image's detections at any score, without the classes that its data set lacks."""
    whole = [image.path for image in images.values() if image.part is None]
    in_whole, results = detector.detect_each(whole, min_score=0), {}
    for name, image in progress(images.items(), "image"):
        found = next(in_whole) if image.part is None else _detect_in_part(detector, image)
        results[name] = found[~np.isin(found.labels, image.unlabelled)]
    return results


def _detect_in_part(detector: Detector, image: LabelledImage) -> Detections:
    with detector.open(image.path) as raster:
        found = detector.scan(raster, area=shapely.box(*image.window)).stitched()
    centres = found.corners.mean(axis=1)
    return found[((centres >= image.window[:2]) & (centres < image.window[2:])).all(axis=1)]


def by_hulls(
    results: Mapping[str, Detections], images: Mapping[str, LabelledImage]
) -> tuple[dict[str, Detections], list[str]]:
    """The detections, made horizontal where an image's labels are; and a note if any was not."""
    hulls = {
        name: found.with_corners(hboxes_to_corners(corners_to_hboxes(found.corners)))
        for name, found in results.items()
        if images[name].horizontal
    }
    note = (
        f"{len(hulls):,} of the {len(images):,} images have horizontal labels. There, each "
        "oriented detection is scored by its hull, the horizontal box round it; its angle is not."
    )
    is_turned = any(not is_horizontal(results[name].corners).all() for name in hulls)
    return {**results, **hulls}, [note] * is_turned
