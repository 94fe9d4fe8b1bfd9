"""Putting an earlier run's weights into a network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...core.errors import InputError
from ...formats.classes import class_indices, class_key
from ..models.detector import NOT_IN_FORMAT_1


def _weights(checkpoint: dict) -> dict[str, Tensor]:
    weights = checkpoint.get("state_dict", checkpoint)
    return {name.removeprefix("module."): weight for name, weight in weights.items()}


@torch.no_grad()
def match_classes(
    model: Any, fresh: dict[str, Tensor], checkpoint: dict, classes: Sequence[str]
) -> None:
    """Give each class the checkpoint's weights for its name, or else the ``fresh`` ones."""
    earlier = (checkpoint.get("meta", {}).get("dataset_meta") or {}).get("classes")
    if not earlier:
        return
    indices, weights = class_indices(earlier), _weights(checkpoint)
    ours = [row for row, name in enumerate(classes) if class_key(name) in indices]
    theirs = [indices[class_key(classes[row])] for row in ours]
    for name, branches in model.bbox_head.class_weights().items():
        name = f"bbox_head.{name}"
        new, old = fresh[name].reshape(branches, len(classes), -1), weights.get(name)
        if old is not None and old.numel() == new[:, 0].numel() * len(earlier):
            new[:, ours] = old.reshape(branches, len(earlier), -1)[:, theirs].to(new)
        model.get_parameter(name).copy_(new.reshape(fresh[name].shape))


def check_fits(wanted: dict[str, Tensor], checkpoint: dict, source: str) -> None:
    """Refuse a checkpoint that would leave any weight as it was."""
    weights = _weights(checkpoint)
    for name, weight in wanted.items():
        if name not in NOT_IN_FORMAT_1 and (
            name not in weights or weights[name].shape != weight.shape
        ):
            raise InputError(
                f"{source}: does not fit this config's network, at {name}; use the config that "
                "its run saved in its work folder, or o2dnet detect, which needs none"
            )
