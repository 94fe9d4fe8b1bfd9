"""What readers give: first a file's objects as written, then a checked data set."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..core.errors import InputError
from ..core.objects import PLAIN, Labels

MAX_COORDINATE = 1e7  # pixels
SPLITS = ("train", "val", "test")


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
    if not isinstance(written, (str, int, float)) or not (name := " ".join(str(written).split())):
        raise InputError(f"{where}: a class has no name")
    return name


def is_set(flag: Any) -> bool:
    """A flag, however a tool wrote it."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def outline_to_quad(coordinates: Sequence[float]) -> list[float]:
    """Four points as they are; any other number as the smallest rectangle round them."""
    points: np.ndarray = np.reshape(coordinates, (-1, 2))
    if len(points) == 5 and (points[0] == points[-1]).all():
        points = points[:4]
    if len(points) != 4:
        rectangle = shapely.minimum_rotated_rectangle(shapely.multipoints(points))
        points = shapely.get_coordinates(rectangle)[:4] if rectangle.area else np.zeros((4, 2))
    return points.ravel().tolist()


@dataclass
class RawLabels:
    """One image's objects as its file has them."""

    quads: list[Sequence[float]] = field(default_factory=list)  # 8 numbers each
    names: list[str | None] = field(default_factory=list)  # None: a region of no one class
    difficulty: list[int] = field(default_factory=list)
    places: list[str] = field(default_factory=list)  # "file:line", for messages
    skipped: Counter[str] = field(default_factory=Counter)  # by reason

    def add(
        self, quad: Sequence[float], name: str | None, where: str, difficulty: int = PLAIN
    ) -> None:
        self.quads.append(quad)
        self.names.append(None if name is None else class_name(name, where))
        self.difficulty.append(difficulty)
        self.places.append(where)


@dataclass(frozen=True)
class Entry:
    """An image, its labels or both, found but not yet read."""

    split: str
    name: str
    image: Path | None
    read: Callable[[], RawLabels] | None


@dataclass(frozen=True)
class Layout:
    format: str
    entries: list[Entry]
    classes: tuple[str, ...] | None = None  # where the data set declares them
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sample:
    name: str  # unique in its split
    image: Path | None
    labels: Labels | None  # None: not labelled. Empty: background.


@dataclass(frozen=True)
class LabelledSet:
    format: str
    classes: tuple[str, ...]
    splits: dict[str, list[Sample]]
    problems: list[str] = field(default_factory=list)  # what was mended or left out

    def samples(self) -> Iterator[Sample]:
        for samples in self.splits.values():
            yield from samples
