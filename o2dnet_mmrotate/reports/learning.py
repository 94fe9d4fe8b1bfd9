"""How a run learned, and whether a longer one would do better."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..core.arrays import FloatArray
from ..scoring.dota import DotaScores

SHORT_RUN = 1000  # steps
NEAR_ZERO = 0.1  # AP50
CLEAR_CHANGE = 0.02  # of AP50:95 on the same images
CLEAR_GAP = 0.1  # of AP50 between other images, beyond the noise of their few objects


class Point(NamedTuple):
    """Scores at one step, in which each object weighs the same: a rare class's would be noise."""

    step: int
    ap50: float
    ap50_95: float
    objects: int

    @classmethod
    def of(cls, step: int, scores: DotaScores) -> Point:
        """From each class's scores."""
        rows = scores.per_class.values()
        objects = [row.objects for row in rows]
        means = np.average([(row.ap50_area, row.ap50_95) for row in rows], axis=0, weights=objects)
        return cls(step, float(means[0]), float(means[1]), sum(objects))


@dataclass(frozen=True)
class LearningCurve:
    """A run's losses, and the scores that there was time to take."""

    losses: FloatArray  # (N, 2): step and loss
    final: Point  # on all the validation images
    points: list[Point] = field(default_factory=list)  # on some of them: the last is the end
    on_training: Point | None = None  # the final model, on some training images


def _noise(one: Point, other: Point) -> float:
    """The most that the standard error of the gap between two shares of objects can be."""
    return 0.5 * (1 / one.objects + 1 / other.objects) ** 0.5


def longer_training(curve: LearningCurve) -> str:
    """A verdict on training for longer, with the figures that it rests on."""
    final, fitted = curve.final, curve.on_training
    if fitted and fitted.ap50 - final.ap50 > CLEAR_GAP + _noise(fitted, final):
        return (
            "More labelled images would help more than more time: AP50 is "
            f"{fitted.ap50:.2f} on {fitted.objects:,} training objects, but {final.ap50:.2f} on "
            "validation. Add images like the validation ones."
        )
    if final.step < SHORT_RUN and final.ap50 < NEAR_ZERO:
        return f"Train for longer: {final.step:,} steps have hardly begun to learn."
    if not curve.points:
        if final.step < SHORT_RUN:
            return f"Longer training would probably help: {final.step:,} steps is a short run."
        return (
            "Whether longer training would help is unknown: there was no time to score the run on "
            "its way, and the loss falls in any run. Train for three times as long, and compare."
        )
    end = curve.points[-1]
    half = min(curve.points[:-1], key=lambda point: abs(point.step - end.step / 2))
    change = f"AP50:95 went from {half.ap50_95:.2f} at step {half.step:,} to {end.ap50_95:.2f}"
    if end.ap50_95 - half.ap50_95 > CLEAR_CHANGE:
        return (
            f"Longer training would probably help: {change} at the end. Some of that comes from "
            "the falling learning rate, in any run; one three times as long would show how much."
        )
    if final.step < SHORT_RUN:
        return f"{change} at the end, but so short a run shows little. Try a longer one."
    if final.ap50 < NEAR_ZERO:
        return f"More time is unlikely to help: {change} at the end. Check the labels first."
    return f"Longer training is unlikely to help much: {change} at the end. Add labelled images."
