"""The one way in for labels, whatever their format: every command and the data set use it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from pathlib import Path

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.objects import Labels
from ..core.quads import area, corners_to_hboxes, is_crossed, uncross
from .account import Account, Reason
from .classes import class_indices, class_key, classes_among, distinct, loose_key
from .discovery.layouts import NO_IMAGE, Entry, find_layout
from .image_frames import ImageFrames
from .placement import to_image_frame
from .records import SPLITS, LabelledSet, RawLabels, Sample
from .shapes import quadrilaterals

MIN_AREA = 1e-6  # square pixels
ZERO_AREA = Reason("records", "zero-area boxes dropped")
CROSSED = Reason("records", "boxes with crossed corners put in order", left_out=False)
UNLABELLED = Reason("images", "images with no labels, not learned or scored", left_out=False)
UNLABELLED_TEST = Reason("images", "test images with no labels", left_out=False, expected=True)
NO_SIZE = Reason("files", "YOLO labels with no image to give their size")
BAD_IMAGE = Reason("images", "images that cannot be read", left_out=False)
OUTSIDE = Reason(
    "images",
    "images with objects outside them, whose labels may be for another size or turn",
    left_out=False,
)


@dataclass(frozen=True)
class Placed:
    """One image's objects in its pixels, not yet checked."""

    corners: FloatArray  # (N, 4, 2)
    names: list[str | None]
    difficulty: list[int]
    places: list[str]
    size_wh: tuple[float, float] = (np.inf, np.inf)  # of the image, where it is known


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
        label_folder: Of several sets of labels, part of the wanted one's path, or its format.
        splits: The splits to give. A test split that is not asked for is not read.
    """
    layout = find_layout(Path(path), label_folder)
    account, frames = layout.account, ImageFrames()
    given = distinct([classes] if isinstance(classes, str) else classes or ())
    declared = given or layout.classes
    # Classes are learned from train and val, whichever split is wanted, so that all agree.
    needed = {*splits} if declared else {*splits, "train", "val"}
    numbering = {} if all(map(str.isdigit, given)) else {str(n): c for n, c in enumerate(given)}
    read = []
    for entry in layout.entries:
        if entry.split in needed:
            wanted = entry.split in splits
            placed = _read(entry, numbering, frames, account if wanted else Account())
            if placed or entry.image:
                read.append((entry, placed))
    if layout.entries and not read and NO_SIZE in account.listed:
        raise InputError(f"{path}: has no images, and YOLO's labels need their sizes")
    found = declared or _classes_in(read)

    read = [(entry, placed) for entry, placed in read if entry.split in splits]
    labelled = [(entry, placed) for entry, placed in read if placed]
    _refuse_shares([placed for entry, placed in labelled if entry.numbering is None])
    checked = iter(_checked([placed for _, placed in labelled], found, account))
    account.add(OUTSIDE, [entry.image for entry in _with_objects_outside(labelled)])
    by_split: dict[str, list[Sample]] = {split: [] for split in SPLITS}
    for entry, placed in read:
        coco_ids = entry.listing.coco_ids if entry.listing else None
        labels = next(checked) if placed else None
        by_split[entry.split].append(Sample(entry.name, entry.image, labels, coco_ids))
    by_split = {split: samples for split, samples in by_split.items() if samples}
    _list_unlabelled(by_split, account)
    return LabelledSet(layout.format, found, by_split, account.problems(), account, frames)


def checked_labels(raw: RawLabels, classes: Sequence[str]) -> Labels:
    """Number the classes, put crossed corners in order and drop boxes of no area."""
    placed = Placed(quadrilaterals(raw.outlines), raw.names, raw.difficulty, raw.places)
    return _checked([placed], classes, Account())[0]


def _read(
    entry: Entry, numbering: Mapping[str, str], frames: ImageFrames, account: Account
) -> Placed | None:
    """An entry's objects, named and in its image's frame. None if it has no labels."""
    raw = entry.listing.read() if entry.listing and entry.listing.read else None
    if entry.image is None:
        sizeless = raw is not None and raw.relative and bool(raw.outlines)
        account.add(NO_SIZE if sizeless else NO_IMAGE, [entry.place])
        if sizeless:
            return None
    if raw is None:
        return None
    for reason, where in raw.listed:
        account.add(reason, [where])
    if entry.numbering is not None:
        _name_indices(raw, entry.numbering or numbering)
    matrix, size_wh = None, Placed.size_wh
    if entry.image and raw.outlines:
        try:
            frame = frames[entry.image]
        except InputError:
            if raw.relative:
                raise
            account.add(BAD_IMAGE, [entry.image])  # scoring needs no pixels; the rest will stop
        else:
            (matrix, reasons), size_wh = to_image_frame(raw, frame), frame.size_wh
            for reason in reasons:
                account.add(reason, [entry.image])
    corners = quadrilaterals(raw.outlines, matrix)
    return Placed(corners, raw.names, raw.difficulty, raw.places, size_wh)


def _name_indices(raw: RawLabels, numbering: Mapping[str, str]) -> None:
    """With no list of classes, the numbers are the names."""
    for row, index in enumerate(raw.names if numbering else ()):
        if index is None or index not in numbering:
            known = ", ".join(f"{key} ({name})" for key, name in numbering.items())
            raise InputError(
                f"{raw.places[row]}: unknown class {index}; this data set has: {known}"
            )
        raw.names[row] = numbering[index]


def _classes_in(read: list[tuple[Entry, Placed | None]]) -> tuple[str, ...]:
    """Those that only the test split has come last, so that reading it renumbers none."""
    learned, tested = Counter[str](), Counter[str]()
    for entry, placed in read:
        (tested if entry.split == "test" else learned).update(
            filter(None, placed.names if placed else ())
        )
    first = classes_among(learned)
    known = set(map(loose_key, first))
    return (*first, *(name for name in classes_among(tested) if loose_key(name) not in known))


def _refuse_shares(parts: list[Placed]) -> None:
    """Stop at a data set whose every object lies at its image's first pixel."""
    filled = [part for part in parts if len(part.corners)]
    if filled and all(
        np.abs(part.corners - 0.5).max() < 1 and area(part.corners).any() for part in filled
    ):
        raise InputError(
            f"{filled[0].places[0]}: the coordinates run from 0 to 1, but this format has pixels"
        )


