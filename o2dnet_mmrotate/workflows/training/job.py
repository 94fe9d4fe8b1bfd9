"""The steps of ``o2dnet train``, within the time given."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from ...core.objects import PLAIN, Detections, Labels
from ...detector import Detector
from ...formats.imagery_file import write_imagery
from ...formats.labels.dota import write_class_list
from ...formats.reading import read_labelled_set
from ...formats.records import LabelledSet
from ...rasters.raster import read_image
from ...reports.page import write_report
from ...scenes.tiling import as_shown
from ...scoring.analysis import analyse, label_offset
from ...scoring.dota import DotaScores
from ..progress import progress
from .blocks import cut_blocks, cut_validation, with_fewer_empty, write_blocks
from .folder import CONFIG, DATA, EXPORTED, LOG, MODEL, REPORT, claim, fingerprint
from .plan import Plan, make_plan

MIN_BLOCK = 512  # pixels
# Shares of the time given.
STAGING_SHARE, SCORING_SHARE = 0.25, 0.1
SCORED_PIXELS_A_SECOND = 1.5e6  # on a slow CPU
CLOSING_SECONDS = 11
SAVE_SECONDS = 30  # the most that a kill can cost


@dataclass(frozen=True)
class Options:
    minutes: float = 30
    steps: int | None = None  # in place of the minutes, so that the clock decides nothing
    seed: int = 0
    model: str = "tiny"  # a network's name, or an earlier model to fine-tune
    bands: Sequence[int] | None = None
    upright: bool = False
    pretrained: bool = True

    @property
    def seconds(self) -> float:
        return math.inf if self.steps else 60 * self.minutes


def train(
    data: LabelledSet, out: Path, options: Options, started: float, say: Callable[[str], None]
) -> DotaScores | None:
    """``started`` is when the clock began, by ``time.monotonic``. Gives the validation scores."""
    from ...plugin.engine import budget, fitting
    from ...plugin.engine.checkpoints import open_checkpoint, save_model
    from ...plugin.engine.export import write_onnx

    start = fitting.starting_point(options.model, data.classes, pretrained=options.pretrained)
    plan, val_pixels = _stage(data, out, options, start.stride, say)
    recipe = fitting.Recipe(
        data_root=out / DATA,
        crop=plan.crop,
        deep=plan.has_long_objects,
        squares=plan.has_squares,
        turn_share=plan.turn_share,
        upright=options.upright or data.format == "icdar",
        overlap=plan.overlap,
        validate=val_pixels > 0,
        seed=options.seed,
    )
    scoring_seconds = min(SCORING_SHARE * options.seconds, val_pixels / SCORED_PIXELS_A_SECOND)
    allowance = budget.time_budget(started + options.seconds - scoring_seconds - CLOSING_SECONDS)
    if options.steps:
        allowance, scoring_seconds = budget.steps_budget(options.steps), math.inf
    with progress(None, "%", 100) as bar:

        def report(step: int, done: float, loss: float) -> None:
            bar.set_postfix_str(f"step {step}, loss {loss:.2f}", refresh=False)
            bar.update(int(100 * done) - bar.n)

        hook = budget.BudgetHook(allowance, report, min(options.seconds / 20, SAVE_SECONDS))
        trained = fitting.fit(start, recipe, out / CONFIG, out / LOG, hook)

    model, settings = open_checkpoint(trained)
    truth, found, images = _validate(Detector.load(trained), out / DATA, scoring_seconds)
    scores = None
    if any((labels.difficulty == PLAIN).any() for labels in truth.values()):
        offset = label_offset(truth, found)
        found = {name: part.with_corners(part.corners + offset) for name, part in found.items()}
        analysis = analyse(truth, found, data.classes)
        if analysis.scores.mean("ap50_area") > 0:  # with no hit, every threshold is as bad
            settings = replace(
                settings, min_score=analysis.min_score, offset=tuple(offset.tolist())
            )
        title = (
            "Validation" if recipe.validate else "Training images (none to spare for validation)"
        )
        write_report(out / REPORT, title, analysis, images, tiles=False)
        scores = analysis.scores
    write_onnx(model, settings, out / EXPORTED)
    save_model(out / MODEL, model.state_dict(), settings)  # last, as it marks the run finished
    trained.unlink()
    return scores


def _stage(
    data: LabelledSet, out: Path, options: Options, stride: int, say: Callable[[str], None]
) -> tuple[Plan, int]:
    """Write the blocks to train and validate on. Gives the plan, and validation's pixel count."""
    given = {
        split: [
            item for item in data.splits.get(split, []) if item.image and item.labels is not None
        ]
        for split in ("train", "val")
    }
    plan = make_plan(given["train"], options.bands, stride)
    side = max(MIN_BLOCK, round(4 * plan.long_length))
    train, val = (cut_blocks(samples, plan.imagery, side) for samples in given.values())
    if not val:
        train, val = cut_validation(train)
    train = with_fewer_empty(train)
    say(
        f"{plan.objects:,} objects to learn; scale {plan.imagery.scale:g}, "
        f"crops of {plan.crop} px; {len(train):,} images to train on, {len(val):,} to validate on"
    )
    val_pixels = sum(block.tile.width * block.tile.height for block in val)
    wishes = asdict(replace(options, minutes=0))  # a run may go on with more time, or less
    if claim(out, fingerprint([*given["train"], *given["val"]], data.classes, wishes)):
        say(f"going on with the unfinished run in {out}")
        return plan, val_pixels
    budget = STAGING_SHARE * options.seconds
    for split, blocks, share in (("train", train, 0.85), ("val", val, 0.15)):
        if blocks and (
            late := write_blocks(
                blocks, out / DATA / split, plan.imagery, data.classes, share * budget
            )
        ):
            say(f"no time to read {late:,} of the {split} images; give more --minutes")
    write_class_list(out / DATA, data.classes)
    write_imagery(out / DATA, plan.imagery)
    return plan, val_pixels


def _validate(
    detector: Detector, data_root: Path, seconds: float
) -> tuple[dict[str, Labels], dict[str, Detections], dict[str, Path]]:
    """Labels, detections and paths of as many validation images as the time allows."""
    splits = read_labelled_set(data_root).splits
    samples = splits.get("val") or splits["train"]
    deadline = time.monotonic() + max(1.5 * seconds, 2)
    truth, found, images = {}, {}, {}
    for sample in random.Random(0).sample(samples, len(samples)):
        assert sample.image and sample.labels is not None
        pixels: np.ndarray = read_image(sample.image)
        truth[sample.name] = as_shown(sample.labels, (pixels.shape[1], pixels.shape[0]))
        found[sample.name], images[sample.name] = detector.detect_tile(pixels), sample.image
        if time.monotonic() > deadline:
            break
    return truth, found, images
