"""What to tell the user of classes that have few examples, or that score near 0."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...core.middle_lines import MiddleLines
from ...core.objects import Labels
from ...sampling.training_set import TrainingSet
from ...scoring.analysis import Analysis

FEW_OBJECTS, FEW_IMAGES = 30, 3
NEAR_ZERO = 0.1  # AP50
THIN = 4.0  # pixels, as the network sees them


def _objects(data: TrainingSet) -> Labels:
    return Labels.concatenate([Labels(), *(image.objects for image in data.train)])


def scarce_classes(data: TrainingSet) -> Iterator[str]:
    """A line for each class that has too few training objects to learn well."""
    counts = np.bincount(_objects(data).labels, minlength=len(data.classes))
    for name, count in zip(data.classes, counts):
        if count == 0:
            yield f"{name}: has no training object, so the model will never find one"
        elif count < FEW_OBJECTS:
            yield f"{name}: has few training objects, {count}; label at least {FEW_OBJECTS}"


def weak_classes(data: TrainingSet, analysis: Analysis, scale: float, steps: int) -> Iterator[str]:
    """A line for each class that scores near 0 on validation, with the likeliest cause."""
    objects = _objects(data)
    for label, name in enumerate(data.classes):
        score, own = analysis.scores.per_class.get(name), objects[objects.labels == label]
        if score is None:
            if len(own):
                yield f"{name}: has no validation object, so no score and no threshold of its own"
            continue
        if score.ap50_area >= NEAR_ZERO:
            continue
        images = sum(label in image.objects.labels for image in data.train)
        taken_for = analysis.confusion[label, :-1] * (np.arange(len(data.classes)) != label)
        if len(own) < FEW_OBJECTS:
            cause = f"it has few training objects, {len(own)}; label more"
        elif taken_for.max() >= score.objects / 4:
            cause = (
                f"it is taken for {data.classes[taken_for.argmax()]}; check both classes' labels"
            )
        elif (
            width := scale * np.median(MiddleLines.from_corners(own.corners).lengths.min(axis=1))
        ) < THIN:
            cause = f"its objects are only {width:.1f} px wide as the network sees them"
        elif images < FEW_IMAGES <= len(data.train):
            cause = f"its {len(own):,} training objects are in only {images} of the images"
        else:
            cause = f"{steps:,} steps did not learn it; give more time, or check its labels"
        yield f"{name}: scores near 0 (AP50 {score.ap50_area:.2f}): {cause}"
