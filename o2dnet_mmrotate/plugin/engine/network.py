"""A checkpoint as a function from pixels to detections."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.arrays import Pixels
from ...core.errors import InputError
from ...core.objects import Detections
from ...runtime.devices import default_device
from ..models.detector import detect_once
from .checkpoints import open_checkpoint


def has_gpu() -> bool:
    """Whether torch can use a GPU."""
    return torch.cuda.is_available()


class TorchNetwork:
    def __init__(self, path: Path, device: str | None = None) -> None:
        model, self.settings = open_checkpoint(path)
        device = device or default_device(torch.cuda.device_count())
        try:
            self.model = model.to(device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"cannot use device {device!r}: {error}") from None

    def normalised(self, pixels: Pixels) -> Tensor:
        """(1, 3, H, W) on the device, as the network was trained to see it."""
        bgr = np.ascontiguousarray(pixels.transpose(2, 0, 1)[::-1])  # as MM pipelines give it
        preprocessor: Any = self.model.data_preprocessor
        padded = preprocessor({"inputs": [torch.from_numpy(bgr)]})["inputs"]
        return padded[..., : pixels.shape[0], : pixels.shape[1]]

    @torch.inference_mode()
    def __call__(self, pixels: Pixels, scale: float) -> Detections:
        found = detect_once(self.model, self.normalised(pixels))
        return replace(found, classes=self.settings.classes, corners=found.corners / scale)
