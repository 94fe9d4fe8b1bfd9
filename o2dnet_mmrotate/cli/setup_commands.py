"""Subcommands about the installation."""

from __future__ import annotations

from argparse import Namespace
from functools import partial
from typing import Any

from ..core.errors import InputError
from ..shipped import config_folder, config_path
from .options import add_command


def add_to(commands: Any) -> None:
    """Add doctor and config."""
    parser = add_command(commands, "doctor", doctor)
    parser.add_argument("--fix", action="store_true", help="install what is missing")

    parser = add_command(commands, "config", config)
    parser.add_argument("name", metavar="NAME", nargs="?", help="such as o2dnet_tiny_dota")


def doctor(options: Namespace) -> None:
    """check that this environment can train"""
    from ..workflows.doctor.repair import repair
    from ..workflows.doctor.report import diagnose

    if options.fix:
        repair(partial(print, flush=True))
    diagnosis = diagnose()
    print(*diagnosis.lines, sep="\n", flush=True)
    if diagnosis.remedies:
        raise InputError(
            "\n  ".join(["not ready to train; to repair it, run:", *diagnosis.remedies])
        )


def config(options: Namespace) -> None:
    """list the configs that come with the package, or print the path of one"""
    if options.name:
        print(config_path(options.name))
        return
    for path in sorted(config_folder().rglob("*.py")):
        if path.parent.name != "_base_":
            print(path.relative_to(config_folder()).with_suffix("").as_posix())
