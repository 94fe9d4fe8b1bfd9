"""Subcommands that work on results."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from .options import add_command, add_data, add_dota_version, add_json, tell

if TYPE_CHECKING:
    from ..formats.results.submission import Submission


def add_to(commands: Any) -> None:
    """Add ``score``, ``merge`` and ``check-submission``."""
    parser = add_command(commands, "score", score)
    add_data(parser, "TRUTH")
    parser.add_argument("results", metavar="RESULTS", type=Path, help="a folder or zip")
    parser.add_argument("--protocol", choices=["dota", "icdar"], default="dota")
    parser.add_argument(
        "--split", choices=["train", "val", "test"], help="default: the only one that RESULTS fits"
    )
    parser.add_argument(
        "--scenes",
        type=Path,
        metavar="FILE",
        help="score only the images listed, one a line (default: RESULTS/scenes.txt, or all)",
    )
    add_json(parser)
    parser.add_argument(
        "--report",
        type=Path,
        metavar="FILE.html",
        help="also write a report with advice and pictures",
    )

    parser = add_command(commands, "merge", merge)
    parser.add_argument("saved", metavar="FILE.tiles.npz", type=Path)
    add_submission(parser)

    parser = add_command(commands, "check-submission", check_submission)
    parser.add_argument("zip", metavar="FILE.zip", type=Path)
    add_dota_version(parser)


def add_submission(parser: ArgumentParser) -> None:
    """Add the options that describe a submission."""
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.zip")
    parser.add_argument(
        "--task", type=int, choices=[1, 2], default=1, help="1: oriented (default); 2: horizontal"
    )
    add_dota_version(parser)


def submission_of(options: Namespace) -> Submission:
    """The submission that the options describe."""
    from ..formats.results.submission import Submission

    return Submission(options.out, options.task, options.dota_version)


def report_submission(path: Path, version: str | None) -> None:
    """Check a zip, and print what it holds."""
    from ..workflows.check_submission import check_submission

    checked = check_submission(path, version)
    if checked.empty_files:
        tell([f"empty, with no detection: {', '.join(checked.empty_files)}"], "warning")
    print(
        f"{path} is a well-formed Task {checked.task} submission for DOTA v{checked.version}: "
        f"{checked.detections:,} detections in {checked.scenes:,} scenes"
    )


def score(options: Namespace) -> None:
    """score result files by the official protocol"""
    from ..workflows.score import Truth, score_task1, score_text

    truth = Truth(options.data, options.split, options.labels, options.classes, options.scenes)
    if options.protocol == "dota":
        report = score_task1(truth, options.results, options.report)
    elif options.report:
        raise InputError("--report needs scores to rank by, which ICDAR results have not")
    else:
        report = score_text(truth, options.results)
    tell(report.notes)
    print(json.dumps(report.figures, indent=1) if options.json else report.text)


def merge(options: Namespace) -> None:
    """write a submission from saved tile results, with no inference"""
    from ..workflows.submit import merge

    merge(options.saved, submission_of(options))
    report_submission(options.out, options.dota_version)


def check_submission(options: Namespace) -> None:
    """check a zip as DOTA's server would read it"""
    report_submission(options.zip, options.dota_version)
