"""Class names: DOTA's lists, and when two spellings are one class."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable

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
    if version not in DOTA_CLASSES:
        raise InputError(f"DOTA's versions are {', '.join(DOTA_CLASSES)}, not {version!r}")
    return DOTA_CLASSES[version]


def one_word(name: str) -> str:
    return "-".join(name.split())


def class_key(name: str) -> str:
    """Equal for names that differ only in letter case, or in spaces against hyphens."""
    return unicodedata.normalize("NFC", one_word(name)).casefold()


def class_indices(classes: Iterable[str]) -> dict[str, int]:
    return {class_key(name): index for index, name in enumerate(classes)}


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The first spelling of each class, in order."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(class_key(name), " ".join(name.split()))
    return tuple(spellings.values())


def classes_among(counts: Counter[str]) -> tuple[str, ...]:
    """The classes in alphabetical order, each in DOTA's spelling or else its commonest."""
    names = sorted(counts, key=lambda name: (class_key(name), -counts[name], name.swapcase()))
    return tuple(
        name.lower() if name.lower() in DOTA_CLASSES["2.0"] else name for name in distinct(names)
    )
