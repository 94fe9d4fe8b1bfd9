"""The objects of one image: as labelled, and as detected."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .arrays import Array, FloatArray, IntArray
from .middle_lines import MiddleLines

# DOTA's difficulty column, with two values of our own for what must not be learned.
PLAIN = 0
DIFFICULT = 1  # trained on, not scored
CUT = 2  # crosses a tile's edge: trained on as far as it shows, not scored
IGNORED = 3  # a crowd or unreadable text: neither trained on nor scored


def _no_corners() -> FloatArray:
    return np.empty((0, 4, 2))


def _no_integers() -> IntArray:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Labels:
    corners: FloatArray = field(default_factory=_no_corners)  # (N, 4, 2) pixels
    labels: IntArray = field(default_factory=_no_integers)  # (N,) index into the classes
    difficulty: IntArray = field(default_factory=_no_integers)  # (N,)

    @classmethod
    def concatenate(cls, parts: Sequence[Labels]) -> Labels:
        columns = zip(*((part.corners, part.labels, part.difficulty) for part in parts))
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Array) -> Labels:
        return Labels(self.corners[index], self.labels[index], self.difficulty[index])


@dataclass(frozen=True, eq=False)
class Detections:
    """What a model found in one image. Index it with a mask, a slice or a list of indices."""

    classes: tuple[str, ...]
    corners: FloatArray = field(default_factory=_no_corners)  # (N, 4, 2) pixels
    labels: IntArray = field(default_factory=_no_integers)  # (N,) index into ``classes``
    scores: FloatArray = field(default_factory=lambda: np.empty(0))  # (N,)
    picture: Callable[[Detections], bytes] | None = None  # draws them on their image, as PNG

    @classmethod
    def concatenate(cls, parts: Sequence[Detections]) -> Detections:
        """Join one or more parts that have the same classes."""
        return cls(
            parts[0].classes,
            np.concatenate([part.corners for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Array) -> Detections:
        if isinstance(index, (int, np.integer)):
            index = [index]
        return replace(
            self, corners=self.corners[index], labels=self.labels[index], scores=self.scores[index]
        )

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {name}" for name, count in Counter(self.names).most_common())
        return f"<Detections: {counts or 'none'}>"

    def _repr_png_(self) -> bytes | None:
        """What a notebook shows."""
        return self.picture(self) if self.picture else None

    @property
    def names(self) -> list[str]:
        """Each detection's class name."""
        return [self.classes[label] for label in self.labels]

    @property
    def rboxes(self) -> FloatArray:
        """(N, 5): centre x and y, length, width, and radians clockwise from the x axis."""
        return MiddleLines.from_corners(self.corners).to_rboxes()

    def with_corners(self, corners: FloatArray) -> Detections:
        return replace(self, corners=corners)
