"""What a run learns from: its classes, and its training and validation images."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..formats.records import LabelledSet
from ..rasters.raster import RasterPreprocessing, fit_limits
from .holdout import split_for_validation
from .images import LabelledImage, joined_classes, labelled_images


@dataclass(frozen=True)
class TrainingSet:
    """One or more labelled sets as one."""

    classes: tuple[str, ...]
    train: list[LabelledImage]
    val: list[LabelledImage]
    notes: list[str]

    @classmethod
    def of(
        cls, sets: Sequence[LabelledSet], val_share: float, only: Collection[str] = ()
    ) -> TrainingSet:
        """Join the sets, and cut ``val_share`` for validation from those that bring none."""
        classes = joined_classes(sets, only)
        train, given = (labelled_images(sets, split, classes) for split in ("train", "val"))
        split = split_for_validation(train, given, val_share)
        return cls(classes, split.train, split.val, split.notes)

    def fitted_imagery(self, bands: Sequence[int] | None) -> RasterPreprocessing:
        """One scaling to 8 bits, and the median ground resolution, for the training images."""
        imagery = fit_limits([image.path for image in self.train], RasterPreprocessing(bands))
        placed = [image.georeference for image in self.train if image.georeference]
        if not placed:
            return imagery
        usual = float(np.median([where.ground_resolution for where in placed]))
        return replace(imagery, ground_resolution=usual)
