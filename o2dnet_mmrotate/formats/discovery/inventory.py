"""The first sorting of a data set's files, by name and place alone."""

from __future__ import annotations

import filecmp
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ...core.ownership import CLAIMS
from ..account import Account, Reason
from ..labels.dota import CLASS_LIST
from .folders import (
    DETECT_RECORDS,
    LABEL_WORDS,
    PICTURE_END,
    SPLIT_WORDS,
    Folders,
    splits_agree,
    stem_key,
)
from .recognition import may_be_labels
from .yolo_yaml import SUFFIXES as YAML_SUFFIXES

# Unless an image has the same stem, none of these holds labels.
_COMPANION = re.compile(
    r"(readme.*|licen[cs]e|notes|citation|requirements|scenes|labelmap|labels|.*_rpc)\.txt"
    r"|(notes|imagery)\.json|(sysdata|.*\.(aux|shp|tiff?))\.xml"
)
_RESULT_ROWS = re.compile(r"(task[12]|res)_.*\.txt")  # DOTA's and ICDAR's
OTHER_TASK_NAME = re.compile(r"(captions|person_keypoints|stuff|panoptic)_.*\.json")  # COCO's
RESULT_NAME = re.compile(r"detections\..*json|area_counts\.csv")
UNREAD_IMAGE_SUFFIXES = {".gif", ".heic", ".heif", ".avif", ".dng", ".mpo", ".ppm", ".pgm", ".jfif"}

UNREAD_IMAGES = Reason("images", "images in a format that is not read")
OTHER_TASK = Reason("files", "labels for another task", expected=True)
PICTURES = Reason("images", "pictures that detect drew", expected=True)
RUNS = Reason("files", "folders of training runs", expected=True)
COPIES = Reason("images", "copies of an image in another folder, read once", expected=True)


@dataclass
class Inventory:
    """The files that may be labels, or may say how to read them."""

    candidates: list[Path] = field(default_factory=list)
    results: list[Path] = field(default_factory=list)  # candidates that detect wrote
    class_lists: list[Path] = field(default_factory=list)
    split_lists: list[Path] = field(default_factory=list)


def take_inventory(folders: Folders, account: Account) -> Inventory:
    """Sort the files that are not images, and take detect's pictures out of the images."""
    account.add(RUNS, folders.runs)
    account.add(PICTURES, [path for path in folders.images if path.name.endswith(PICTURE_END)])
    folders.images = [path for path in folders.images if not path.name.endswith(PICTURE_END)]
    inventory = Inventory()
    for path in folders.others:
        name, suffix = path.name.lower(), path.suffix.lower()
        named = stem_key(path) in folders.by_stem
        if suffix in UNREAD_IMAGE_SUFFIXES:
            account.add(UNREAD_IMAGES, [path])
        elif suffix in (".names", ".labels", *YAML_SUFFIXES) or (name == CLASS_LIST and not named):
            inventory.class_lists.append(path)
        elif suffix == ".txt" and name[:-4] in SPLIT_WORDS and not named:
            inventory.split_lists.append(path)
        elif OTHER_TASK_NAME.fullmatch(name) and not named:
            account.add(OTHER_TASK, [path])
        elif may_be_labels(path) and not _is_companion(path, named, folders):
            is_result = detect_folder(path, folders) is not None
            (inventory.results if is_result else inventory.candidates).append(path)
    return inventory


def _is_companion(path: Path, named: bool, folders: Folders) -> bool:
    """Whether a file only looks as if it might hold labels. ``named``: an image has its stem."""
    name, words = path.name.lower(), folders.words(path.parent)
    # DOTA v2.0's meta files look like labels with no objects.
    if "imagesets" in words or (
        folders.parts(path.parent)[-1:] == ("meta",) and name.endswith(".txt")
    ):
        return True
    is_result = _RESULT_ROWS.fullmatch(name) and not LABEL_WORDS & words
    return not named and bool(is_result or _COMPANION.fullmatch(name))


def detect_folder(path: Path, folders: Folders) -> Path | None:
    """The output folder of the ``detect`` that wrote this file, if one did."""
    for folder in path.parents if folders.detect_folders else ():
        if folder in folders.detect_folders:
            claim = folder / DETECT_RECORDS / CLAIMS / path.relative_to(folder)
            if claim.exists() or RESULT_NAME.fullmatch(path.name):
                return folder
    return None


def find_copies(folders: Folders, account: Account) -> dict[Path, Path]:
    """Each image that only repeats another, and that other.

    Downloads keep an image under ``JPEGImages``, and again under ``JPEGImages_test`` and
    ``JPEGImages_test_inshore``. The one that is kept says its split, and no more.
    """

    def plainness(image: Path) -> tuple:
        split = folders.split_of(image)
        return split is None, split == "trainval", len(folders.place(image.parent))

    originals = {}
    for twins in (images for images in folders.by_stem.values() if len(images) > 1):
        kept: dict[tuple, list[Path]] = defaultdict(list)
        for image in sorted(twins, key=plainness):
            others = kept[image.name, folders.subject(image.parent)]
            if original := next(
                (other for other in others if _repeats(image, other, folders)), None
            ):
                originals[image] = original
            else:
                others.append(image)
    account.add(COPIES, originals)
    return originals


def _repeats(image: Path, other: Path, folders: Folders) -> bool:
    one, two = ({*folders.place(path.parent)} - {"trainval"} for path in (image, other))
    return (
        (one <= two or two <= one)
        and splits_agree(folders.split_of(image), folders.split_of(other))
        and filecmp.cmp(image, other, shallow=False)
    )
