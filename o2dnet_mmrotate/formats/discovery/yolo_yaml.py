"""Ultralytics' description of a data set: its classes, and the images of each split.

Its ``download`` entry is never run or fetched.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import read_text
from ...rasters.images import is_image
from ..records import class_name
from ..syntax.documents import expecting, read_yaml
from ..syntax.rows import numbered_lines
from .folders import SPLIT_WORDS

SUFFIXES = (".yaml", ".yml")
LABEL_FOLDERS = ("labels", "labelTxt")  # the second holds DOTA's rows, in YOLOv5-OBB's layout
NULLS = ("", "~", "null", "Null", "NULL")
MAX_CLASSES = 10**5


@dataclass
class Description:
    """What a YAML says, with its paths found."""

    path: Path
    base: Path  # where its paths start
    names: dict[str, str]  # by index, as text
    keypoint_columns: int = 0
    folders: list[tuple[str, Path]] = field(default_factory=list)  # with their split, as are
    images: list[tuple[str, Path]] = field(default_factory=list)  # those listed one by one
    lists: list[Path] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # the splits whose paths lead nowhere

    @property
    def has_paths(self) -> bool:
        """Whether it gives any split a path, right or wrong."""
        return bool(self.folders or self.lists or self.images or self.missing)

    def scope(self) -> set[Path]:
        """The folders to look in: its images' and their labels', and all if a path is missing."""
        homes = {folder for _, folder in self.folders} | {image.parent for _, image in self.images}
        scope = {folder for home in homes for folder in label_folders(home) if folder.is_dir()}
        return scope | {self.base} if homes and self.missing else scope


def label_folders(folder: Path) -> list[Path]:
    """Where the labels of a folder of images may be: beside them, or in the twin of ``images``."""
    parts = folder.parts
    index = max((n for n, part in enumerate(parts) if part.lower() == "images"), default=None)
    if index is None:
        return [folder]
    return [folder, *(Path(*parts[:index], name, *parts[index + 1 :]) for name in LABEL_FOLDERS)]


def find_yaml(folder: Path) -> Path | None:
    """The YAML at the top of a data set's folder that describes it, if any."""
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
    found = [path for path in paths if class_names(path) is not None]
    found = [path for path in found if path.stem == folder.absolute().name] or found
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} both describe the data set; give one of them")
    return found[0] if found else None


def class_names(path: Path) -> dict[str, str] | None:
    """The classes by index, or None if the YAML describes no data set. ``nc`` gives numbers."""
    document = read_yaml(path)
    if not isinstance(document, dict):
        return None
    with expecting("a YOLO data set", path):
        listed = document.get("names", "")
        if listed in NULLS:
            if "nc" not in document or not _split_items(document):
                return None
            if not 0 < (count := int(float(document["nc"]))) <= MAX_CLASSES:
                raise InputError(f"{path}: nc must be from 1 to {MAX_CLASSES:,}, not {count}")
            listed = list(range(count))
        pairs = enumerate(listed) if isinstance(listed, list) else listed.items()
        names = {int(index): class_name(name, path) for index, name in pairs}
    return {str(index): names[index] for index in sorted(names)}


def read_description(path: Path) -> Description:
    """Read a YAML and find its paths. One that is missing from a list of several is an error."""
    if (names := class_names(path)) is None:
        raise InputError(f"{path}: not a YOLO data set: it has neither names nor nc")
    document = read_yaml(path)
    with expecting("a YOLO data set", path):
        points, numbers = map(int, document.get("kpt_shape") or (0, 0))
        items = _split_items(document)
        base = _base(path, document.get("path", ""), [item for _, item in items])
        description = Description(path, _from(path.parent, base), names, points * numbers)
        exact = {item: _find(item, [base]) for _, item in items}
        stale = {item: _find(item, [base], stale=True) for _, item in items}
    # A mistyped path must not be taken for the end of another one.
    found = {
        item: exact[item] or (source if [*stale.values()].count(source) == 1 else None)
        for item, source in stale.items()
    }
    for split, item in items:
        if source := found[item]:
            _add(description, split, _from(path.parent, source))
        elif any(found[other] for its_split, other in items if its_split == split):
            raise InputError(f"{path}: the {split} path {item} does not exist")
        else:
            description.missing.append(f"{path}: {split}: {item}")
    return description


def _split_items(document: dict[str, Any]) -> list[tuple[str, str]]:
    """Each split's paths. CVAT names splits as its user did, such as ``Validation``."""
    return [
        (SPLIT_WORDS[key.lower()], item)
        for key, items in document.items()
        if key.lower() in SPLIT_WORDS
        for item in (items if isinstance(items, list) else [items])
        if item not in NULLS
    ]


def _base(path: Path, written: str, items: list[str]) -> Path:
    """``path`` from wherever Ultralytics may be run; where it is stale, the YAML's own folder."""
    folder = path.parent
    if written not in NULLS:
        given = Path(os.path.expanduser(written.replace("\\", "/")))
        starts = (folder, folder / "..", Path(), folder / "datasets", folder / "../datasets")
        for start in starts if given.name not in ("", "..") else [folder]:
            if any(_find(item, [start / given]) for item in items):
                return start / given
    return folder


def _find(written: str, bases: list[Path], *, stale: bool = False) -> Path | None:
    """Find a path. A ``stale`` one, from another machine, is found by its last names."""
    path = Path(written.replace("\\", "/"))
    inner = [part for part in path.parts if part not in ("..", path.anchor)]

    def candidates() -> Iterator[Path]:
        for base in bases:
            if path.parts[:1] == ("..",):  # Roboflow writes ../train for train
                yield base.joinpath(*inner)
            yield base / path
        for start in range(max(len(inner) - 1, 1) if stale else 0):
            yield from (base.joinpath(*inner[start:]) for base in bases)
        if stale and inner[-1:] and inner[-1].lower().endswith(".txt"):
            yield bases[0] / inner[-1]

    return next(filter(os.path.exists, candidates()), None)


def _from(folder: Path, path: Path) -> Path:
    """``path`` spelt as a walk from ``folder`` spells it, so that the two compare equal."""
    inside = os.path.relpath(path, folder)
    return Path(os.path.abspath(path)) if inside.startswith("..") else folder / inside


def _add(description: Description, split: str, source: Path) -> None:
    if source.is_dir():
        description.folders.append((split, source))
    elif is_image(source):
        description.images.append((split, source))
    else:
        description.lists.append(source)
        for number, line in numbered_lines(read_text(source)):
            if not (
                image := _find(line, [source.parent, description.base], stale=True)
                or _find(line, [Path()])
            ):
                raise InputError(f"{source}:{number}: no such image: {line}")
            description.images.append((split, _from(description.path.parent, image)))
