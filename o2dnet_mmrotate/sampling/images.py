"""The labelled images of a run, from one data set or several."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.objects import CUT, IGNORED, PLAIN, Labels
from ..core.quads import is_horizontal
from ..core.windows import visible_share
from ..formats.classes import class_indices, class_key, distinct
from ..formats.records import LabelledSet
from ..rasters.raster import Raster

if TYPE_CHECKING:
    from ..rasters.georeference import Georeference

HORIZONTAL_SHARE = 0.98  # of a set's objects; a few stray turned boxes do not make it oriented


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """An image, or the part of it that ``part`` (x1, y1, x2, y2) gives. Labels are never moved."""

    name: str
    path: Path
    labels: Labels
    size_wh: tuple[int, int]
    georeference: Georeference | None = None
    horizontal: bool = False  # every label is a horizontal box, so a hull round its object
    unlabelled: tuple[int, ...] = ()  # classes that its data set does not have
    source: int = 0  # which data set it is from
    part: tuple[int, int, int, int] | None = None

    @property
    def window(self) -> FloatArray:
        """(x1, y1, x2, y2) of what may be used."""
        return np.array(self.part or (0, 0, *self.size_wh), dtype=np.float64)

    @property
    def objects(self) -> Labels:
        """The labels without the ignored regions."""
        return self.labels[self.labels.difficulty != IGNORED]

    def cropped(self, part: tuple[int, int, int, int]) -> LabelledImage:
        """A part of this image. Objects that its edge cuts are marked, and so not scored."""
        before = visible_share(self.labels.corners, self.window)
        share = visible_share(self.labels.corners, np.array(part, dtype=np.float64))
        cut = (share < before - 1e-6) & (self.labels.difficulty == PLAIN)
        labels = replace(self.labels, difficulty=np.where(cut, CUT, self.labels.difficulty))
        return replace(self, labels=labels[share > 0], part=part)


def joined_classes(sets: Sequence[LabelledSet], only: Collection[str] = ()) -> tuple[str, ...]:
    """The classes of all the sets, joined by name; or ``only`` those, in that order."""
    classes = distinct(name for data in sets for name in data.classes)
    indices = class_indices(classes)
    for name in only:
        if class_key(name) not in indices:
            raise InputError(f"no class is named {name!r}; the data has: {', '.join(classes)}")
    return distinct(classes[indices[class_key(name)]] for name in only) or classes


def labelled_images(
    sets: Sequence[LabelledSet], split: str, classes: Sequence[str]
) -> list[LabelledImage]:
    """A split's images that have labels, numbered by ``classes``. Other classes are background."""
    indices, images = class_indices(classes), []
    for source, data in enumerate(sets):
        numbers = np.array([indices.get(class_key(name), -1) for name in data.classes], np.int64)
        unlabelled = tuple(sorted({*range(len(classes))} - {*numbers.tolist()}))
        for sample in data.splits.get(split, []):
            if sample.image is None or (labels := sample.labels) is None:
                continue
            horizontal = is_horizontal(labels.corners[labels.difficulty != IGNORED])
            labels = replace(labels, labels=numbers[labels.labels])
            with Raster(sample.image) as raster:
                image = LabelledImage(
                    sample.name,
                    sample.image,
                    labels[labels.labels >= 0],
                    raster.size_wh,
                    raster.georeference,
                    bool(len(horizontal) and horizontal.all()),
                    unlabelled,
                    source,
                )
            images.append(image)
    return images


def are_horizontal(images: Sequence[LabelledImage]) -> bool:
    """Whether the set is one of horizontal boxes."""
    counts = np.array([len(image.objects) for image in images])
    horizontal = counts[[image.horizontal for image in images]].sum()
    return bool(horizontal >= HORIZONTAL_SHARE * counts.sum() > 0)
