"""What reading gives: first one image's objects as written, then a checked data set."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.objects import PLAIN, Labels
from .account import Account, Reason
from .image_frames import ImageFrames

MAX_COORDINATE = 1e7  # pixels
SPLITS = ("train", "val", "test")
NO_AREA = Reason("records", "points and lines left out")


def finite_numbers(values: Sequence[Any], where: str) -> list[float]:
    """``values`` as floats, or an error at ``where`` that shows the first bad one."""
    numbers = []
    for value in values:
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{where}: expected a number, found {value!r:.60}") from None
        if not abs(number) <= MAX_COORDINATE:
            raise InputError(
                f"{where}: {value!r:.60} is not a finite number of at most {MAX_COORDINATE:,.0f}"
            )
        numbers.append(number)
    return numbers


def class_name(written: Any, where: object) -> str:
    """A class's name with its spaces tidied, or an error at ``where`` if it has none."""
    if not isinstance(written, (str, int, float)) or not (name := " ".join(str(written).split())):
        raise InputError(f"{where}: a class has no name")
    return name


def is_set(flag: Any) -> bool:
    """Whether a flag is on, however a tool wrote it."""
    return bool(flag) and str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """The image size that a label file states. Tools that do not know it write 0 or nothing."""
    try:
        width, height = finite_numbers([width, height], "")
    except InputError:
        return None
    return (width, height) if min(width, height) >= 1 else None


@dataclass
class RawLabels:
    """One image's objects as its file has them."""

    size_wh: tuple[float, float] | None = None  # of the image that they were drawn on
    relative: bool = False  # coordinates are shares of the image's size, and not pixels
    outlines: list[list[float]] = field(default_factory=list)  # x1, y1, x2, y2, …
    names: list[str | None] = field(default_factory=list)  # None: a region of no one class
    difficulty: list[int] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # "file:line", for messages
    listed: list[tuple[Reason, str]] = field(default_factory=list)  # for the account
    _groups: dict[Hashable, list[float]] = field(default_factory=dict)

    def add(
        self,
        outline: list[float],
        name: str | None,
        where: str,
        difficulty: int = PLAIN,
        *,
        group: Hashable = None,
    ) -> None:
        """Add an object. Outlines of one class and ``group`` are the pieces of one object."""
        name = None if name is None else class_name(name, where)
        if group is not None:
            whole = self._groups.setdefault((name, group), outline)
            if whole is not outline:
                whole += outline
                return
        self.outlines.append(outline)
        self.names.append(name)
        self.difficulty.append(difficulty)
        self.places.append(where)

    def note(self, reason: Reason, where: object) -> None:
        """List a record in the account: one that is left out, or in doubt."""
        self.listed.append((reason, str(where)))


@dataclass(frozen=True)
class CocoIds:
    """How a COCO file numbers an image and the classes. Results are scored by these."""

    file: Path
    image_id: Any
    category_ids: Mapping[str, Any]  # by class name


@dataclass(frozen=True)
class Sample:
    """An image, its labels, or both."""

    name: str  # unique in its split
    image: Path | None
    labels: Labels | None  # None: not labelled. Empty: background.
    coco_ids: CocoIds | None = None


@dataclass(frozen=True)
class LabelledSet:
    """A data set, read and checked."""

    format: str
    classes: tuple[str, ...]
    splits: dict[str, list[Sample]]
    problems: list[str] = field(default_factory=list)  # the account's, for commands to print
    account: Account = field(default_factory=Account)
    frames: ImageFrames = field(default_factory=ImageFrames)

    def samples(self) -> Iterator[Sample]:
        """The samples of every split."""
        for samples in self.splits.values():
            yield from samples
