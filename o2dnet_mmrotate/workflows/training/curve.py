"""Record a run as it goes, and afterwards score it at each quarter, in little of its time."""

from __future__ import annotations

import copy
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.objects import PLAIN
from ...detector import Detector
from ...reports.learning import LearningCurve, Point
from ...sampling.images import LabelledImage
from ...scoring.dota import score_dota
from ..evaluate import truth_of
from .validation import Validation, affordable, named, pixels_of

SHARE_OF_TIME = 0.02
PASSES = 8  # what all the scoring costs an image, in passes of the final validation
LEAST_OBJECTS = 20  # fewer give noise
ROW = re.compile(r"^(\d+),(-?\d+\.\d+)$", re.MULTILINE)


class Recorder:
    """Keeps each step's loss and each quarter's weights in a run's log, so a kill loses neither."""

    def __init__(self, log: Path) -> None:
        self.loss_file, self.quarters = log / "loss.csv", log / "quarters"

    def record(self, step: int, done: float, loss: float, model: Any) -> None:
        """Note a finished step. ``done`` is the share of the run, from 0 to 1."""
        with self.loss_file.open("a") as file:
            file.write(f"{step},{loss:.5f}\n")
        if 0 < (quarter := int(4 * done)) < 4 and not (self.quarters / f"{quarter}.pth").exists():
            from ...plugin.engine.checkpoints import save_weights

            save_weights(self.quarters / f"{quarter}.pth", model.state_dict(), step=step)

    def losses(self, steps: int) -> FloatArray:
        """(N, 2): step and loss. Of a step that a kill undid, the later try counts."""
        text = self.loss_file.read_text() if self.loss_file.exists() else ""
        rows = {int(step): float(loss) for step, loss in ROW.findall(text) if int(step) <= steps}
        return np.array(sorted(rows.items())).reshape(-1, 2)

    def clear(self) -> None:
        """Delete the quarters' weights."""
        shutil.rmtree(self.quarters, ignore_errors=True)

    def curve(
        self, final: Validation, train: Sequence[LabelledImage], steps: int, seconds: float
    ) -> LearningCurve:
        """The losses, and the scores that can be had in about ``seconds``."""
        deadline = time.monotonic() + seconds
        pixels = seconds / PASSES / final.seconds_a_pixel
        curve = LearningCurve(self.losses(steps), Point.of(steps, final.analysis.scores))

        def point(step: int, images: Mapping[str, LabelledImage], results: Mapping) -> Point:
            return Point.of(step, score_dota(truth_of(images), results, final.analysis.classes))

        if images := _some(final.images, pixels):
            points = [point(steps, images, {name: final.analysis.results[name] for name in images})]
            for path in (self.quarters / f"{quarter}.pth" for quarter in (2, 3, 1)):
                if path.exists() and time.monotonic() < deadline:
                    step, detector = _as_it_was(path, final)
                    if step < steps:
                        points.append(point(step, images, final.detect(detector, images)[0]))
            curve = replace(curve, points=sorted(points) if len(points) > 1 else [])
        if time.monotonic() < deadline and (images := _some(named(train), pixels)):
            fitted = point(steps, images, final.detect(final.detector, images)[0])
            curve = replace(curve, on_training=fitted)
        return curve


def _some(images: Mapping[str, LabelledImage], pixels: float) -> dict[str, LabelledImage]:
    """A random choice with at most this many pixels; none, if it has too few objects."""
    names, costs = list(images), [pixels_of(image) for image in images.values()]
    chosen = {names[index]: images[names[index]] for index in affordable(costs, pixels)}
    objects = sum((image.labels.difficulty == PLAIN).sum() for image in chosen.values())
    fits = sum(map(pixels_of, chosen.values())) <= pixels
    return chosen if fits and objects >= LEAST_OBJECTS else {}


def _as_it_was(path: Path, final: Validation) -> tuple[int, Detector]:
    from ...plugin.engine.checkpoints import read_checkpoint
    from ...plugin.engine.network import TorchNetwork

    saved, model = read_checkpoint(path), copy.deepcopy(final.model)
    model.load_state_dict({name: saved["state_dict"][name] for name in model.state_dict()})
    return saved["step"], Detector(TorchNetwork(model, final.detector.settings))
