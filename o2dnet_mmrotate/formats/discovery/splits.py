"""Which split each image is in: from a YAML, from lists such as ``ImageSets``, or from names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from ...core.files import read_text
from ..account import Account, Reason
from ..sources import Listing
from ..syntax.rows import numbered_lines
from .folders import SPLIT_WORDS, Folders
from .pairing import ImageIndex, Name
from .yolo_yaml import Description

OTHER_LISTS = {"segmentation", "layout", "action"}  # VOC's, for its other tasks
NOT_THERE = Reason("records", "rows of a split's list that name no image left out")
EMPTY_LIST = Reason("files", "lists of a split that name none of these images")
LEAKS = Reason("images", "images in train and in val or test, left out of train", left_out=False)
SAME_AS_TRAIN = Reason("files", "splits that only repeat train", left_out=False)

# What labels are of: an image, or else the split and name of one that is not there.
Subject = Path | tuple[str | None, Name]


def subject_of(listing: Listing) -> Subject:
    """Equal for listings that stand for one image."""
    return listing.image or (listing.split, Name.of(listing.name)._replace(suffix=""))


class Splits:
    """The splits that a YAML or list files give, and the rules for all other images."""

    def __init__(self, folders: Folders) -> None:
        self.folders = folders
        self.listed: dict[Hashable, set[str]] = defaultdict(set)  # by image, or else by stem
        self.described = False  # by a YAML, which leaves out every image that it does not list
        # Where lists leave out the unlisted: ImageSets in their splits' folders, and any list of
        # training images in the folders that name no split (None).
        self.closed: set[str | None] = set()

    def add_description(self, description: Description, index: ImageIndex) -> None:
        """Take the splits from a YAML."""
        self.described = True
        within = {
            folder: {split for split, named in description.folders if folder.is_relative_to(named)}
            for folder in self.folders.files
        }
        pairs = [(split, image) for image in self.folders.images for split in within[image.parent]]
        for split, image in pairs + description.images:
            self.listed[index.original(image)].add(split)

    def add_lists(
        self, lists: Sequence[Path], index: ImageIndex, stems: set[str], account: Account
    ) -> None:
        """Take the splits from files such as ``train.txt``. ``stems`` are the labels' own."""
        main = [path for path in lists if path.parent.name.lower() not in OTHER_LISTS]
        for path in main or lists:
            split = SPLIT_WORDS[path.stem.lower()]
            rows = {
                f"{path}:{number}": _listed_in(line, path, split, index, stems)
                for number, line in numbered_lines(read_text(path), comments=False)
            }
            if not any(rows.values()):
                account.add(EMPTY_LIST, [path])
                continue
            for key in chain.from_iterable(rows.values()):
                self.listed[key].add(split)
            account.used.add(path)
            account.add(NOT_THERE, [where for where, keys in rows.items() if not keys])
            covered = {"train", "trainval", None} if split.startswith("train") else {split}
            self.closed |= (
                covered if "imagesets" in self.folders.words(path.parent) else covered & {None}
            )

    def of(
        self, subject: Subject, named: Iterable[str | None], by_folder: Iterable[str | None]
    ) -> tuple[str | None, ...]:
        """The splits of an image: none if it is left out, and None where nothing says.

        Args:
            named: What the files that label many images say of it.
            by_folder: What the folders of its own label files say.
        """
        if isinstance(subject, Path):
            listed, own = self.listed.get(subject, set()), self.folders.split_of(subject)
            if self.described:
                return tuple(sorted(listed))
        else:
            listed, own = self.listed.get(subject[1].stem, set()), None
        splits = {*filter(None, named)} or listed
        if not splits:
            if not (splits := {*filter(None, [own, *by_folder])}):
                return () if None in self.closed else (None,)
            splits -= self.closed
        if "trainval" in splits:
            splits = splits - {"trainval"} | ({"train"} if "val" not in splits else set())
        return tuple(sorted(splits))


def _listed_in(
    row: str, path: Path, split: str, index: ImageIndex, stems: set[str]
) -> Sequence[Hashable]:
    """The images that a row of a list names; else the stem, if only labels have it."""
    names = [Name.of(text.strip('"')) for text in (row, row.split()[0])]
    # Val and test may be cut from any folder, but train is never taken from theirs.
    for within in (split, None) if split in ("val", "test") else (split,):
        for name in names:
            if images := index.best(name, path, within):
                return [*map(index.original, images)]
    return [name.stem for name in names if name.stem in stems]


def without_leaks(
    homes: Mapping[Subject, tuple[str, ...]], root: Path, account: Account
) -> dict[Subject, tuple[str, ...]]:
    """No image is both learned and scored, unless a whole split is only a copy of train."""
    members: dict[str, set[Subject]] = defaultdict(set)
    for subject, splits in homes.items():
        for split in splits:
            members[split].add(subject)
    train = members["train"]
    copies = [split for split in ("val", "test") if train and train <= members[split]]
    leaks = set().union(
        *(train & members[split] for split in ("val", "test") if split not in copies)
    )
    if "val" in copies:
        account.add(SAME_AS_TRAIN, [f"{root}: val, whose shared images are only trained on"])
    if "test" in copies:
        account.add(SAME_AS_TRAIN, [f"{root}: test, whose scores are of training images"])
    account.add(LEAKS, [subject for subject in homes if subject in leaks])
    changed = dict(homes)
    for subject in train:
        dropped = "train" if subject in leaks else "val" if "val" in copies else None
        changed[subject] = tuple(split for split in homes[subject] if split != dropped)
    return changed
