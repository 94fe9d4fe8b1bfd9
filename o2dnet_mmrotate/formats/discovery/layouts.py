"""From a data set's files to its entries: each image with its labels and its split."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...core.errors import InputError
from ..account import Account, Reason
from ..records import RawLabels
from ..sources import Listing, Source
from .background import find_background
from .class_lists import ClassLists
from .folders import LABEL_WORDS, Folders, stem_key, unique_names
from .inventory import find_copies
from .pairing import RENDERING_WORDS, ImageIndex, pair
from .rivals import Claim, Rivals
from .selection import Selection, select
from .splits import Splits, Subject, subject_of, without_leaks

NO_IMAGE = Reason("files", "labels with no image")
NO_MATCH = Reason("files", "files like labels, in a folder where none matches an image, not read")
NO_LABELS = Reason("files", "label files that list no image")
NO_SPLIT = Reason("images", "images that no split lists")
NO_SPLIT_LABELS = Reason("files", "labels of images that no split lists")
NOT_LISTED = Reason("images", "images that the label file does not list")
RENDERINGS = Reason("images", "masks and previews of other images", expected=True)

IN_TRAIN_OR_VAL = Reason("files", "parts of trainval that repeat train or val", expected=True)
OTHER = Reason("files", "other files", expected=True)


@dataclass(frozen=True)
class Entry:
    """An image, its labels or both: found, but not yet read."""

    split: str
    name: str
    image: Path | None
    listing: Listing | None
    place: str  # of its labels, for the account
    numbering: Mapping[str, str] | None  # each index's class, for formats that write indices


@dataclass(frozen=True)
class Layout:
    """All that is known of a data set before its labels are read."""

    format: str
    entries: list[Entry]
    classes: tuple[str, ...]  # where the data set declares them
    account: Account


def find_layout(path: Path, choice: str | None = None) -> Layout:
    """Find the entries of a data set: a folder, a YOLO YAML, or one label file for many images.

    Args:
        choice: Of several sets of labels, part of the wanted one's path, or its format.
    """
    selection = select(Path(os.path.normpath(path)), choice)
    folders, account = selection.folders, selection.account
    index = ImageIndex(folders, find_copies(folders, account))
    pair(selection.found.sources, index)
    sources = _with_some_image(selection.found.sources, folders, account)
    homes = _homes(selection, sources, index, account)
    chosen = _chosen(sources, homes, Rivals(folders, choice, account))
    used = list(dict.fromkeys(source for source, _ in chosen.values()))
    selection.found.settle(used, folders, account)
    for source in used:
        account.used.update(source.layers)
        account.merge(source.account)

    homes = _without_strays(homes, chosen, used, folders, account)
    default = "train" if any(listing.read for _, listing in chosen.values()) else "test"
    members = without_leaks(
        {subject: tuple(split or default for split in splits) for subject, splits in homes.items()},
        path,
        account,
    )
    if not members:
        raise InputError(f"{path}: holds no images and no label files")
    background = find_background(members, chosen, folders, account)
    lists = ClassLists(selection, used)
    numbering = {source: lists.numbering(source) for source in used}
    entries = _entries(members, chosen, background, numbering)
    account.used.update(entry.image for entry in entries if entry.image)
    account.used.update(listing.file for _, listing in chosen.values())
    classes = lists.declared(numbering)
    account.add(OTHER, account.unaccounted([*folders.images, *folders.others]))
    formats = sorted({source.format.name for source in used})
    return Layout(" and ".join(formats) or "images", entries, classes, account)


def _with_some_image(sources: list[Source], folders: Folders, account: Account) -> list[Source]:
    """Without the sets that match no image and are not where labels are kept, such as results."""
    kept = []
    for source in sources:
        if not source.listings:
            account.merge(source.account)
            account.add(NO_LABELS, account.unaccounted(source.files))
        elif (
            not folders.images
            or source.format.open
            or source.format.omits_background
            or LABEL_WORDS & folders.words(source.path)
            or any(listing.image for listing in source.listings)
        ):
            kept.append(source)
        else:
            account.add(NO_MATCH, source.files)
    return kept


def _homes(
    selection: Selection, sources: list[Source], index: ImageIndex, account: Account
) -> dict[Subject, tuple[str | None, ...]]:
    """The splits of every image, and of every listing that has none."""
    splits = Splits(selection.folders)
    named: dict[Subject, tuple[list, list]] = {
        image: ([], []) for image in selection.folders.images if image not in index.originals
    }
    for source in sources:
        for listing in source.listings:
            said = named.setdefault(subject_of(listing), ([], []))
            said[bool(source.format.read)].append(listing.split)
    if selection.description:
        splits.add_description(selection.description, index)
    else:
        stems = {subject[1].stem for subject in named if not isinstance(subject, Path)}
        splits.add_lists(selection.inventory.split_lists, index, stems, account)
    return {subject: splits.of(subject, *said) for subject, said in named.items()}


def _chosen(
    sources: list[Source], homes: Mapping[Subject, tuple], rivals: Rivals
) -> dict[Subject, Claim]:
    claims: dict[tuple, dict[Source, list]] = defaultdict(lambda: defaultdict(list))
    for source in sources:
        for listing in source.listings:
            subject = subject_of(listing)
            claims[homes[subject]][source].append((subject, listing))
    for source, left in claims.pop((), {}).items():
        rivals.account.add(NO_SPLIT_LABELS, [source.place_of(listing) for _, listing in left])
    return {key: claim for part in claims.values() for key, claim in rivals.choose(part).items()}


def _without_strays(
    homes: Mapping[Subject, tuple],
    chosen: Mapping[Subject, Claim],
    used: list[Source],
    folders: Folders,
    account: Account,
) -> dict[Subject, tuple]:
    """Without the images that are no part of the data set, which are listed."""

    @cache
    def for_renderings(folder: Path) -> bool:
        return bool(RENDERING_WORDS & folders.words(folder))

    def stems(*splits: str) -> set[str]:
        return {stem_key(item) for item in folders.images if folders.split_of(item) in splits}

    lists_all = bool(used) and all(source.format.open for source in used)
    repeated = stems("trainval") if "trainval" in map(folders.split_of, folders.images) else set()
    repeated = repeated and repeated & stems("train", "val")
    kept: dict[Subject, tuple] = {}
    unlisted: dict[Reason, list[Path]] = defaultdict(list)
    for subject, splits in homes.items():
        if not isinstance(subject, Path):
            if subject in chosen:
                kept[subject] = splits
        elif stem_key(subject) in repeated and folders.split_of(subject) == "trainval":
            labels = [chosen[subject][1].file] if subject in chosen else []
            account.add(IN_TRAIN_OR_VAL, [subject, *labels])
        elif subject in chosen:
            kept[subject] = splits
        elif for_renderings(subject.parent) and not all(
            for_renderings(twin.parent) for twin in folders.by_stem.get(stem_key(subject), [])
        ):
            account.add(RENDERINGS, [subject])
        elif not splits or lists_all:
            unlisted[NOT_LISTED if splits else NO_SPLIT].append(subject)
        else:
            kept[subject] = splits
    for reason, images in unlisted.items():
        account.add(reason, account.unaccounted(images))
    return kept


def _entries(
    members: Mapping[Subject, tuple[str, ...]],
    chosen: Mapping[Subject, Claim],
    background: set[Subject],
    numbering: Mapping[Source, Mapping[str, str] | None],
) -> list[Entry]:
    by_split: dict[str, list[Subject]] = defaultdict(list)
    for subject, splits in members.items():
        for split in splits:
            by_split[split].append(subject)
    entries = []
    for split, subjects in by_split.items():
        names = unique_names([_naming_path(subject, chosen) for subject in subjects])
        for subject, name in zip(subjects, names):
            image = subject if isinstance(subject, Path) else None
            if subject in chosen:
                source, listing = chosen[subject]
                place = source.place_of(listing)
                entries.append(Entry(split, name, image, listing, place, numbering[source]))
            else:
                empty = Listing(image, name, RawLabels) if image and image in background else None
                entries.append(Entry(split, name, image, empty, "", None))
    return entries


def _naming_path(subject: Subject, chosen: Mapping[Subject, Claim]) -> Path:
    if isinstance(subject, Path):
        return subject
    name, file = subject[1], chosen[subject][1].file
    return Path(file.parent, *name.folders, f"{name.stem or 'unnamed'}{file.suffix}")
