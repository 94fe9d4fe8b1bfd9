"""JSON and YAML files, with errors that name the place."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from ...core.errors import InputError
from ...core.files import read_text


def read_json(path: Path) -> Any:
    """The document in a JSON file."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply") from None


def read_yaml(path: Path) -> Any:
    """The document in a YAML file. Values stay text, so a class "no" or "007" keeps its name."""
    try:
        return yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", error)
        raise InputError(
            f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {cause}"
        ) from None
    except RecursionError:
        raise InputError(f"{path}: the YAML is nested too deeply") from None


@contextmanager
def expecting(what: str, where: object) -> Iterator[None]:
    """Turn a document's missing or mistyped field into a message."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{where}: not {what}: {error} is missing") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{where}: not {what}: {error}") from None
