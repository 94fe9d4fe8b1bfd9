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
    graph, sparse = (
        model.graph,
        {name: f"sparse_{name}" for name in ("images", "scores", "offsets")},
    )
    for node in graph.node:  # the new graph's ends take those names
        for tensors in (node.input, node.output):
            tensors[:] = [sparse.get(name, name) for name in tensors]
    edit, made = Editor(model), dict(sparse)
    edit.rename(edit.add("Transpose", "images", perm=[0, 2, 3, 1]), sparse["images"])

    def every_slot(edit: Editor, foreground: onnx.NodeProto) -> str:
        """In place of the foreground's image, class, row and column, (4, P): those of all slots."""
        logits, passes = _logits_of(graph, foreground), foreground.input[0]
        made["labels"], made["used"] = _best_classes(edit, logits, passes, classes, grid[1])
        image, _, row, column = np.indices(grid).reshape(4, 1, -1)
        label = edit.add("Cast", edit.add("Reshape", made["labels"], [1, -1]), to=TensorProto.INT64)
        return edit.add("Concat", image, label, row, column, axis=0)

    edit.rewrite({"NonZero": every_slot, "Constant": _float_for_uint8})
    outputs = {"scores": grid, "labels": grid, "offsets": (*grid, 8)}
    used = edit.add("Reshape", made["used"], [-1, 1])
    for name, shape in outputs.items():
        values = edit.add("Mul", edit.add("Reshape", made[name], [math.prod(grid), -1]), used)
        edit.rename(edit.add("Reshape", values, shape), name)
    for ends, shapes in (
        (graph.input, {"images": (1, 3, *size_wh[::-1])}),
        (graph.output, outputs),
    ):
        del ends[:]
        ends.extend(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in shapes.items()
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
    left = edit.add("Cast", edit.add("Reshape", passes, [classes, -1]), to=TensorProto.FLOAT)
    heat, labels, used = edit.add("Reshape", edit.add("Sigmoid", logits), [classes, -1]), [], []
    for _ in range(slots):
        best = edit.add("ArgMax", edit.add("Mul", heat, left), axis=0)
        labels.append(edit.add("Cast", best, to=TensorProto.FLOAT))
        used.append(edit.add("ReduceMax", left, axes=[0]))
        taken = edit.add("Equal", labels[-1], np.arange(classes, dtype=float)[:, None])
        taken = edit.add("Cast", taken, to=TensorProto.FLOAT)
        left = edit.add("Mul", left, edit.add("Sub", 1.0, taken))
    return edit.add("Concat", *labels, axis=0), edit.add("Concat", *used, axis=0)
