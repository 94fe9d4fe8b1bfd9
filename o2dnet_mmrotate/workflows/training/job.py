"""The steps of ``o2dnet train``, within the time given."""

from __future__ import annotations

import random
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.files import check_writable
from ...core.objects import PLAIN, Detections, Labels
from ...detector import Detector
from ...formats.dota import write_class_list
from ...formats.folders import TRAINING_RUN
from ...formats.imagery_file import write_imagery
from ...formats.reading import read_labelled_set
from ...formats.records import LabelledSet
from ...rasters.raster import read_image
from ...reports.page import write_report
from ...scenes.tiling import as_shown
from ...scoring.analysis import analyse, label_offset
from ...scoring.dota import DotaScores
from ..progress import progress
from .blocks import cut_blocks, cut_validation, with_fewer_empty, write_blocks
from .plan import Plan, make_plan

MODEL, CONFIG, REPORT, DATA, LOG = "model.pth", "config.py", "report.html", "data", "log"
MIN_BLOCK = 512  # pixels
# Shares of the time given.
STAGING_SHARE, SCORING_SHARE = 0.25, 0.1
SCORED_PIXELS_A_SECOND = 1.5e6  # on a slow CPU
CLOSING_SECONDS = 8


@dataclass(frozen=True)
class Options:
    minutes: float = 30
    model: str = "r18"  # a network's name, or an earlier model to fine-tune
    bands: Sequence[int] | None = None
    upright: bool = False
    pretrained: bool = True


def train(
    data: LabelledSet, out: Path, options: Options, started: float, say: Callable[[str], None]
) -> DotaScores | None:
    """``started`` is when the clock began, by ``time.monotonic``. Gives the validation scores."""
    seconds = options.minutes * 60
    from ...plugin.engine import fitting
    from ...plugin.engine.checkpoints import open_checkpoint, save_model

    start = fitting.starting_point(options.model, data.classes, pretrained=options.pretrained)
    plan, val_pixels = _stage(data, out, options, say)
    recipe = fitting.Recipe(
        data_root=out / DATA,
        crop=plan.crop,
        deep=plan.has_long_objects,
        squares=plan.has_squares,
        turn_share=plan.turn_share,
        upright=options.upright or data.format == "icdar",
        overlap=plan.overlap,
        validate=val_pixels > 0,
    )
    scoring_seconds = min(SCORING_SHARE * seconds, val_pixels / SCORED_PIXELS_A_SECOND)
    deadline = started + seconds - scoring_seconds - CLOSING_SECONDS
    with progress(None, "s", max(1, round(deadline - time.monotonic()))) as bar:

        def report(step: int, loss: float) -> None:
            bar.set_postfix_str(f"step {step}, loss {loss:.2f}", refresh=False)
            bar.update(min(bar.total, bar.total - round(deadline - time.monotonic())) - bar.n)

        trained = fitting.fit(start, recipe, out / CONFIG, out / LOG, deadline, report)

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
    save_model(out / MODEL, model.state_dict(), settings)
    trained.unlink()
    return scores


def _claim(out: Path) -> None:
    """Take an empty folder, or clear an unfinished run of ours. Never touch anything else."""
    if (out / MODEL).exists():
        raise InputError(f"{out}: holds a finished model; give another --out")
    if (out / TRAINING_RUN).exists():
        for folder in (DATA, LOG):
            shutil.rmtree(out / folder, ignore_errors=True)
    elif taken := [name for name in (CONFIG, REPORT, DATA, LOG) if (out / name).exists()]:
        raise InputError(f"{out / taken[0]}: is in the way; give another --out")
    check_writable(out / MODEL)
    (out / TRAINING_RUN).touch()


def _stage(
    data: LabelledSet, out: Path, options: Options, say: Callable[[str], None]
) -> tuple[Plan, int]:
    """Write the blocks to train and validate on. Gives the plan, and validation's pixel count."""
    given = {
        split: [
            item for item in data.splits.get(split, []) if item.image and item.labels is not None
        ]
        for split in ("train", "val")
    }
    plan = make_plan(given["train"], options.bands)
    side = max(MIN_BLOCK, round(4 * plan.long_length))
    train, val = (cut_blocks(samples, plan.imagery, side) for samples in given.values())
    if not val:
        train, val = cut_validation(train)
    train = with_fewer_empty(train)
    say(
        f"{plan.objects:,} objects to learn; scale {plan.imagery.scale:g}, "
        f"crops of {plan.crop} px; {len(train):,} images to train on, {len(val):,} to validate on"
    )
    _claim(out)
    budget = STAGING_SHARE * options.minutes * 60
    for split, blocks, share in (("train", train, 0.85), ("val", val, 0.15)):
        if blocks and (
            late := write_blocks(
                blocks, out / DATA / split, plan.imagery, data.classes, share * budget
            )
        ):
            say(f"no time to read {late:,} of the {split} images; give more --minutes")
    write_class_list(out / DATA, data.classes)
    write_imagery(out / DATA, plan.imagery)
    return plan, sum(block.tile.width * block.tile.height for block in val)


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
