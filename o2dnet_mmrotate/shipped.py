"""The configs and models that come with the package."""

from __future__ import annotations

import os
from pathlib import Path

from .core.errors import InputError

PACKAGE = Path(__file__).parent
MODELS = PACKAGE / "models"


def config_folder() -> Path:
    """A built package holds the configs; in a checkout they lie beside it."""
    built = PACKAGE / ".mim" / "configs"
    return built if built.is_dir() else PACKAGE.parent / "configs"


def config_path(name: str) -> str:
    """The file of a config such as ``o2dnet_tiny_dota``, for mim or for ``_base_``."""
    path = config_folder() / f"{name.removesuffix('.py')}.py"
    if not path.is_file():
        raise InputError(f"no config is named {name!r}; `o2dnet config` lists them")
    return str(path)


def model_path(model: str | os.PathLike) -> Path:
    """A file, or else the shipped model of that name."""
    if Path(model).is_file():
        return Path(model)
    shipped = {path.stem: path for path in MODELS.glob("*.onnx")}
    if (name := str(model).lower()) not in shipped:
        raise InputError(f"{model}: no such file, and no shipped model ({', '.join(shipped)})")
    return shipped[name]


def checkpoint_path(model: str) -> Path | None:
    """The checkpoint that a name stands for, if there is one."""
    path = Path(model)
    return path if path.is_file() and path.suffix.lower() != ".onnx" else None
