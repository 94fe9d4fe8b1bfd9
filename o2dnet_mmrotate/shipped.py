"""The configs and models that come with the package."""

from __future__ import annotations

import json
import os
import shlex
from importlib.util import find_spec
from pathlib import Path

from .core.errors import InputError

PACKAGE = Path(__file__).parent
MODELS = PACKAGE / "models"
SEPARATE = {"aerial-dota": "o2dnet_aerial_dota"}  # models with a package of their own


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
    if path := _shipped(model, ".onnx"):
        return path
    names = ", ".join([*(path.stem for path in MODELS.glob("*.onnx")), *SEPARATE])
    raise InputError(f"{model}: no such file, and no shipped model ({names})")


def checkpoint_path(model: str) -> Path | None:
    """The checkpoint that a file's or a shipped model's name stands for, if there is one."""
    if Path(model).is_file():
        return None if Path(model).suffix.lower() == ".onnx" else Path(model)
    return _shipped(model, ".pth")


def _shipped(model: str | os.PathLike, suffix: str) -> Path | None:
    name, folder = str(model).lower(), MODELS
    if name in SEPARATE:
        if not ((spec := find_spec(SEPARATE[name])) and spec.origin):
            raise InputError(
                f"{name} is a package of its own, since DOTA's terms are academic use only; "
                f"add it with: pip install {shlex.quote(_requirement(name))}"
            )
        folder = Path(spec.origin).parent
    return next((path for path in folder.glob(f"*{suffix}") if path.stem == name), None)


def _requirement(name: str) -> str:
    """Where pip finds a model's package: where this one came from, or else in a clone."""
    from importlib import metadata  # slow to load

    try:
        source = json.loads(
            metadata.distribution("o2dnet-mmrotate").read_text("direct_url.json") or "{}"
        )
    except metadata.PackageNotFoundError:
        source = {}
    if vcs := source.get("vcs_info"):
        return f"{vcs['vcs']}+{source['url']}@{vcs['commit_id']}#subdirectory=packages/{name}"
    return f"{source['url'] if 'dir_info' in source else '.'}/packages/{name}"
