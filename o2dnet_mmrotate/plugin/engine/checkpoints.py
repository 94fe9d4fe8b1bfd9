"""Saving checkpoints, and opening them without running anything that they hold."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch
from mmengine.registry import DefaultScope
from mmrotate.registry import MODELS

from ...core.errors import InputError
from ...core.files import write_bytes
from ...runtime.settings import SETTINGS_KEY, ModelSettings
from . import old_format

# Options that name files or code to load. A checkpoint has its weights, and needs none of them.
LOADING_OPTIONS = {"init_cfg", "_scope_", "backbone_checkpoint"}
TRAINING_ONLY = {"assigner", "loss_intersection", "loss_line", "train_cfg", "test_cfg"}


def read_checkpoint(path: Path) -> dict:
    """Tensors and plain data alone: a file that holds anything else is refused."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with path.open("rb") as file:
            start = file.read(len(old_format.START))
        if start == old_format.START:
            return dict(old_format.read_old_format(path))
        if not _is_plain_zip(path, start):
            raise ValueError
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of pickle protocols that it goes on to refuse
            return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception:  # damaged bytes can raise anything
        raise InputError(
            f"{path}: not an O²-DNet checkpoint: it is cut off, of another kind, or holds code"
        ) from None


def _is_plain_zip(path: Path, start: bytes) -> bool:
    """Before 2.6, torch runs what a tar or TorchScript file holds, even with ``weights_only``."""
    with zipfile.ZipFile(path) as archive:
        scripted = any(name.lower().endswith("constants.pkl") for name in archive.namelist())
    return start.startswith(b"PK\x03\x04") and not scripted


def open_checkpoint(path: Path) -> tuple[torch.nn.Module, ModelSettings]:
    """The network, on the CPU and ready to predict, and its settings."""
    checkpoint = read_checkpoint(path)
    try:
        plain, weights = checkpoint["meta"][SETTINGS_KEY], checkpoint["state_dict"]
    except (LookupError, TypeError, RuntimeError):
        raise InputError(
            f"{path}: has no O²-DNet settings; they are written by ModelSettingsHook, which "
            "every config here has in default_hooks"
        ) from None
    settings = ModelSettings.from_plain(plain, path)
    try:
        with DefaultScope.overwrite_default_scope("mmrotate"):
            _check_plain(network := _without(without_loading(settings.network), TRAINING_ONLY))
            model = MODELS.build(network)
        # A loss may have weights of its own, which prediction does not need.
        model.load_state_dict({key: item for key, item in weights.items() if ".loss_" not in key})
    except Exception as error:  # any component may object, in any way
        unknown = re.search(r"(\S+) is not in the \S+ registry", str(error))
        cause = unknown and f"{unknown[1]} is not registered; name its module with --import"
        raise InputError(f"{path}: cannot rebuild its network: {cause or error!s:.300}") from None
    return model.eval(), settings


def save_model(path: Path, weights: dict[str, torch.Tensor], settings: ModelSettings) -> None:
    """A checkpoint for prediction alone, which ``mim test`` opens too."""
    meta = {SETTINGS_KEY: settings.to_plain(), "dataset_meta": {"classes": settings.classes}}
    save_weights(path, weights, meta=meta)


def save_weights(path: Path, weights: dict[str, torch.Tensor], **more: Any) -> None:
    """Write a ``state_dict``, and ``more`` beside it, whole or not at all."""
    file = io.BytesIO()  # torch's own writer reports a full disk as an internal error
    torch.save({"state_dict": weights, **more}, file)
    write_bytes(path, file.getvalue())


def _without(network: dict, names: set[str]) -> dict:
    kept = {key: item for key, item in network.items() if key not in names}
    return (
        {**kept, "bbox_head": _without(kept["bbox_head"], names)} if "bbox_head" in kept else kept
    )


def without_loading(value: Any) -> Any:
    """A config's model as plain data, without the options that would load a file."""
    if isinstance(value, dict):
        return {
            key: without_loading(item)
            for key, item in value.items()
            if key not in LOADING_OPTIONS and not (key == "pretrained" and item)
        }
    if isinstance(value, (list, tuple)):
        return [without_loading(item) for item in value]
    return value.__name__ if isinstance(value, type) else value


def check_harmless(network: dict, source: Path) -> None:
    """Refuse a stored network, with its losses, that names anything but registered components."""
    try:
        _check_plain(network)
    except ValueError as error:
        raise InputError(f"{source}: cannot rebuild its network: {error}") from None


def _check_plain(value: Any) -> None:
    """MMEngine calls any dotted ``type``, such as ``os.system``; and some components run a file."""
    if isinstance(value, str) and (not re.fullmatch(r"[\w.+-]*", value) or Path(value).is_file()):
        raise ValueError(f"{value!r} is not a plain name")
    if isinstance(value, dict):
        scope, _, name = str(value.get("type", "")).rpartition(".")
        if scope not in ("", "mmdet", "mmrotate") or (name and not name[0].isupper()):
            raise ValueError(f"{value['type']!r} is not a registered component")
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        _check_plain(item)
