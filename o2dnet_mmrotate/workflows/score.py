"""Score result files against labels."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.files import read_text
from ..core.objects import Detections, Labels
from ..core.quads import uncross
from ..formats.classes import class_indices, class_key, distinct
from ..formats.discovery.folders import SCENE_LABELS
from ..formats.labels.icdar import read_icdar_results
from ..formats.reading import read_labelled_set
from ..formats.records import LabelledSet, Sample
from ..formats.results.dota_results import ClassResults, read_class_results
from ..formats.syntax.rows import numbered_lines
from ..reports.evaluation import Scores
from ..reports.page import Report, check_report_path
from ..reports.tables import icdar_table
from ..scenes.tiling import as_scored, scene_of
from ..scoring.analysis import analyse
from ..scoring.dota import score_dota
from ..scoring.icdar import score_icdar

SCENE_LIST = "scenes.txt"


@dataclass(frozen=True)
class Truth:
    """Which labels to score against."""

    path: Path
    split: str | None = None  # by default, the one that the results are about
    label_folder: str | None = None
    classes: Sequence[str] | None = None
    scene_list: Path | None = None  # the devkit's image set file


@dataclass(frozen=True)
class Outcome:
    """Scores as figures and as a table, with notes on what was scored."""

    figures: dict[str, Any]
    text: str
    notes: list[str]


def score_task1(truth: Truth, results: Path, page: Path | None = None) -> Outcome:
    """Score DOTA Task 1 files, and write an HTML report to ``page`` if it is given."""
    if page:
        check_report_path(page)
    files = list(read_class_results(results))
    if not files:
        raise InputError(f"{results}: holds no Task1_<class>.txt file")
    named = {
        image: f"{file.where}:{line}"
        for file in files
        for image, line in zip(file.images[::-1], file.lines[::-1])
    }
    data, samples, notes = _select(truth, results, named)
    classes = distinct([*data.classes, *(file.name for file in files)])
    tiles = any(scene_of(name) != name for name in samples)
    labels = {name: _scored_labels(sample) for name, sample in samples.items()}
    scores = score_dota(labels, _by_image(files, classes, labels, ranks=True), classes)
    answered = {class_key(file.name) for file in files}
    if silent := [name for name in scores.per_class if class_key(name) not in answered]:
        notes.append(f"no results file for {', '.join(silent)}: counted as AP 0")
    if page:
        images = {name: sample.image for name, sample in samples.items() if sample.image}
        analysis = analyse(labels, _by_image(files, classes, labels, ranks=False), classes, images)
        title = f"Scores of {results.name}"
        notes += Report(title, replace(analysis, scores=scores), images, tiles).write(page)
    figures = Scores.of(scores, tiles=tiles)
    return Outcome(figures.to_dict(), str(figures), notes)


def score_text(truth: Truth, results: Path) -> Outcome:
    """Score ICDAR 2015 result files."""
    found = read_icdar_results(results)
    _, samples, notes = _select(
        truth, results, {name: f"{results}/res_{name}.txt" for name in found}
    )
    scores = score_icdar({name: _scored_labels(item) for name, item in samples.items()}, found)
    figures = {**scores.summary, "protocol": "ICDAR 2015", **asdict(scores)}
    return Outcome(figures, icdar_table(scores), notes)


def _scored_labels(sample: Sample) -> Labels:
    return as_scored(sample.labels or Labels(), sample.image)


def _select(
    truth: Truth, results: Path, named: dict[str, str]
) -> tuple[LabelledSet, dict[str, Sample], list[str]]:
    """The images to score, by name. ``named`` gives where the results first name each image."""
    prepared = any(truth.path.glob(SCENE_LABELS)) or any(truth.path.glob(f"*/{SCENE_LABELS}"))
    of_scenes = prepared and all(scene_of(name) == name for name in named)
    label_folder = truth.label_folder or (SCENE_LABELS if of_scenes else None)
    data = read_labelled_set(truth.path, classes=truth.classes, label_folder=label_folder)
    splits = {
        split: {sample.name: sample for sample in samples if sample.labels is not None}
        for split, samples in data.splits.items()
        if truth.split in (None, split)
    }
    splits = {split: samples for split, samples in splits.items() if samples}
    if not splits:
        where = f" in the {truth.split} split" if truth.split else ""
        raise InputError(f"{truth.path}: has no labels{where}, so there is no score")

    scene_list = truth.scene_list or next(results.glob(SCENE_LIST), None)
    if scene_list:
        listed = numbered_lines(read_text(scene_list))
        named = {name: f"{scene_list}:{line}" for line, name in listed}
    chosen = _splits_holding(named, splits, results)
    samples = {name: sample for split in chosen for name, sample in splits[split].items()}
    for name, where in named.items():
        if name not in samples:
            hint = "; it is a tile, and these labels are of scenes" * (scene_of(name) in samples)
            raise InputError(f"{where}: {truth.path} has no labels for image {name!r}{hint}")
    notes = [] if of_scenes else [*data.problems]  # prepared tiles have no scenes' images
    notes += [f"scored on the {' and '.join(chosen)} split"] * (len(data.splits) > 1)
    if scene_list:
        samples = {name: samples[name] for name in named}
        notes.append(f"scored on the {len(samples)} images listed in {scene_list}")
    elif silent := len(samples) - len(named):
        notes.append(f"{silent} labelled images have no results; their objects count as missed")
    return data, samples, notes


def _splits_holding(
    names: Collection[str], splits: dict[str, dict[str, Sample]], results: Path
) -> list[str]:
    """The one split that has every name; else all that have any. Refuses to choose among them."""
    whole = [split for split in splits if all(name in splits[split] for name in names)]
    if whole:
        images = [{name: one.image for name, one in splits[split].items()} for split in whole]
        # A YOLO YAML may give one folder as two splits.
        if len(whole) == 1 or (all(images[0].values()) and all(images[0] == one for one in images)):
            return whole[-1:]
        fitting = whole
    else:
        fitting = [split for split in splits if not splits[split].keys().isdisjoint(names)]
        if all(sum(name in splits[split] for split in fitting) <= 1 for name in names):
            return fitting or [*splits]
    raise InputError(
        f"{results}: its images' names fit the {' and '.join(fitting)} splits; "
        "choose one with --split"
    )


def _by_image(
    files: list[ClassResults], classes: tuple[str, ...], wanted: Collection[str], *, ranks: bool
) -> dict[str, Detections]:
    indices = class_indices(classes)
    labels = np.repeat(
        [indices[class_key(file.name)] for file in files], [len(file.scores) for file in files]
    )
    corners = uncross(np.concatenate([file.coordinates for file in files]).reshape(-1, 4, 2))
    scores = np.concatenate([file.scores for file in files])
    # AP depends on order alone, and ranks keep ties in file order once rows are regrouped.
    if ranks:
        scores[np.argsort(-scores, kind="stable")] = -np.arange(len(scores))
    rows: dict[str, list[int]] = {name: [] for name in wanted}
    for row, image in enumerate(image for file in files for image in file.images):
        if image in rows:
            rows[image].append(row)
    found = Detections(classes, corners, labels, scores)
    return {image: found[np.array(members, dtype=np.int64)] for image, members in rows.items()}
