"""Options and output that several subcommands share."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

DOTA_VERSIONS = ("1.0", "1.5", "2.0")
MODEL_HELP = "a checkpoint, an ONNX file, aerial-dota or ships-sar"


def add_command(commands: Any, name: str, run: Callable[[argparse.Namespace], None]) -> Any:
    """Add a subcommand that calls ``run``, whose docstring is its help."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="first import this module, which registers a model's own components",
    )
    return parser


def add_data(parser: argparse.ArgumentParser, metavar: str = "DATA") -> None:
    """Add a data set's path, ``--classes`` and ``--labels``."""
    parser.add_argument(
        "data",
        metavar=metavar,
        type=Path,
        help="a data set's folder, its YOLO YAML, or one label file for many images",
    )
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    """Add ``--classes`` and ``--labels``."""
    parser.add_argument(
        "--classes",
        type=class_names,
        metavar="A,B,…",
        help="the classes in order; any other is an error (default: from the data)",
    )
    parser.add_argument(
        "--labels",
        metavar="TEXT",
        help="of several sets of labels, read those whose path holds TEXT, such as v1.5, "
        "or else those in the format TEXT",
    )


def class_names(text: str) -> list[str]:
    """An argument type for names between commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def add_scales(parser: argparse.ArgumentParser) -> None:
    """Add ``--scales``."""
    parser.add_argument(
        "--scales",
        type=float,
        nargs="+",
        default=[1.0],
        metavar="S",
        help="cut each scene at these scales (default: 1)",
    )


def add_bands(parser: argparse.ArgumentParser) -> None:
    """Add ``--bands``."""

    def bands(text: str) -> tuple[int, ...]:
        return tuple(map(int, text.replace(",", " ").split()))

    parser.add_argument(
        "--bands", type=bands, metavar="R,G,B", help="up to three bands to read, counted from 1"
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    """Add ``--device``."""
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")


def add_json(parser: argparse.ArgumentParser) -> None:
    """Add ``--json`` for scores."""
    parser.add_argument("--json", action="store_true", help="print unrounded figures as JSON")


def add_dota_version(parser: argparse.ArgumentParser) -> None:
    """Add ``--dota-version``."""
    parser.add_argument(
        "--dota-version",
        choices=DOTA_VERSIONS,
        type=lambda text: text.removeprefix("v"),
        help="default: the earliest that has all the classes",
    )


def positive(kind: type) -> Callable[[str], Any]:
    """An argument type for finite numbers of ``kind`` above 0."""

    def number(text: str) -> Any:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
        return kind(text)

    return number


def seed(text: str) -> int:
    """An argument type for random seeds."""
    if not 0 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"must be from 0 to {2**31 - 1}, not {text}")
    return int(text)


def fraction(text: str) -> float:
    """An argument type for numbers from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"must be from 0 to 1, not {text}")
    return float(text)


def tell(lines: Iterable[str], kind: str = "note") -> None:
    """Print lines on standard error, each after its kind."""
    for line in lines:
        print(f"{kind}: {line}", file=sys.stderr)
