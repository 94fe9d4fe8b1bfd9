"""Validation that shares no ground, duplicate or augmented copy with training."""

from __future__ import annotations

import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.components import connected_groups
from ..scenes.tiling import scene_of
from .copies import find_copies
from .ground import Place, cut_along, find_shared_ground, original_stem, places_of
from .images import LabelledImage

MOST = 1.5  # times the share, for any one class
ENOUGH = 0.4  # times the share; with less in whole scenes, strips are cut too
MIN_OBJECTS_TO_CUT = 20
DIRECTIONS = np.array([(1.0, 0), (-1, 0), (0, 1), (0, -1)])


@dataclass(frozen=True)
class Split:
    """The images to train on and to validate on, and what the user should know of the choice."""

    train: list[LabelledImage]
    val: list[LabelledImage]
    notes: list[str] = field(default_factory=list)


def split_for_validation(
    train: Sequence[LabelledImage], given: Sequence[LabelledImage], share: float
) -> Split:
    """Keep the ``given`` validation images that are independent, or else cut ``share`` for it.

    The result depends on names, labels and pixels alone.
    """
    images, notes = [*train, *given], []
    if not images or not (given or share):
        return Split(images, [])
    places = places_of(images)
    stems = [original_stem(image) for image in images]
    renamed = [stem != image.path.stem for stem, image in zip(stems, images)]
    originals = {stem for stem, copy in zip(stems, renamed) if copy}
    named = _same_key(stem if stem in originals else index for index, stem in enumerate(stems))
    copies = np.concatenate([find_copies(images), named])
    links = np.concatenate([copies, find_shared_ground(images, places)])
    copy_of = _groups(len(images), copies)
    used = ~_outranked(images, copy_of)
    if not used.all():
        notes.append(f"{(~used).sum():,} images also have oriented labels, which are used instead")

    in_train = np.arange(len(images)) < len(train)
    if given:
        leaks = np.isin(copy_of, copy_of[in_train]) & ~in_train
        leaks[links[in_train[links].sum(axis=1) == 1].max(axis=1)] = True
        clean = used & ~in_train & ~leaks
        if leaks.any():
            example = images[np.argmax(leaks)].path
            notes.append(
                f"{leaks.sum():,} of the {len(given):,} validation images are copies of training "
                f"images or overlap them, such as {example}; "
                + ("they are left out" if clean.sum() >= leaks.sum() else "validation is cut anew")
            )
        if clean.sum() >= leaks.sum():
            return Split(_chosen(images, used & in_train), _chosen(images, clean), notes)

    scenes = _same_key(
        scene_of(stem) if scene_of(stem) != stem else index for index, stem in enumerate(stems)
    )
    group = _groups(len(images), np.concatenate([links, scenes]))
    members = defaultdict(list)
    for index in np.flatnonzero(used):
        members[group[index]].append((images[index], places[index]))
    return _cut(list(members.values()), share, notes)


def _same_key(keys: Iterable[Hashable]) -> IntArray:
    """(N, 2): each index beside the first that has its key."""
    first: dict[Hashable, int] = {}
    return np.array([(first.setdefault(key, index), index) for index, key in enumerate(keys)])


def _groups(count: int, links: IntArray) -> IntArray:
    return connected_groups(count, *links.T)[1]


def _chosen(images: Sequence[LabelledImage], mask: BoolArray) -> list[LabelledImage]:
    return [image for image, chosen in zip(images, mask) if chosen]


def _outranked(images: Sequence[LabelledImage], copy_of: IntArray) -> BoolArray:
    """Images with horizontal labels whose copy in another data set has oriented ones."""
    oriented = {
        group: image
        for image, group in zip(images, copy_of)
        if len(image.labels) and not image.horizontal
    }
    return np.array([
        image.horizontal
        and (other := oriented.get(group, image)).source != image.source
        and {*other.unlabelled}.isdisjoint(image.labels.labels.tolist())
        for image, group in zip(images, copy_of)
    ])  # fmt: skip


Group = list[tuple[LabelledImage, Place]]


