"""Subcommands that read a labelled data set."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from .options import add_bands, add_command, add_data, add_scales, positive, tell

if TYPE_CHECKING:
    from ..formats.records import LabelledSet


def add_to(commands: Any) -> None:
    """Add inspect, convert and prepare."""
    parser = add_command(commands, "inspect", inspect)
    add_data(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--sheet", type=Path, metavar="FILE.png", help="draw a contact sheet")
    parser.add_argument(
        "--config",
        type=Path,
        help="say how many labels this config could recover (default: o2dnet_hg104_dota.py)",
    )

    parser = add_command(commands, "convert", convert)
    add_data(parser)
    parser.add_argument(
        "--to",
        required=True,
        type=lambda text: text.lower().removesuffix("-obb"),
        choices=["dota", "yolo", "coco", "labelme"],
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new folder")

    parser = add_command(commands, "prepare", prepare)
    add_data(parser)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--size", type=int, default=800, help="in pixels (default: 800)")
    parser.add_argument("--overlap", type=int, help="in pixels (default: a quarter of the size)")
    add_scales(parser)
    add_bands(parser)
    parser.add_argument("--workers", type=positive(int), help="default: one a core, at most 8")


def read_data(options: Namespace, **which: Any) -> LabelledSet:
    """Read the data set that DATA, ``--classes`` and ``--labels`` give."""
    from ..formats.reading import read_labelled_set

    return read_labelled_set(
        options.data, classes=options.classes, label_folder=options.labels, **which
    )


def _read_to_copy(options: Namespace) -> LabelledSet:
    if options.out.resolve().is_relative_to(options.data.resolve()):
        raise InputError(f"{options.out}: lies inside the data set; give a folder outside it")
    data = read_data(options)
    tell(data.problems)
    return data


def inspect(options: Namespace) -> None:
    """count and check a data set's images and labels"""
    from ..runtime.ceiling import Encoding
    from ..workflows import inspect as work

    data, encoding = read_data(options), Encoding()
    if options.config:
        from ..plugin.engine.configs import Targets

        with redirect_stdout(sys.stderr):  # MMEngine prints as it reads a config
            encoding = Targets(options.config, data).encoding()
    report = work.inspect(data, encoding)
    config_name = options.config.name if options.config else "o2dnet_hg104_dota.py"
    if options.sheet:
        work.write_contact_sheet(data, options.sheet)
    print(json.dumps(report, indent=1) if options.json else work.describe(report, config_name))


def convert(options: Namespace) -> None:
    """write a data set in another format"""
    from ..workflows.convert import convert

    done = convert(_read_to_copy(options), options.to, options.out)
    tell(done.account.problems())
    print(f"Wrote {done.written:,} samples to {options.out}")


def prepare(options: Namespace) -> None:
    """cut scenes into tiles; run it again to resume"""
    from ..workflows.prepare import Tiling, prepare

    data = _read_to_copy(options)
    overlap = options.size // 4 if options.overlap is None else options.overlap
    tiling = Tiling(options.size, overlap, tuple(sorted({*options.scales})), options.bands)
    done = prepare(data, options.out, tiling, options.workers)
    tell(done.notes)
    print(f"{options.out} holds the tiles of {done.scenes:,} scenes ({done.cut_now:,} cut now)")
