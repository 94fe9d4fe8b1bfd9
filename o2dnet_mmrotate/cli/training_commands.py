"""Subcommands that train a model."""

from __future__ import annotations

import time
from argparse import Namespace
from pathlib import Path
from typing import Any

from .options import (
    add_bands,
    add_command,
    add_data,
    class_names,
    positive,
    seed,
    tell,
)


def add_to(commands: Any) -> None:
    """Add demo and train."""
    parser = add_command(commands, "demo", demo)
    parser.add_argument("--out", type=Path, default=Path("demo"), help="a folder (default: demo)")

    parser = add_command(commands, "train", train)
    add_data(parser)
    parser.add_argument(
        "more", metavar="MORE", type=Path, nargs="*", help="more data sets; classes join by name"
    )
    parser.add_argument(
        "--only",
        type=class_names,
        default=[],
        metavar="A,B,…",
        help="learn only these classes; the others become background",
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    length = parser.add_mutually_exclusive_group()
    length.add_argument(
        "--minutes", type=positive(float), default=30, metavar="M", help="in all (default: 30)"
    )
    length.add_argument(
        "--steps", type=positive(int), metavar="N", help="however long they take; repeats exactly"
    )
    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="default: 0")
    parser.add_argument(
        "--model",
        default="tiny",
        help="tiny (default), medium, mobilenet, r18, r50; to fine-tune, aerial-dota or a file",
    )
    add_bands(parser)
    parser.add_argument(
        "--upright", action="store_true", help="never turn or flip: for text and photographs"
    )
    parser.add_argument(
        "--orient", action="store_true", help="learn oriented boxes from horizontal labels"
    )
    parser.add_argument("--no-pretrained", action="store_true", help="download no ImageNet weights")


def demo(options: Namespace) -> None:
    """train, score and draw on generated scenes"""
    from ..workflows.demo import MODEL, PICTURE, demo

    print("Training a small model from scratch on generated scenes", flush=True)
    scores = demo(options.out)
    print(scores)
    print(f"Held-out mAP: {scores.map_area:.3f}")
    print(f"Saved {options.out / PICTURE} and {options.out / MODEL}")


def train(options: Namespace) -> None:
    """train a model on labelled images, with no config"""
    started = time.monotonic()
    from ..reports.tables import dota_table
    from ..workflows.training import job

    chosen = job.Options(
        minutes=options.minutes,
        steps=options.steps,
        seed=options.seed,
        model=options.model,
        bands=options.bands,
        upright=options.upright,
        orient=options.orient,
        pretrained=not options.no_pretrained,
        classes=options.classes,
        labels=options.labels,
        only=options.only,
    )
    roots = [options.data, *options.more]
    scores = job.train(roots, options.out, chosen, started, lambda line: tell([line]))
    if scores:
        print(dota_table(scores, tiles=False))
        print(f"Report: {options.out / job.REPORT}")
    print(f"Model: {options.out / job.MODEL}\nConfig: {options.out / job.CONFIG}")
    print(f"The same model, to detect faster and without torch: {options.out / job.EXPORTED}")