def _cut(groups: list[Group], share: float, notes: list[str]) -> Split:
    """Whole groups where they come to about the share, and otherwise strips of the large ones."""
    groups.sort(key=lambda group: min(_shuffled(image) for image, _ in group))
    classes = 1 + max(image.labels.labels.max(initial=0) for own in groups for image, _ in own)
    counts = np.array([_counts([image for image, _ in group], classes) for group in groups])
    held = _whole_groups(counts, share)
    objects = counts[:, :-1].sum(axis=1)
    short = objects[held].sum() < ENOUGH * share * objects.sum()
    to_cut = short & ~held & (objects >= MIN_OBJECTS_TO_CUT)
    if not (objects[held].any() or to_cut.any()):  # too few objects for either: the least of them
        spare = (objects > 0) & (2 * counts <= counts.sum(axis=0)).all(axis=1)
        held[np.argmin(np.where(spare, objects, np.inf))] |= spare.any() and share > 0

    split = Split([], [], notes)
    for group, is_held, is_cut in zip(groups, held, to_cut):
        if is_cut:
            part = _strip(group, share, classes)
            for ours, theirs in zip(vars(split).values(), vars(part).values()):
                ours += theirs
        else:
            (split.val if is_held else split.train).extend(image for image, _ in group)
    if not any(len(image.objects) for image in split.val):
        return Split([image for group in groups for image, _ in group], [], notes)
    return split


def _shuffled(image: LabelledImage) -> int:
    return zlib.crc32(scene_of(image.path.stem).encode(errors="replace"))


def _counts(images: Sequence[LabelledImage], classes: int) -> IntArray:
    """Objects of each class, and then images."""
    labels = np.concatenate([np.empty(0, np.int64), *(image.objects.labels for image in images)])
    return np.append(np.bincount(labels, minlength=classes), len(images))


def _whole_groups(counts: IntArray, share: float) -> BoolArray:
    """Groups that bring each column of ``counts`` near its share, the rarest class first."""
    total = counts.sum(axis=0)
    held, have = np.zeros(len(counts), dtype=bool), np.zeros_like(total)
    for column in [*np.argsort(total[:-1], kind="stable"), -1]:
        for row in np.flatnonzero((counts[:, column] > 0) & ~held):
            nearer = have[column] + counts[row, column] / 2 <= share * total[column]
            if nearer and (have + counts[row] <= MOST * share * total).all():
                held[row], have = True, have + counts[row]
    return held


def _strip(group: Group, share: float, classes: int) -> Split:
    """Cut a group along one line, on the side whose classes are nearest to their shares."""
    frame = Counter(place.frame for _, place in group).most_common(1)[0][0]
    # A copy in another frame would show the strip again, and there is no telling where.
    lost = [image for image, place in group if place.frame != frame]
    notes = [f"{image.path}: is a copy of another image, and left out" for image in lost]
    group = [(image, place) for image, place in group if place.frame == frame]
    centres = np.concatenate([place.of(im.objects.corners.mean(axis=1)) for im, place in group])
    total = _counts([image for image, _ in group], classes)[:-1]

    def cut(direction: FloatArray) -> Split:
        limit = _widest_gap(centres @ direction, share)
        sides = zip(*(cut_along(image, place, direction, limit) for image, place in group))
        train, val = ([image for image in side if image] for side in sides)
        return Split(train, val, notes)

    def misfit(split: Split) -> float:
        """Objects that the line cuts count on both sides, and so against it."""
        train, val = (_counts(side, classes)[:-1] for side in (split.train, split.val))
        errors = abs(val - share * total) + abs(train - (1 - share) * total)
        return float((errors / np.maximum(total, 1)).sum())

    return min(map(cut, DIRECTIONS), key=misfit)


def _widest_gap(places: FloatArray, share: float) -> float:
    """The middle of the widest gap that has about ``share`` of the places above it."""
    ordered = np.sort(np.append(places, [-1e12, 1e12]))
    first, last = (round((1 - share * factor) * len(places)) for factor in (1.25, 0.75))
    gap = first + np.argmax(np.diff(ordered[first : last + 2]))
    return float(ordered[gap : gap + 2].mean())
