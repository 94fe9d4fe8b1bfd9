"""An exported model with its convolutions in 8-bit integers."""

from __future__ import annotations

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import onnx
from onnxruntime import quantization

from ..core.arrays import Pixels
from ..core.files import write_bytes


class Samples(quantization.CalibrationDataReader):
    """Tiles (H, W, 3) as ONNX Runtime's calibration reads them."""

    def __init__(self, tiles: Iterable[Pixels]) -> None:
        self.feeds = ({"images": tile[None]} for tile in tiles)

    def get_next(self) -> dict | None:
        """The next tile as an input, or None after the last."""
        return next(self.feeds, None)


def quantise(model: Path, tiles: Iterable[Pixels], out: Path) -> None:
    """``tiles`` are as the network sees them, and set the range of each layer's values."""
    graph = onnx.load_from_string(model.read_bytes())
    head = [node.name for node in graph.graph.node if "heatmaps" in node.name]
    with tempfile.TemporaryDirectory() as folder:
        logging.disable(logging.WARNING)  # it advises a step that needs fixed sizes
        try:
            quantization.quantize_static(
                graph,
                Path(folder, "int8.onnx"),
                Samples(tiles),
                op_types_to_quantize=["Conv", "Relu", "Add", "Resize"],
                nodes_to_exclude=head + _after_foreground(graph),
                per_channel=True,
                reduce_range=True,  # CPUs without VNNI overflow on 8-bit weights
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
        write_bytes(out, Path(folder, "int8.onnx").read_bytes())


def _after_foreground(graph: onnx.ModelProto) -> list[str]:
    """The nodes that work on chosen cells. Coordinates need every bit."""
    tensors: set[str] = set()
    names = []
    for node in graph.graph.node:
        if node.op_type == "NonZero" or tensors.intersection(node.input):
            tensors.update(node.output)
            names.append(node.name)
    return names