def _checked(parts: Sequence[Placed], classes: Sequence[str], account: Account) -> list[Labels]:
    """Each image's labels. All are checked at once, as most images have few."""
    names = [name for part in parts for name in part.names]
    places = [place for part in parts for place in part.places]
    written = np.concatenate([np.empty((0, 4, 2)), *(part.corners for part in parts)])
    difficulty = np.array([value for part in parts for value in part.difficulty], dtype=np.int64)
    labels = _class_numbers(names, places, classes)
    corners = uncross(written)
    real = area(corners) > MIN_AREA
    account.add(ZERO_AREA, compress(places, ~real))
    account.add(CROSSED, compress(places, is_crossed(written)))

    # A region that no class should learn from is listed under each.
    repeats = np.where(labels < 0, len(classes), 1) * real
    rows, ends = np.repeat(np.arange(len(names)), repeats), np.append(0, np.cumsum(repeats))
    labels = np.where(labels[rows] < 0, np.arange(len(rows)) - ends[rows], labels[rows])
    whole = Labels(corners[rows], labels, difficulty[rows])
    edges = ends[np.cumsum([0, *(len(part.names) for part in parts)])].tolist()
    return [whole[start:end] for start, end in pairwise(edges)]


def _class_numbers(
    names: list[str | None], places: list[str], classes: Sequence[str]
) -> np.ndarray:
    """Each name's index among the classes, and −1 for None."""
    exact, loose = class_indices(classes), {loose_key(name): n for n, name in enumerate(classes)}
    numbers: dict[str | None, int] = {None: -1}
    for name in filter(None, dict.fromkeys(names)):
        if (number := exact.get(class_key(name), loose.get(loose_key(name)))) is None:
            raise InputError(
                f"{places[names.index(name)]}: unknown class {name!r}; "
                f"this data set has: {', '.join(classes)}"
            )
        numbers[name] = number
    return np.array([numbers[name] for name in names], dtype=np.int64)


def _with_objects_outside(labelled: list[tuple[Entry, Placed]]) -> list[Entry]:
    parts = [placed for _, placed in labelled]
    owner = np.repeat(np.arange(len(parts)), [len(part.corners) for part in parts])
    sizes = np.reshape([part.size_wh for part in parts], (-1, 2))[owner]
    boxes = corners_to_hboxes(
        np.concatenate([np.empty((0, 4, 2)), *(part.corners for part in parts)])
    )
    outside = ((boxes[:, :2] >= sizes) | (boxes[:, 2:] < 0)).any(axis=1) & np.isfinite(sizes[:, 0])
    return [labelled[index][0] for index in np.unique(owner[outside])]


def _list_unlabelled(splits: dict[str, list[Sample]], account: Account) -> None:
    """A test split often has no labels at all, where the others have."""
    bare = {
        split: [sample.image for sample in samples if sample.labels is None]
        for split, samples in splits.items()
    }
    for split, images in bare.items():
        usual = split == "test" and len(images) == len(splits[split]) and len(splits) > 1
        account.add(UNLABELLED_TEST if usual else UNLABELLED, images)
