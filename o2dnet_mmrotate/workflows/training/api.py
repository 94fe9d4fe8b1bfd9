"""Training from Python."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from ...core.errors import InputError
from ...detector import Detector
from . import job

AnyPath = str | os.PathLike


def train(
    data: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    model: AnyPath = job.Options.model,
    bands: Sequence[int] | None = None,
    upright: bool = False,
    orient: bool = False,
    pretrained: bool = True,
    classes: Sequence[str] | None = None,
    labels: str | None = None,
    only: Sequence[str] = (),
) -> Detector:
    """Train as ``o2dnet train`` does, and give the model. Progress and notes go to standard error.

    Args:
        data: A data set's folder or YAML, or several, whose classes join by name.
        out: The folder for the model and its report. An unfinished run goes on in it.
        minutes, steps: One of them: the time for the whole job, by default 30 minutes; or steps
            to take, however long they last.
        model: tiny, medium, mobilenet, r18, r50, or a checkpoint to fine-tune.
        bands: Up to three to read, counted from 1.
        upright: Never turn or flip the images, as text and photographs need.
        orient: Learn oriented boxes from horizontal labels.
        pretrained: Start from ImageNet weights, which are downloaded once.
        classes: The data's classes in order. Any other is an error.
        labels: Of several sets of labels, part of the wanted one's path, or its format.
        only: Learn only these classes; the others become background.
    """
    started = time.monotonic()
    if minutes is not None and steps is not None:
        raise InputError("give minutes or steps, and not both")
    options = job.Options(
        minutes=job.Options.minutes if minutes is None else minutes,
        steps=steps,
        seed=seed,
        model=os.fspath(model),
        bands=tuple(bands) if bands else None,
        upright=upright,
        orient=orient,
        pretrained=pretrained,
        classes=_names(classes or ()) or None,
        labels=labels,
        only=_names(only),
    )
    roots = [Path(root) for root in ([data] if isinstance(data, (str, os.PathLike)) else data)]
    job.train(roots, Path(out), options, started, _say)
    from ...plugin.engine.network import has_gpu

    return Detector.load(Path(out, job.MODEL if has_gpu() else job.EXPORTED))


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _say(line: str) -> None:
    print(f"note: {line}", file=sys.stderr)
