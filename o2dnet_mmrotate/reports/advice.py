"""What to do next, from the figures. The report and the terminal say the same."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..core.middle_lines import MiddleLines
from ..core.objects import Labels
from ..scoring.analysis import SURE_OBJECTS, Analysis, Mistake
from ..scoring.suspects import TRUSTED_AP, Doubt
from .learning import NEAR_ZERO, SHORT_RUN, LearningCurve, longer_training

if TYPE_CHECKING:
    from ..sampling.training_set import TrainingSet  # slow to load

FEW_OBJECTS, FEW_IMAGES = 30, 3
GOOD_ENOUGH = 0.9  # AP50
WEAKEST = 5  # classes that each get a line, besides those near 0
THIN = 4.0  # pixels, as the network sees them
CLASSES, TRAINING, LABELS = "Classes", "Training", "Labels"  # the topics


@dataclass(frozen=True)
class Training:
    """The run that made a model."""

    data: TrainingSet
    scale: float  # from the images' pixels to the network's
    curve: LearningCurve


def next_steps(
    analysis: Analysis, suspects: Mapping[Doubt, Sequence[Mistake]], training: Training | None
) -> dict[str, list[str]]:
    """Lines of advice by topic. Only a model's own run can tell of its training."""
    return {
        CLASSES: list(_on_classes(analysis, training)),
        **({TRAINING: [longer_training(training.curve)]} if training else {}),
        LABELS: [_on_labels(analysis, suspects)],
    }


def scarce_classes(data: TrainingSet) -> dict[str, str]:
    """A line for each class that has too few training objects to learn well."""
    counts = np.bincount(_objects(data).labels, minlength=len(data.classes))
    return {
        name: f"{name}: has few training objects, {count}; label at least {FEW_OBJECTS}"
        if count
        else f"{name}: has no training object, so the model will never find one"
        for name, count in zip(data.classes, counts)
        if count < FEW_OBJECTS
    }


def _objects(data: TrainingSet) -> Labels:
    return Labels.concatenate([Labels(), *(image.objects for image in data.train)])


def _on_classes(analysis: Analysis, training: Training | None) -> Iterator[str]:
    scores = analysis.scores.per_class
    aps = {name: score.ap50_area for name, score in scores.items()}
    unsure = [name for name in aps if scores[name].objects < SURE_OBJECTS]
    judged = [name for name in aps if name not in unsure or aps[name] < NEAR_ZERO]
    weak = sorted((name for name in judged if aps[name] < GOOD_ENOUGH), key=aps.__getitem__)
    told = [name for rank, name in enumerate(weak) if rank < WEAKEST or aps[name] < NEAR_ZERO]
    for name in told:
        score = f"AP50 {aps[name]:.2f}"
        verdict = f"scores near 0 ({score})" if aps[name] < NEAR_ZERO else score
        yield f"{name}: {verdict}: {_cause(analysis, analysis.classes.index(name), training)}"
    if others := ", ".join(f"{name} {aps[name]:.2f}" for name in weak[len(told) :]):
        yield f"The next weakest by AP50: {others}"
    if judged and not weak:
        yield f"No class that can be judged has an AP50 under {GOOD_ENOUGH}"
    if training:
        scarce = scarce_classes(training.data)
        yield from (line for name, line in scarce.items() if name not in told)
        unsure += analysis.scores.without_truth
    if unsure:
        counts = (f"{name} {scores[name].objects if name in scores else 0}" for name in unsure)
        yield f"Too few objects to trust a score or a threshold; label more: {', '.join(counts)}"


def _cause(analysis: Analysis, label: int, training: Training | None) -> str:
    """The likeliest reason for a class's low score, and its remedy."""
    score = analysis.scores.per_class[analysis.classes[label]]
    objects = _objects(training.data) if training else Labels()
    own = objects[objects.labels == label]
    if training and len(own) < FEW_OBJECTS:
        return f"it has few training objects, {len(own)}; label more"
    taken_for = analysis.confusion[label, :-1] * (np.arange(len(analysis.classes)) != label)
    if taken_for.max() >= max(score.objects / 4, 2):
        return (
            f"{taken_for.max():,} of its {score.objects:,} are taken for "
            f"{analysis.classes[taken_for.argmax()]}; check both classes' labels"
        )
    if training:
        width = training.scale * np.median(
            MiddleLines.from_corners(own.corners).lengths.min(axis=1)
        )
        images = sum(label in image.objects.labels for image in training.data.train)
        counts = np.bincount(objects.labels)
        if width < THIN:
            return f"its objects are only {width:.1f} px wide as the network sees them"
        if images < FEW_IMAGES <= len(training.data.train):
            return f"its {len(own):,} training objects are in only {images} images; label others"
        if (steps := training.curve.final.step) < SHORT_RUN:
            return f"{steps:,} steps are too few to tell why; give more time"
        if len(own) < (usual := np.median(counts[counts > 0])) / 2:
            return f"it has {len(own):,} training objects to a typical {usual:,.0f}; label more"
        if score.ap50_area < NEAR_ZERO:
            return f"{steps:,} steps did not learn it; give more time, or check its labels"
    missed = score.objects - analysis.confusion[label, label]
    alarms = analysis.confusion[:, label].sum() - analysis.confusion[label, label]
    remedy = "images of what misleads it" if alarms > missed else "more objects like those"
    return f"{alarms:,} false alarms, and {missed:,} of {score.objects:,} missed; label {remedy}"


def _on_labels(analysis: Analysis, suspects: Mapping[Doubt, Sequence[Mistake]]) -> str:
    if suspects:
        kinds = "; ".join(f"{doubt.value}: {len(places):,}" for doubt, places in suspects.items())
        return f"Check the labels that look wrong or missing, which the report shows ({kinds})"
    if any(score.ap50_area >= TRUSTED_AP for score in analysis.scores.per_class.values()):
        return "No label of these images looks wrong or missing"
    return f"The model cannot judge the labels until a class reaches an AP50 of {TRUSTED_AP}"
