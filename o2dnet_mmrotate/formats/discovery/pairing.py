"""Data sets with one label file an image: which files are labels, and whose."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from ..labels.icdar import LABEL_PREFIX
from .folders import (
    LABEL_WORDS,
    SCENE_LABELS,
    SPLIT_WORDS,
    Folders,
    refuse_twins,
    stem_key,
    words_of,
)

USUAL_FOLDERS = {"labeltxt", "annfiles", "labels"}
HORIZONTAL_WORDS = {"hbb", "task"}  # DOTA's Task 2 labels come in the same download
NOT_LABELS = {
    "classes",
    "readme",
    "license",
    "licence",
    "notes",
    "labels",
    "scenes",
    "imagery",
    *SPLIT_WORDS,
}


@dataclass(frozen=True)
class Pair:
    split: str | None
    image: Path | None
    label: Path | None


def label_stem(path: Path, image_stems: set[str]) -> str:
    stem = stem_key(path)
    return stem if stem in image_stems else stem.removeprefix(LABEL_PREFIX)


def pair_files(folders: Folders, choice: str | None) -> tuple[list[Pair], list[str]]:
    """Pair images and label files by stem, within each split. Also gives notes for the user.

    Args:
        choice: Use only label folders whose path holds this text.
    """
    refuse_twins(folders.images)
    stems = {stem_key(image) for image in folders.images}
    images: dict[str | None, list[Path]] = defaultdict(list)
    labels: dict[str | None, list[Path]] = defaultdict(list)
    for image in folders.images:
        images[folders.split_of(image)].append(image)
    for label in _label_files(folders, stems, choice):
        labels[folders.split_of(label)].append(label)
    if None in labels and None not in images:  # one label folder for images that are split
        homes = {stem_key(image): split for split in images for image in images[split]}
        for label in labels.pop(None):
            labels[homes.get(label_stem(label, stems))].append(label)

    pairs, notes = [], []
    for split in dict.fromkeys([*images, *labels]):
        used = _preferred(labels[split], folders)
        unused = {path.parent for path in labels[split]} - {path.parent for path in used}
        notes += [f"{folder}: a second set of labels, not read" for folder in sorted(unused)]
        pairs += _pair_by_stem(split, images[split], used, folders, stems)
    return pairs, notes


def _label_files(folders: Folders, stems: set[str], choice: str | None) -> list[Path]:
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for path in folders.with_suffix(".txt", ".xml", ".json"):
        if stem_key(path) in stems or path.stem.lower().split(".")[0] not in NOT_LABELS:
            by_folder[path.parent].append(path)
    files = []
    for folder, paths in by_folder.items():
        parts = folders.parts(folder)
        if (choice not in "/".join(parts)) if choice else (SCENE_LABELS in parts):
            continue
        suffixes = {path.suffix.lower() for path in paths if label_stem(path, stems) in stems}
        if suffixes:
            files += [path for path in paths if path.suffix.lower() in suffixes]
        elif not stems or any(LABEL_WORDS & {*words_of(part)} for part in parts):
            files += paths
    if choice and not files:
        raise InputError(f"{folders.root}: no folder of labels has {choice!r} in its path")
    return files


def _preferred(labels: list[Path], folders: Folders) -> list[Path]:
    """Of several sets of labels, the one in a folder with a usual name."""
    homes = {path.parent: folders.parts(path.parent) for path in labels}
    oriented = {
        home: parts
        for home, parts in homes.items()
        if not HORIZONTAL_WORDS & {*words_of(" ".join(parts))}
    } or homes
    usual = {home for home, parts in oriented.items() if USUAL_FOLDERS & {*map(str.lower, parts)}}
    chosen = usual or oriented
    taken = {stem_key(path) for path in labels if path.parent in chosen}
    # A folder that labels only other images is more of the same set.
    rivals = {path.parent for path in labels if stem_key(path) in taken}.difference(chosen)
    return [path for path in labels if path.parent not in rivals]


def _pair_by_stem(
    split: str | None, images: list[Path], labels: list[Path], folders: Folders, stems: set[str]
) -> list[Pair]:
    by_stem: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for image in images:
        by_stem[stem_key(image)][0].append(image)
    for label in labels:
        by_stem[label_stem(label, stems)][1].append(label)
    pairs = []
    for twins, their_labels in by_stem.values():
        if len(twins) <= 1:
            pairs.append(Pair(split, _only(twins), _only(their_labels)))
            continue
        for group in dict.fromkeys(map(folders.group_of, twins + their_labels)):
            pair = Pair(
                split,
                _only([path for path in twins if folders.group_of(path) == group]),
                _only([path for path in their_labels if folders.group_of(path) == group]),
            )
            if pair.image is None:
                raise InputError(f"{pair.label}: could label {twins[0]} or {twins[1]}")
            pairs.append(pair)
    return pairs


def _only(paths: Sequence[Path]) -> Path | None:
    if len(paths) > 1:
        raise InputError(
            f"{paths[0]} and {paths[1]} stand for the same image; "
            "remove one, or choose a folder of labels with --labels"
        )
    return paths[0] if paths else None
