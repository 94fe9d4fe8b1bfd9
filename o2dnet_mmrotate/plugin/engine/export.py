"""A checkpoint as ONNX, from pixels to foreground cells. ``runtime`` decodes those."""

from __future__ import annotations

import io
import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ...core.files import write_bytes
from ...runtime.onnx_network import DECODING_KEY
from ...runtime.settings import SETTINGS_KEY, ModelSettings

OPSET = 17
# Odd at every stride, so that the trace relies on no halving that the padding does not ensure.
TRACED_SIZE = (257, 513)
OUTPUTS = ["cells", "scores", "offsets"]
# Tracing takes the number of foreground cells as it comes. Before 2.5, torch does nothing else.
TRACING: dict[str, Any] = {"dynamo": False} if torch.__version__ >= "2.5" else {}


class PixelsToCells(nn.Module):
    """RGB (N, H, W, 3) of uint8 to (image, class, row, column), score and offsets of P cells."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Cells (P, 4), their scores (P,), and their offsets (P, 4, 2) in cells."""
        head, preprocessor = self.model.bbox_head, self.model.data_preprocessor
        _, height, width, _ = images.shape
        planes = images.permute(0, 3, 1, 2)
        if not preprocessor._channel_conversion:  # the network was trained on BGR
            planes = planes.flip(1)
        if hasattr(preprocessor, "mean"):
            planes = (planes.float() - preprocessor.mean) / preprocessor.std
        step = preprocessor.pad_size_divisor
        margins = [0, (step - width % step) % step, 0, (step - height % step) % step]
        logits, features = head(
            self.model.extract_feat(pad(planes, margins, value=preprocessor.pad_value).float())
        )

        rows, columns = ((side + head.stride - 1) // head.stride for side in (height, width))
        logits = logits[-1][..., :rows, :columns]
        places = head.foreground(logits)
        # A spare cell keeps every tensor from being empty, which ONNX's Reshape cannot take.
        scores, offsets = head.read_cells(logits, features[-1], pad(places, [0, 0, 1, 0]))
        return places, scores[1:], offsets[1:]


def write_onnx(model: Any, settings: ModelSettings, out: Path) -> None:
    """Write a model for images of any size, with its settings in the metadata."""
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            PixelsToCells(model).eval(),
            (torch.zeros(2, *TRACED_SIZE, 3, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=OUTPUTS,
            dynamic_axes={
                "images": {0: "batch", 1: "height", 2: "width"},
                **{name: {0: "foreground"} for name in OUTPUTS},
            },
            opset_version=OPSET,
            **TRACING,
        )
    graph = onnx.load_from_string(file.getvalue())
    decoding = {"stride": model.bbox_head.stride, **asdict(model.bbox_head.decoder)}
    metadata = {SETTINGS_KEY: settings.to_plain(), DECODING_KEY: decoding}
    onnx.helper.set_model_props(graph, {key: json.dumps(item) for key, item in metadata.items()})
    write_bytes(out, graph.SerializeToString())
