"""The one way in for labels, whatever their format: every command and the data set use it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.objects import Labels
from ..core.quads import area, is_crossed, uncross
from .classes import class_indices, class_key, classes_among, distinct
from .discovery.layouts import find_layout
from .records import SPLITS, Entry, LabelledSet, RawLabels, Sample

MIN_AREA = 1e-6  # square pixels
_cached_key = cache(class_key)


def read_labelled_set(
    path: Path | str,
    *,
    classes: Sequence[str] | None = None,
    label_folder: str | None = None,
    splits: Collection[str] = SPLITS,
) -> LabelledSet:
    """Read and check a data set.

    Args:
        classes: Their order, and the only ones allowed. By default they come from the data.
        label_folder: Where there are several sets of labels, part of the wanted folder's path.
        splits: The splits to give. A test split that is not asked for is not read.
    """
    layout = find_layout(Path(path), label_folder)
    declared = distinct(classes) if classes else layout.classes
    # Classes are learned from train and val, whichever split is wanted, so that all agree.
    needed = {*splits} if declared else {*splits, "train", "val"}
    entries = [entry for entry in _with_usual_splits(layout.entries) if entry.split in needed]
    raws = [entry.read() if entry.read else None for entry in entries]
    names: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
    for entry, raw in zip(entries, raws):
        names[entry.split == "test"].update(filter(None, raw.names if raw else []))
    found = declared or distinct([*classes_among(names[False]), *classes_among(names[True])])

    mended: Counter[str] = Counter()
    by_split: dict[str, list[Sample]] = {split: [] for split in SPLITS}
    for entry, raw in zip(entries, raws):
        if entry.split in splits:
            labels = checked_labels(raw, found, mended) if raw else None
            by_split[entry.split].append(Sample(entry.name, entry.image, labels))
    by_split = {split: samples for split, samples in by_split.items() if samples}
    problems = [f"{reason}: {count:,}" for reason, count in mended.items() if count]
    return LabelledSet(layout.format, found, by_split, layout.notes + problems + _gaps(by_split))


def checked_labels(
    raw: RawLabels, classes: Sequence[str], mended: Counter[str] | None = None
) -> Labels:
    """Number the classes, put crossed corners in order and drop boxes of no area."""
    indices = class_indices(classes)
    rows: list[int] = []
    labels: list[int] = []
    for row, name in enumerate(raw.names):
        if name is None:  # a region that no class should learn from
            rows += [row] * len(classes)
            labels += range(len(classes))
        elif (label := indices.get(_cached_key(name))) is not None:
            rows.append(row)
            labels.append(label)
        else:
            raise InputError(
                f"{raw.places[row]}: unknown class {name!r}; "
                f"this data set has: {', '.join(classes)}"
            )
    written = np.array(raw.quads, dtype=np.float64).reshape(-1, 4, 2)[rows]
    difficulty = np.array(raw.difficulty, dtype=np.int64)[rows]
    checked = Labels(uncross(written), np.array(labels, dtype=np.int64), difficulty)
    real = area(checked.corners) > MIN_AREA
    if mended is not None:
        mended.update(raw.skipped)
        mended["zero-area boxes dropped"] += int((~real).sum())
        mended["boxes with crossed corners put in order"] += int(is_crossed(written).sum())
    return checked[real]


def _with_usual_splits(entries: list[Entry]) -> list[Entry]:
    """``trainval`` is the training split, unless it only repeats one that is there too."""
    listed = {entry.name for entry in entries if entry.split in ("train", "val")}
    return [
        replace(entry, split="train") if entry.split == "trainval" else entry
        for entry in entries
        if entry.split != "trainval" or entry.name not in listed
    ]


def _gaps(splits: dict[str, list[Sample]]) -> list[str]:
    notes = []
    for split, samples in splits.items():
        orphans = [sample.name for sample in samples if sample.image is None]
        unlabelled = [sample.name for sample in samples if sample.labels is None]
        if orphans:
            notes.append(f"{split}: label files with no image: {_some(orphans)}")
        if 0 < len(unlabelled) < len(samples):
            notes.append(f"{split}: images with no label file, not learned: {_some(unlabelled)}")
    return notes


def _some(names: list[str]) -> str:
    return f"{len(names):,} ({', '.join(names[:3])}{', …' * (len(names) > 3)})"
