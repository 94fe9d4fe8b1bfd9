"""The steps of ``o2dnet train``, within the time given."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import delete, write_text
from ...core.objects import PLAIN
from ...core.ownership import OutputFolder
from ...formats.reading import read_labelled_set
from ...reports.advice import Training, scarce_classes
from ...reports.page import Report
from ...sampling.images import LabelledImage, are_horizontal
from ...sampling.training_set import TrainingSet
from ...scoring.dota import DotaScores
from ..progress import progress
from . import validation
from .curve import SHARE_OF_TIME, Recorder
from .folder import (
    CONFIG,
    EXPORTED,
    LOG,
    MODEL,
    REPORT,
    START,
    VALIDATED,
    claim,
    fingerprint,
    publishing,
)
from .validation import Validation

VAL_SHARE = 0.1
MOST_FOR_VALIDATION, LEAST_FOR_VALIDATION = 0.2, 10  # a share of the time given, and seconds
CLOSING_SECONDS = 6  # for exporting, the report and leaving
SAVE_SECONDS = 30  # the most that a kill can cost
NO_VALIDATION = "no images could be spared for validation, so there is no score and no report"
Say = Callable[[str], None]


@dataclass(frozen=True)
class Options:
    """The options of ``o2dnet train``."""

    minutes: float = 30
    steps: int | None = None  # in place of the minutes, so that the clock decides nothing
    seed: int = 0
    model: str = "tiny"  # a network's name, or an earlier model to fine-tune
    bands: Sequence[int] | None = None
    upright: bool = False
    orient: bool = False
    pretrained: bool = True
    classes: Sequence[str] | None = None
    labels: str | None = None
    only: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not 0 < self.minutes < math.inf:
            raise InputError(f"minutes must be above 0, not {self.minutes!r}")
        if self.steps is not None and not (isinstance(self.steps, Integral) and self.steps > 0):
            raise InputError(f"steps must be a whole number above 0, not {self.steps!r}")
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**31):
            raise InputError(f"the seed must be from 0 to {2**31 - 1}, not {self.seed!r}")
        if self.orient and self.upright:
            raise InputError("--orient learns by turning the images, which --upright forbids")

    @property
    def seconds(self) -> float:
        """The time for the whole job."""
        return math.inf if self.steps else 60 * self.minutes


def train(
    roots: Sequence[Path], out: Path, options: Options, started: float, say: Say
) -> DotaScores | None:
    """Train on the data sets and write the model to ``out``. Gives the validation scores, if any.

    ``started`` is when the clock began, by ``time.monotonic``. ``say`` gets notes for the user.
    """
    data, is_text = _read(roots, out, options, say)
    from ...plugin.engine import budget, fitting

    imagery = data.fitted_imagery(options.bands)
    run = fitting.Run(
        fitting.starting_point(options.model, pretrained=options.pretrained),
        data,
        imagery,
        reading=_dataset_options(roots, options),
        mosaic={"upright": options.upright or is_text, "orient": options.orient},
        seed=options.seed,
    )
    say(
        f"{sum(len(image.objects) for image in data.train):,} objects to learn, at scale "
        + " and ".join(f"{run.plan.scale * factor:.2g}" for factor in run.plan.levels.factors)
        + f"; {len(data.train):,} images to train on, {len(data.val):,} to validate on"
    )
    identity = fingerprint(data, {**asdict(options), "minutes": 0})  # time may differ on resuming
    with claim(out, identity, say) as folder:
        recorder = Recorder(out / LOG)
        with progress(None, "%", 100) as bar:

            def report(step: int, done: float, loss: float) -> None:
                recorder.record(step, done, loss, run.runner.model)
                bar.set_postfix_str(f"step {step}, loss {loss:.2f}", refresh=False)
                bar.update(int(100 * done) - bar.n)

            save_every = min(options.seconds / 20, SAVE_SECONDS)
            hook = budget.BudgetHook(budget.steps_budget(options.steps or 1), report, save_every)
            run.prepare(out / LOG, out / START, hook)
            scored = data.val
            if not options.steps:
                scored, reserve = _within_time(run, data, imagery, options.seconds, say)
                hook.budget = budget.time_budget(started + options.seconds - reserve)
            with publishing(folder, say) as staged:
                trained = run.fit(staged / CONFIG)
        spare = SHARE_OF_TIME * (time.monotonic() - started)

        def training(final: Validation) -> Training:
            curve = recorder.curve(final, data.train, run.runner.iter, spare)
            return Training(data, run.plan.scale, curve)

        as_hulls = options.orient or not are_horizontal(data.train)
        scores = _finish(trained, scored, training, folder, say, as_hulls=as_hulls)
        delete(trained)
        recorder.clear()
    return scores


def _read(roots: Sequence[Path], out: Path, options: Options, say: Say) -> tuple[TrainingSet, bool]:
    """The data, and whether it is text."""
    if out.resolve() in map(Path.resolve, roots):
        raise InputError(f"{out}: is the data set itself; give a new folder")
    sets = [
        read_labelled_set(
            root, classes=options.classes, label_folder=options.labels, splits=("train", "val")
        )
        for root in roots
    ]
    for problem in (problem for each in sets for problem in each.problems):
        say(problem)
    data = TrainingSet.of(sets, VAL_SHARE, options.only)
    if not any(len(image.objects) for image in data.train):
        raise InputError("the training images have no labelled object")
    for line in [*data.notes, *scarce_classes(data).values()]:
        say(line)
    if are_horizontal(data.train) and not (options.orient or options.upright):
        say("the labels are horizontal, and so the boxes will be; --orient learns oriented ones")
    return data, any(each.format == "icdar" for each in sets)


def _dataset_options(roots: Sequence[Path], options: Options) -> dict[str, Any]:
    """``OrientedDataset``'s options that read the same data."""
    paths = [str(root.absolute()) for root in roots]
    return {
        "data_root": paths if len(paths) > 1 else paths[0],
        "val_share": VAL_SHARE,
        "label_folder": options.labels,
        "only": list(options.only),
        **({"metainfo": {"classes": list(options.classes)}} if options.classes else {}),
    }


