"""The subcommand that detects and scores in one step."""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from .options import MODEL_HELP, add_bands, add_command, add_data, add_device, add_json, tell

REPORT = Path("evaluation.html")


def add_to(commands: Any) -> None:
    """Add evaluate."""
    parser = add_command(commands, "evaluate", evaluate)
    parser.add_argument("models", metavar="MODEL", nargs="+", help=MODEL_HELP)
    add_data(parser)
    parser.add_argument(
        "--split", choices=["train", "val", "test"], help="default: the last of these with labels"
    )
    add_json(parser)
    parser.add_argument(
        "--report",
        type=Path,
        nargs="?",
        const=REPORT,
        metavar="FILE.html",
        help=f"also write a report with advice and pictures (default name: {REPORT}); "
        "those of several models are numbered",
    )
    add_bands(parser)
    add_device(parser)


def evaluate(options: Namespace) -> None:
    """score one model on a labelled data set, or several side by side"""
    from ..detector import Detector
    from ..reports.evaluation import side_by_side
    from ..workflows import evaluate as work

    detectors = {
        model: Detector.load(model, device=options.device, bands=options.bands)
        for model in options.models
    }
    data = work.ScoredSplit.read(options.data, options.split, options.classes, options.labels)
    tell(data.notes)
    results, is_alone = {}, len(options.models) == 1
    for number, (model, detector) in enumerate(detectors.items(), start=1):
        if (page := options.report) and not is_alone:
            page = page.parent / f"{page.stem}-{number}{page.suffix}"
        results[model] = work.evaluate(detector, data, page)
        notes = results[model].notes[len(data.notes) :] + [f"wrote {page}"] * bool(page)
        tell(notes, "note" if is_alone else model)
    if options.json:
        figures = [{"model": model, **results[model].to_dict()} for model in options.models]
        print(json.dumps(figures[0] if is_alone else figures, indent=1))
    else:
        print(results[options.models[0]] if is_alone else side_by_side(results))
