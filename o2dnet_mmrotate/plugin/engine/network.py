"""A checkpoint as a function from pixels to detections."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample

from ...core.arrays import Pixels
from ...core.errors import InputError
from ...core.objects import Detections
from ...runtime.devices import default_device
from ..models.decoders import to_detections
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

    @torch.inference_mode()
    def __call__(self, pixels: Pixels, scale: float) -> Detections:
        bgr = np.ascontiguousarray(pixels.transpose(2, 0, 1)[::-1])  # as MM pipelines give it
        meta = {"img_shape": pixels.shape[:2], "scale_factor": (scale, scale)}
        batch = {"inputs": [torch.from_numpy(bgr)], "data_samples": [DetDataSample(metainfo=meta)]}
        model: Any = self.model
        (result,) = model.predict_once(*map(model.data_preprocessor(batch).get, batch))
        return to_detections(result.pred_instances.to_dict(), self.settings.classes)
