"""From the usual export, which reads its foreground cells alone, to one that reads every cell.

The graph itself is rewritten, so this needs no checkpoint, and follows whatever the head does.
"""

from __future__ import annotations

import math

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .graphs import Editor, folded
from .lowering import RULES

SLOTS = 3  # classes that one cell can vote for


def dense_model(
    model: onnx.ModelProto, size_wh: tuple[int, int], classes: int, stride: int
) -> onnx.ModelProto:
    """A graph from float RGB (1, 3, H, W) to each cell's scores, labels and offsets."""
    columns, rows = (math.ceil(side / stride) for side in size_wh)
    grid = (1, min(classes, SLOTS), rows, columns)
    edit = Editor(folded(_on_a_grid(model, size_wh, classes, grid)))
    edit.rewrite(RULES)
    return edit.finished()


def _on_a_grid(
    model: onnx.ModelProto, size_wh: tuple[int, int], classes: int, grid: tuple[int, ...]
) -> onnx.ModelProto:
    graph, names = model.graph, {name: f"sparse_{name}" for name in ("images", "scores", "offsets")}
    for node in graph.node:
        for tensors in (node.input, node.output):
            tensors[:] = [names.get(name, name) for name in tensors]
    edit, slots = Editor(model), {}
    edit.rename(edit.add("Transpose", "images", perm=[0, 2, 3, 1]), names["images"])

    def every_cell(edit: Editor, node: onnx.NodeProto) -> str:
        labels, used = _best_classes(edit, _logits_of(graph, node), node.input[0], classes, grid[1])
        slots.update(labels=labels, used=used)
        image, _, y, x = np.indices(grid).reshape(4, 1, -1)
        label = edit.add("Cast", edit.add("Reshape", labels, [1, -1]), to=TensorProto.INT64)
        return edit.add("Concat", image, label, y, x, axis=0)

    edit.rewrite({"NonZero": every_cell, "Constant": _float_for_uint8})
    shapes = {"scores": grid, "labels": grid, "offsets": (*grid, 8)}
    for name, shape in shapes.items():
        values = edit.add("Reshape", names.get(name) or slots[name], [math.prod(grid), -1])
        values = edit.add("Mul", values, edit.add("Reshape", slots["used"], [-1, 1]))
        edit.rename(edit.add("Reshape", values, shape), name)
    for ends, described in (
        (graph.input, {"images": (1, 3, *size_wh[::-1])}),
        (graph.output, shapes),
    ):
        del ends[:]
        ends.extend(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in described.items()
        )
    return edit.finished()


def _float_for_uint8(edit: Editor, node: onnx.NodeProto) -> str | None:
    """The value with which the image is padded, where that comes before its cast."""
    value = node.attribute[0].t
    if value.data_type != TensorProto.UINT8:
        return None
    return edit.constant(numpy_helper.to_array(value).astype(float))


def _logits_of(graph: onnx.GraphProto, foreground: onnx.NodeProto) -> str:
    """The tensor (1, classes, rows, columns) that is compared with the decoder's threshold."""
    makers = {name: node for node in graph.node for name in node.output}
    node = foreground
    while node.op_type != "Greater":
        node = makers[node.input[0]]
    return node.input[0]


def _best_classes(
    edit: Editor, logits: str, passes: str, classes: int, slots: int
) -> tuple[str, str]:
    """Each cell's hottest foreground classes, and 1 or 0 for whether it has so many.

    Both are (slots, cells), in floats.
    """
    left, labels, used = edit.add("Reshape", passes, [classes, -1]), [], []
    left = edit.add("Cast", left, to=TensorProto.FLOAT)
    heat = edit.add("Reshape", edit.add("Sigmoid", logits), [classes, -1])
    for _ in range(slots):
        best = edit.add("ArgMax", edit.add("Mul", heat, left), axis=0)
        labels.append(edit.add("Cast", best, to=TensorProto.FLOAT))
        used.append(edit.add("ReduceMax", left, axes=[0]))
        taken = edit.add("Equal", labels[-1], np.arange(classes, dtype=float)[:, None])
        left = edit.add("Sub", left, edit.add("Mul", left, edit.add("Cast", taken, to=1)))
    return edit.add("Concat", *labels, axis=0), edit.add("Concat", *used, axis=0)
