"""A data set's files, and what their folders' names say about them."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, takewhile
from pathlib import Path, PurePath

from ...core.errors import InputError
from ...core.ownership import records_name
from ...rasters.images import is_image

SPLIT_WORDS = {
    "train": "train", "training": "train", "trainval": "trainval",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip
LABEL_WORDS = {
    "labels", "label", "labeltxt", "labelxml", "annfiles", "annotations", "annotation", "xml", "gt",
}  # fmt: skip
ORIENTED_WORDS = {"oriented", "rotated", "obb", "rbox"}
HORIZONTAL_WORDS = {"horizontal", "hbb", "bbox"}
# These say what kind of file a folder holds, and not of which images.
ROLE_WORDS = {
    "images", "image", "imgs", "img", "jpegimages", "allimages", "fulldataset",
    "voc", "coco", "style", "pseg", *LABEL_WORDS, *ORIENTED_WORDS, *HORIZONTAL_WORDS,
}  # fmt: skip
SCENE_LABELS = "scene_labels"  # whole scenes' labels, beside prepared tiles
TRAINING_RUN = ".o2dnet-run"  # marks the folder of a run, whose images are no part of the data
DETECT = "detect"
DETECT_RECORDS = records_name(DETECT)  # marks a folder that detect wrote into
PICTURE_END, VIDEO_END = ".detections.png", ".detections.mp4"  # of the copies that it draws
UNFINISHED = ".unfinished"  # stands in a folder of tiles until all are written
_FUSED = re.compile(r"\b(train|val|test)(img|image|label)s?(r?)\b")  # trainimgr: infrared


def words_of(name: str, *, numbers: bool = False) -> list[str]:
    """The lower-case words in a file's or folder's name."""
    pattern = r"[a-z]+|[^\W\d_a-z]+" + r"|\d+" * numbers
    return re.findall(pattern, _FUSED.sub(r"\3 \1 \2", name.lower()))


def split_named(*names: str) -> str | None:
    """The split that the names give. One that is a split's outranks one with such a word in it."""
    words = [*map(str.lower, names), *(word for name in names for word in words_of(name))]
    return next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), None)


def splits_agree(one: str | None, other: str | None) -> bool:
    """Whether one image could be in both. None is any split."""
    both = {one, other}
    return len(both - {None}) < 2 or ("trainval" in both and "test" not in both)


def shared_start(*paths: Sequence[str]) -> int:
    """How many names all these sequences of names start with."""
    return sum(1 for _ in takewhile(lambda names: len({*names}) == 1, zip(*paths)))


def stem_key(path: PurePath) -> str:
    """A file's stem, equal for an image and its label file. macOS stores accents decomposed."""
    return unicodedata.normalize("NFC", path.stem)


class Folders:
    """Every file under ``root``, through links, without hidden ones.

    Args:
        walked: The folders to look in, where they are not just ``root``.
    """

    def __init__(self, root: Path, walked: Iterable[Path] | None = None) -> None:
        self.root = root
        self.runs: list[Path] = []  # training runs' folders, which are passed over
        self.detect_folders: set[Path] = set()
        self.files: dict[Path, list[Path]] = {}  # by folder
        for folder in [root] if walked is None else sorted(walked):
            if folder not in self.files:
                self.files.update(self._walk(folder, frozenset()))
        self.images: list[Path] = []
        self.others: list[Path] = []
        for path in sorted((path for paths in self.files.values() for path in paths), key=str):
            (self.images if is_image(path) else self.others).append(path)
        self.parts, self.words = cache(self._parts), cache(self._words)
        self.place, self.subject = cache(self._place), cache(self._subject)
        self._split_in = cache(lambda folder: split_named(*self.parts(folder)))

    @cached_property
    def by_stem(self) -> dict[str, list[Path]]:
        """The images that have each stem."""
        images = defaultdict(list)
        for image in self.images:
            images[stem_key(image)].append(image)
        return dict(images)

    def split_of(self, path: Path, *, with_name: bool = False) -> str | None:
        """The split that a file's folders name, or else its own name, or else the root's."""
        own = split_named(path.stem) if with_name else None
        return self._split_in(path.parent) or own or SPLIT_WORDS.get(self.root.name.lower())

    def _parts(self, folder: Path) -> tuple[str, ...]:
        """The names from the root down to a folder."""
        return tuple(
            part for part in Path(os.path.relpath(folder, self.root)).parts if part != ".."
        )

    def _words(self, folder: Path) -> frozenset[str]:
        return frozenset(word for part in self.parts(folder) for word in words_of(part))

    def _place(self, folder: Path) -> tuple[str, ...]:
        """The words that tell a folder's files from others of the same stem.

        They are equal for ``train/images`` and ``labels/train``.
        """
        return tuple(word for part in self.parts(folder) for word in _telling_words(part))

    def _subject(self, folder: Path) -> tuple[str, ...]:
        """Its place without the names of splits and their parts, such as ``test_inshore``."""
        names = map(_telling_words, self.parts(folder))
        return tuple(
            chain(*(takewhile(lambda word: word not in SPLIT_WORDS, name) for name in names))
        )

    def _walk(self, folder: Path, above: frozenset[Path]) -> Iterator[tuple[Path, list[Path]]]:
        if (real := folder.resolve()) in above:  # a link back to a parent
            return
        files = []
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name == DETECT_RECORDS:
                self.detect_folders.add(folder)
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            path = folder / entry.name
            if not entry.is_dir():
                files.append(path)
            elif (path / TRAINING_RUN).exists():
                self.runs.append(path)
            else:
                yield from self._walk(path, above | {real})
        yield folder, files


def _telling_words(name: str) -> list[str]:
    words = words_of(name, numbers=True)
    return [SPLIT_WORDS.get(word, word) for word in words if word not in ROLE_WORDS]


def refuse_twins(images: Sequence[Path]) -> None:
    """Refuse two images of one stem in one folder, which would share a label file."""
    seen: dict[tuple[Path, str], Path] = {}
    for image in images:
        if (twin := seen.setdefault((image.parent, stem_key(image)), image)) != image:
            raise InputError(f"{twin} and {image} have the same stem; rename or remove one")


def unique_names(paths: Sequence[PurePath]) -> list[str]:
    """A distinct name for each file: its stem, with as much of its path as tells it apart."""
    stems = [stem_key(path) for path in paths]
    repeated = [paths[index].parent.parts for index in _repeated(stems)]
    shared = set.intersection(*map(set, repeated)) if repeated else set()
    start = shared_start(*repeated)
    forms = (
        lambda path: [*(part for part in path.parent.parts if part not in shared), stem_key(path)],
        lambda path: [*path.parent.parts[start:], stem_key(path)],
        lambda path: [*path.parent.parts[start:], stem_key(path), path.suffix[1:]],
    )
    names = [*stems]
    for form in forms:
        for index in _repeated(names):
            names[index] = "-".join(part for part in form(paths[index]) if part.strip("./\\"))
    while repeats := _repeated(names):
        for number, index in enumerate(repeats, start=1):
            names[index] += f"-{number}"
    return names


def _repeated(names: list[str]) -> list[int]:
    counts = Counter(names)
    return [index for index, name in enumerate(names) if counts[name] > 1]
