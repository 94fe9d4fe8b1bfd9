"""A checkpoint as a function from pixels to detections."""

from __future__ import annotations

import math
import threading
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.arrays import Pixels
from ...core.errors import InputError
from ...core.objects import Detections
from ...runtime.devices import default_device
from ...runtime.maps import Maps
from ...runtime.settings import ModelSettings
from ..models.detector import detect_once, head_outputs

_ONE_PASS = threading.Lock()  # each caller would set all of torch's threads to work


def has_gpu() -> bool:
    """Whether torch can use a GPU."""
    return torch.cuda.is_available()


class TorchNetwork:
    """A model in torch as a function from pixels to detections."""

    def __init__(self, model: Any, settings: ModelSettings, device: str | None = None) -> None:
        self.settings = settings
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
    def maps(self, pixels: Pixels) -> Maps:
        """What the network sees."""
        head: Any = self.model.bbox_head
        logits, features = head_outputs(self.model, self.normalised(pixels))
        rows, columns = (math.ceil(side / head.stride) for side in pixels.shape[:2])
        own = logits[-1][0, ..., :rows, :columns]
        votes, heat = head.votes(own, features[-1][0]), own.amax(0).sigmoid().cpu().numpy()
        return Maps(heat, votes, head.decoder.find_objects(votes), head.stride)

    @torch.inference_mode()
    def __call__(self, pixels: Pixels, scale: float) -> Detections:
        """Detections in an image that was resized by ``scale``, as they lay before that."""
        with _ONE_PASS:
            found = detect_once(self.model, self.normalised(pixels))
        return replace(found, classes=self.settings.classes, corners=found.corners / scale)
