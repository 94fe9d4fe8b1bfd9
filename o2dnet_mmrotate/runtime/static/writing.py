"""Writing an exported model again with fixed shapes."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from ...core.errors import InputError
from ...core.files import read_bytes, write_bytes
from ..onnx_network import OnnxNetwork
from ..settings import SETTINGS_KEY, ModelSettings
from .dense import dense_model
from .network import STATIC_KEY

MIN_SIDE = 64  # pixels
MAX_CELLS = 2**18  # each takes some kilobytes in the second read
MAX_INDEX = 2**24  # OpenCV counts in float32


def write_static(network: OnnxNetwork, size_wh: tuple[int, int], out: Path) -> None:
    """Write ``network`` with an input of this many pixels, and dense outputs."""
    settings, (width, height) = network.settings, size_wh
    cells = math.ceil(width / network.stride) * math.ceil(height / network.stride)
    most = min(MAX_CELLS, MAX_INDEX // len(settings.classes))
    if min(size_wh) < MIN_SIDE or cells > most:
        raise InputError(
            f"--static takes sides of {MIN_SIDE} px or more, and for this model an area of up to "
            f"{math.isqrt(most) * network.stride:,} px squared; not {width:,} × {height:,}"
        )
    model = onnx.load_from_string(read_bytes(network.path))
    if any(node.op_type == "QuantizeLinear" for node in model.graph.node):
        raise InputError(f"{network.path}: is 8-bit; give --static the model that it was made from")
    metadata = {item.key: item.value for item in model.metadata_props}
    metadata[SETTINGS_KEY] = json.dumps(_tiled_to_fit(settings, size_wh).to_plain())
    static = {"width": width, "height": height, "padding": _padding(settings)}
    try:
        model = dense_model(model, size_wh, len(settings.classes), network.stride)
        onnx.checker.check_model(model, full_check=True)
    except Exception as error:  # a user's own components may bring any operator
        raise InputError(f"the model cannot be given fixed shapes: {error!s:.300}") from None
    onnx.helper.set_model_props(model, {**metadata, STATIC_KEY: json.dumps(static)})
    write_bytes(out, model.SerializeToString())


def _tiled_to_fit(settings: ModelSettings, size_wh: tuple[int, int]) -> ModelSettings:
    """With tiles of the input's longer side, unless the model resizes each tile to a size."""
    if settings.sizing.fit:
        return settings
    side = max(int(max(size_wh) / settings.sizing.scale), MIN_SIDE)
    return replace(settings, tile_size=side, overlap=min(settings.overlap, side // 2))


def _padding(settings: ModelSettings) -> list[float]:
    """The red, green and blue that normalise to the value that training pads with."""
    options = settings.network.get("data_preprocessor") or {}
    mean, spread = np.array(options.get("mean") or 0.0), np.array(options.get("std") or 1.0)
    colour = np.broadcast_to(mean + spread * options.get("pad_value", 0), 3)
    is_rgb = options.get("bgr_to_rgb") or options.get("rgb_to_bgr")  # either swaps MM's BGR
    return colour.tolist()[:: 1 if is_rgb else -1]
