"""The subcommand that draws the method at work."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from .options import add_command, add_device, add_reading, tell


def add_to(commands: Any) -> None:
    """Add explain."""
    parser = add_command(commands, "explain", explain)
    parser.add_argument("model", metavar="MODEL", type=Path, help="a model, or a config (.py)")
    parser.add_argument("image", metavar="IMAGE", type=Path)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.png")
    parser.add_argument("--data", type=Path, help="for a config: the data set that labels IMAGE")
    add_reading(parser)
    parser.add_argument(
        "--window", type=int, nargs=4, metavar=("X", "Y", "W", "H"), help="default: the middle"
    )
    add_device(parser)


def explain(options: Namespace) -> None:
    """draw a model's heatmaps, votes and middle lines, or a config's drift regions"""
    from ..detector import Detector
    from ..workflows.explain import explain_config, explain_model
    from .data_commands import read_data

    if options.out.resolve() == options.image.resolve():
        raise InputError(f"{options.out}: is the image itself; give another --out")
    if (options.model.suffix == ".py") != bool(options.data):
        raise InputError("give a model alone, or a config with --data")
    if options.data:
        data = read_data(options)
        tell(data.problems)
        with redirect_stdout(sys.stderr):  # MMEngine prints as it reads a config
            explain_config(options.model, data, options.image, options.window, options.out)
    else:
        detector = Detector.load(options.model, device=options.device)
        explain_model(detector, options.image, options.window, options.out)
    print(f"Wrote {options.out}")
