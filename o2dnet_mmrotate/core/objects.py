"""The objects of one image: as labelled, and as detected."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array, FloatArray, IntArray, Pixels
from .middle_lines import MiddleLines

# DOTA's difficulty column, with two values of our own for what must not be learned.
PLAIN = 0
DIFFICULT = 1  # trained on, not scored
CUT = 2  # crosses a tile's edge: trained on as far as it shows, not scored
IGNORED = 3  # a crowd or unreadable text: neither trained on nor scored

PICTURE_SIDE = 4096  # pixels, at most


def _no_corners() -> FloatArray:
    return np.empty((0, 4, 2))


def _no_integers() -> IntArray:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Labels:
    """The labelled objects of one image. Index it with a mask, a slice or a list of indices."""

    corners: FloatArray = field(default_factory=_no_corners)  # (N, 4, 2) pixels
    labels: IntArray = field(default_factory=_no_integers)  # (N,) index into the classes
    difficulty: IntArray = field(default_factory=_no_integers)  # (N,)

    @classmethod
    def concatenate(cls, parts: Sequence[Labels]) -> Labels:
        """Join one or more parts."""
        columns = zip(*((part.corners, part.labels, part.difficulty) for part in parts))
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Array) -> Labels:
        return Labels(self.corners[index], self.labels[index], self.difficulty[index])


@dataclass(frozen=True, eq=False)
class SourceImage:
    """The image that detections were found in."""

    open: Callable[[], Any]  # gives it as a ``Raster``, as the model saw it
    georeference: Any = None  # a ``Georeference``, where it lies on a map
    path: Path | None = None
    frame: int | None = None  # of a video, from 0
    seconds: float | None = None  # from that video's start


@dataclass(frozen=True, eq=False)
class Detections:
    """What a model found in one image. Index it with a mask, a slice or a list of indices."""

    classes: tuple[str, ...]
    corners: FloatArray = field(default_factory=_no_corners)  # (N, 4, 2) pixels
    labels: IntArray = field(default_factory=_no_integers)  # (N,) index into ``classes``
    scores: FloatArray = field(default_factory=lambda: np.empty(0))  # (N,)
    image: SourceImage | None = field(default=None, repr=False)

    @classmethod
    def concatenate(cls, parts: Sequence[Detections]) -> Detections:
        """Join one or more parts that have the same classes. Parts of one image keep it."""
        is_one_image = all(part.image is parts[0].image for part in parts)
        return cls(
            parts[0].classes,
            np.concatenate([part.corners for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.scores for part in parts]),
            parts[0].image if is_one_image else None,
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
        return _conversions().preview(self) if self.image else None

    @property
    def names(self) -> np.ndarray:
        """(N,): each detection's class name, so that ``found[found.names == "ship"]`` chooses."""
        return np.array(self.classes, dtype=object)[self.labels]

    @property
    def rboxes(self) -> FloatArray:
        """(N, 5): centre x and y, length, width, and radians clockwise from the x axis."""
        return MiddleLines.from_corners(self.corners).to_rboxes()

    @property
    def path(self) -> Path | None:
        """The file that they were found in, if it was one."""
        return self.image.path if self.image else None

    @property
    def frame(self) -> int | None:
        """The number of their frame, from 0, if they were found in a video."""
        return self.image.frame if self.image else None

    @property
    def georeference(self) -> Any:
        """Where their image lies on a map, or None."""
        return self.image.georeference if self.image else None

    def with_corners(self, corners: FloatArray) -> Detections:
        """The same detections with other outlines, (N, 4, 2) in pixels."""
        return replace(self, corners=corners)

    def plot(self, *, longest: int = PICTURE_SIDE) -> Pixels:
        """The image as RGB (H, W, 3), with outlines, a legend, and names and scores that fit.

        An image of more than ``longest`` pixels a side is made that small.
        """
        return _conversions().plot(self, longest)

    def crops(self, *, margin: float = 0) -> list[Pixels]:
        """Each object as RGB (width, length, 3) in the image's pixels, its long side horizontal.

        ``margin`` adds that many pixels all round. What lies outside the image is black.
        """
        return _conversions().crops(self, margin)

    def to_json(self) -> str:
        """A JSON list with an object for each detection, whose keys are the CSV's columns."""
        return _conversions().to_json(self)

    def to_dataframe(self) -> Any:
        """A pandas ``DataFrame`` with a row for each detection, and the CSV's columns."""
        return _conversions().to_dataframe(self)

    def to_geodataframe(self) -> Any:
        """A geopandas ``GeoDataFrame`` of those rows and their outlines, in the raster's CRS."""
        return _conversions().to_geodataframe(self)

    def to_supervision(self) -> Any:
        """supervision's ``Detections``, with the oriented boxes and names in its ``data``."""
        return _conversions().to_supervision(self)


def _conversions() -> Any:
    from ..reports import conversions  # which builds on this module

    return conversions
