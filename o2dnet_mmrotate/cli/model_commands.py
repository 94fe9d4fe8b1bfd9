"""Subcommands that train or run a model."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

from .options import add_command, add_scales
from .result_commands import add_submission, report_submission, submission_of


def add_to(commands: Any) -> None:
    parser = add_command(commands, "demo", demo)
    parser.add_argument("--out", type=Path, default=Path("demo"), help="a folder (default: demo)")

    parser = add_command(commands, "submit", submit)
    parser.add_argument("model", metavar="MODEL", type=Path, help="a checkpoint")
    parser.add_argument("images", metavar="IMAGES", type=Path, help="a folder of whole scenes")
    add_submission(parser)
    add_scales(parser)
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def demo(options: Namespace) -> None:
    """train, score and draw on generated scenes"""
    from ..reports.tables import dota_table
    from ..workflows.demo import MODEL, PICTURE, demo

    print("Training a small model from scratch on generated scenes", flush=True)
    scores = demo(options.out)
    print(dota_table(scores, tiles=False))
    print(f"Held-out mAP: {scores.summary['map_area']:.3f}")
    print(f"Saved {options.out / PICTURE} and {options.out / MODEL}")


def submit(options: Namespace) -> None:
    """detect in DOTA's test scenes and write the evaluation server's zip"""
    from ..workflows.submit import submit

    submission = submission_of(options)
    submit(options.model, options.images, submission, scales=options.scales, device=options.device)
    report_submission(submission.path, submission.version)
