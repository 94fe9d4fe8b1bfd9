"""The ``o2dnet`` command. Each subcommand imports its own work, so that ``--help`` is quick."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from ..core.errors import InputError
from ..core.memory import reuse_freed_memory
from . import (
    data_commands,
    evaluate_command,
    explain_command,
    model_commands,
    result_commands,
    setup_commands,
    training_commands,
)

TRAINING_STACK = {"torch", "torchvision", "timm", "mmengine", "mmcv", "mmdet", "mmrotate", "onnx"}


def build_parser() -> argparse.ArgumentParser:
    """The parser of every subcommand."""
    parser = argparse.ArgumentParser(
        prog="o2dnet", description="O²-DNet: oriented objects as pairs of middle lines."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (
        training_commands,
        model_commands,
        evaluate_command,
        explain_command,
        data_commands,
        result_commands,
        setup_commands,
    ):
        group.add_to(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own. Gives the exit status."""
    for stream in (sys.stdout, sys.stderr):  # a Windows console or pipe may lack ² and ×
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options = build_parser().parse_args(arguments)
    reuse_freed_memory()
    try:
        _import(options.imports)
        options.run(options)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error))
    except BrokenPipeError:  # the reader, such as head, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ImportError as error:
        package = str(error.name).partition(".")[0]
        if package in TRAINING_STACK and not find_spec(package):
            return _fail(f"this needs {package}, which is not installed; run: o2dnet doctor --fix")
        return _fail(f"a package does not load ({error}); for the remedy, run: o2dnet doctor")
    except KeyboardInterrupt:
        return 130
    return 0


def _import(modules: Sequence[str]) -> None:
    """As a config's ``custom_imports`` does, from the current folder too."""
    sys.path += [os.getcwd()] * bool(modules)
    for module in modules:
        try:
            import_module(module)
        except Exception as error:  # a module is a program, and may raise anything
            raise InputError(f"cannot import {module}: {error}") from None


def _fail(message: str) -> int:
    print(f"o2dnet: error: {message}", file=sys.stderr)
    return 1
