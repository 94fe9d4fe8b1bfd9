"""A data set's files, and what their folders' names say about them."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePath

from ...core.errors import InputError
from ...rasters.images import is_image

SPLIT_WORDS = {
    "train": "train", "training": "train", "trainval": "trainval",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip
IMAGE_WORDS = {"images", "image", "imgs", "img", "jpegimages"}
LABEL_WORDS = {"labels", "label", "labeltxt", "annfiles", "annotations", "xml", "gt"}
SCENE_LABELS = "scene_labels"  # whole scenes' labels, beside prepared tiles
TRAINING_RUN = ".o2dnet-run"  # marks the folder of a run, whose images are no part of the data
UNFINISHED = ".unfinished"  # stands in a folder of tiles until all are written


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name.lower())


def stem_key(path: PurePath) -> str:
    """Equal for an image and its label file. macOS stores accents decomposed."""
    return unicodedata.normalize("NFC", path.stem)


class Folders:
    """Every file under ``root``, through links, without hidden ones."""

    def __init__(self, root: Path) -> None:
        self.root = root
        files = sorted(_walk(root, frozenset()), key=str)
        self.images = [path for path in files if is_image(path)]
        self.others = [path for path in files if not is_image(path)]
        self.parts = cache(lambda folder: folder.relative_to(root).parts)
        self._split = cache(lambda folder: _first_split(self.parts(folder)))

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.others if path.suffix.lower() in suffixes]

    def split_of(self, path: Path, *, with_name: bool = False) -> str | None:
        """The split that the folders under the root name, or else the root itself."""
        own = _first_split([path.stem]) if with_name else None
        return self._split(path.parent) or own or SPLIT_WORDS.get(self.root.name.lower())

    def group_of(self, path: Path) -> tuple[str, ...]:
        """The folders that tell files of one stem apart: not ``images``, ``train`` and the like."""
        general = IMAGE_WORDS | LABEL_WORDS | SPLIT_WORDS.keys()
        return tuple(part for part in self.parts(path.parent) if not general & {*words_of(part)})


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back to a parent
        return
    for entry in os.scandir(folder):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        path = folder / entry.name
        if not entry.is_dir():
            yield path
        elif not (path / TRAINING_RUN).exists():
            yield from _walk(path, above | {real})


def _first_split(names: Sequence[str]) -> str | None:
    """A folder named for a split outranks one with such a word in its name."""
    words = [*map(str.lower, names), *(word for name in names for word in words_of(name))]
    return next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), None)


def refuse_twins(images: Sequence[Path]) -> None:
    """Two images of one stem in one folder would share a label file, and a name in results."""
    seen: dict[tuple[Path, str], Path] = {}
    for image in images:
        if (twin := seen.setdefault((image.parent, stem_key(image)), image)) != image:
            raise InputError(f"{twin} and {image} have the same stem; rename or remove one")


def unique_names(paths: Sequence[PurePath]) -> list[str]:
    """Each file's stem; where stems repeat, after the folders that tell them apart."""
    stems = [stem_key(path) for path in paths]
    counts = Counter(stems)
    repeated = [path.parent.parts for path, stem in zip(paths, stems) if counts[stem] > 1]
    shared = set.intersection(*map(set, repeated)) if repeated else set()
    return [
        "-".join([*(part for part in path.parent.parts if part not in shared), stem])
        if counts[stem] > 1
        else stem
        for path, stem in zip(paths, stems)
    ]
