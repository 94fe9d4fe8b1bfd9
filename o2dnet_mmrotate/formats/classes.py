"""Class names: DOTA's lists, and when two spellings are one class."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from ..core.errors import InputError

DOTA_V1 = (
    "plane", "baseball-diamond", "bridge", "ground-track-field", "small-vehicle", "large-vehicle",
    "ship", "tennis-court", "basketball-court", "storage-tank", "soccer-ball-field", "roundabout",
    "harbor", "swimming-pool", "helicopter",
)  # fmt: skip
DOTA_CLASSES = {
    "1.0": DOTA_V1,
    "1.5": (*DOTA_V1, "container-crane"),
    "2.0": (*DOTA_V1, "container-crane", "airport", "helipad"),
}


def dota_classes(version: str) -> tuple[str, ...]:
    """The classes of a version of DOTA, in the devkit's order."""
    if version not in DOTA_CLASSES:
        raise InputError(f"DOTA's versions are {', '.join(DOTA_CLASSES)}, not {version!r}")
    return DOTA_CLASSES[version]


def one_word(name: str) -> str:
    """A name with hyphens for its spaces, to fill one column of a row."""
    return "-".join(name.split())


def class_key(name: str) -> str:
    """Equal for names that differ only in letter case, or in spaces against hyphens."""
    return unicodedata.normalize("NFC", one_word(name)).casefold()


def class_indices(classes: Iterable[str]) -> dict[str, int]:
    """Each class's index, by its key."""
    return {class_key(name): index for index, name in enumerate(classes)}


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The first spelling of each class, in order."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(class_key(name), " ".join(name.split()))
    return tuple(spellings.values())


def chosen_labels(wanted: Iterable[str | int] | None, classes: Sequence[str]) -> list[int]:
    """The indices of the ``wanted`` classes, which are names or indices. None wants them all."""
    if wanted is None:
        return list(range(len(classes)))
    indices, labels = class_indices(classes), set()
    for one in [wanted] if isinstance(wanted, (str, int)) else wanted:
        label = indices.get(class_key(one)) if isinstance(one, str) else one
        if label is None or label not in range(len(classes)):
            raise InputError(f"no class is named {one!r}; the model has: {', '.join(classes)}")
        labels.add(int(label))
    return sorted(labels)


def loose_key(name: str) -> str:
    """Equal also where one name has underscores for the other's spaces or hyphens."""
    return class_key(name).replace("_", "-")


def classes_among(counts: Counter[str]) -> tuple[str, ...]:
    """The classes in alphabetical order, each in DOTA's spelling or else its commonest."""
    spellings: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name.swapcase())):
        spelling = name.lower() if name.lower() in DOTA_CLASSES["2.0"] else name
        spellings.setdefault(loose_key(name), spelling)
    return distinct(sorted(spellings.values(), key=class_key))