def _within_time(
    run: Any, data: TrainingSet, imagery: Any, seconds: float, say: Say
) -> tuple[list[LabelledImage], float]:
    """The images to validate on, and the seconds to keep for that and for closing."""
    pace = run.seconds_a_pixel()
    costs = [validation.seconds_for(image, imagery, run.plan, pace) for image in data.val]
    allowed = max(MOST_FOR_VALIDATION * seconds, LEAST_FOR_VALIDATION)
    chosen = validation.affordable(costs, allowed)
    if len(chosen) < len(costs):
        say(f"there is time to validate on {len(chosen):,} of those; {VALIDATED} will list them")
    reserve = CLOSING_SECONDS + SHARE_OF_TIME * seconds + sum(costs[index] for index in chosen)
    return [data.val[index] for index in chosen], reserve


def _finish(
    trained: Path,
    images: Sequence[LabelledImage],
    training: Callable[[Validation], Training],
    folder: OutputFolder,
    say: Say,
    *,
    as_hulls: bool,
) -> DotaScores | None:
    """Validate on ``images``, choose the thresholds, and write the report and the models."""
    from ...plugin.engine.checkpoints import open_checkpoint, save_model
    from ...plugin.engine.export import write_onnx

    model, settings = open_checkpoint(trained)
    scores, advice = None, [NO_VALIDATION]
    with publishing(folder, say) as staged:
        if any((image.labels.difficulty == PLAIN).any() for image in images):
            final = Validation(model, settings, images, as_hulls=as_hulls)
            scores, settings = final.analysis.scores, final.settings
            paths = {name: image.path for name, image in final.images.items()}
            advice = Report(
                "Validation",
                final.analysis,
                paths,
                imagery=settings.imagery,
                notes=final.notes,
                training=training(final),
            ).write(staged / REPORT)
            write_text(staged / VALIDATED, "".join(f"{name}\n" for name in paths))
        write_onnx(model, settings, staged / EXPORTED)
    with folder.staging() as stage:  # last, as it marks the run as finished
        save_model(stage.path / MODEL, model.state_dict(), settings)
    if stage.conflicts:
        raise InputError(stage.conflicts[0])
    for line in advice:
        say(line)
    return scores
