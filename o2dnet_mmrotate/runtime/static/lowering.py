"""Nodes written again in the forms that OpenCV 4's ``dnn`` reads rightly. No value changes.

OpenCV holds every tensor in floats and in at least two dimensions, so it mistakes the axes of a
vector or a scalar. It has no ``GridSample``, and no logic on booleans.
"""

from __future__ import annotations

import math

import numpy as np
from onnx import NodeProto, TensorProto

from .graphs import Editor, Rule, attributes_of

ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Pow", "Mod", "Where")
COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
LOGIC = {"And": "Mul", "Or": "Max"}  # on booleans that are kept as 0.0 and 1.0
SECOND_READ = {"mode": b"bilinear", "padding_mode": b"zeros", "align_corners": 0}


def _shaped(edit: Editor, tensor: str, shape: tuple[int, ...]) -> str:
    if (value := edit.constants.get(tensor)) is None:
        return tensor if edit.shapes.get(tensor) == shape else edit.add("Reshape", tensor, shape)
    return edit.constant(value.reshape(shape).astype(float if value.dtype == bool else value.dtype))


def _reshape(edit: Editor, node: NodeProto) -> str:
    return _shaped(edit, node.input[0], edit.shapes[node.output[0]])


def _elementwise(edit: Editor, node: NodeProto) -> str:
    """With inputs of one rank, and of two dimensions or more."""
    shape = edit.shapes[node.output[0]]
    inputs = [
        _shaped(edit, name, (1,) * (max(len(shape), 2) - len(own)) + own)
        for name, own in ((name, edit.shapes[name]) for name in node.input)
    ]
    if node.op_type == "Where":
        inputs[0] = edit.add("Greater", inputs[0], 0.5)
    output = edit.add(LOGIC.get(node.op_type, node.op_type), *inputs, **attributes_of(node))
    if node.op_type in COMPARISONS:
        output = edit.add("Cast", output, to=TensorProto.FLOAT)
    return output if len(shape) > 1 else edit.add("Reshape", output, shape)


def _clip(edit: Editor, node: NodeProto) -> str | None:
    """Of integers, which neither OpenCV nor TensorRT clips."""
    tensor, *bounds = node.input
    if [np.asarray(edit.constants.get(name)).dtype.kind for name in bounds] != ["i", "i"]:
        return None
    return edit.add("Min", edit.add("Max", tensor, bounds[0]), bounds[1])


def _gather(edit: Editor, node: NodeProto) -> str:
    (table, indices), axis = node.input, attributes_of(node).get("axis", 0)
    shape, count = edit.shapes[table], math.prod(edit.shapes[indices])
    table = _shaped(edit, table, (math.prod(shape[:axis]), shape[axis], -1))
    picked = edit.add("Gather", table, _shaped(edit, indices, (1, count)), axis=1)
    return edit.add("Reshape", picked, edit.shapes[node.output[0]])


def _grid_sample(edit: Editor, node: NodeProto) -> str | None:
    """As four gathers from a padded table, if it samples as the second read does."""
    maps, grid = node.input
    if attributes_of(node) != SECOND_READ or edit.shapes[maps][0] != 1:
        return None
    _, channels, height, width = edit.shapes[maps]
    table, row = edit.add("Pad", maps, [0, 0, 1, 1, 0, 0, 2, 2]), width + 3
    table = edit.add("Reshape", edit.add("Transpose", table, perm=[0, 2, 3, 1]), [-1, channels])
    points, starts, shares = edit.add("Reshape", grid, [-1, 2]), [], []
    for axis, side in enumerate((width, height)):
        place = edit.add("Slice", points, [axis], [axis + 1], [1])
        place = edit.add("Add", edit.add("Mul", place, side / 2), (side + 1) / 2)
        place = edit.add("Clip", place, 0.0, side + 1.0)
        start = edit.add("Floor", place)
        starts.append(edit.add("Cast", start, to=TensorProto.INT64))
        shares.append(edit.add("Sub", place, start))
    first = edit.add("Add", starts[0], edit.add("Mul", starts[1], row))

    def at(step: int) -> str:
        picked = edit.add("Gather", table, edit.add("Add", first, step))
        return edit.add("Reshape", picked, [-1, channels])

    def between(one: str, other: str, share: str) -> str:
        return edit.add("Add", one, edit.add("Mul", edit.add("Sub", other, one), share))

    upper, lower = (between(at(step), at(step + 1), shares[0]) for step in (0, row))
    samples = between(upper, lower, shares[1])
    samples = edit.add("Reshape", samples, [*edit.shapes[grid][:3], channels])
    return edit.add("Transpose", samples, perm=[0, 3, 1, 2])


RULES: dict[str, Rule] = {
    **dict.fromkeys(("Squeeze", "Unsqueeze", "Flatten"), _reshape),
    **dict.fromkeys((*ARITHMETIC, *COMPARISONS, *LOGIC), _elementwise),
    "Clip": _clip,
    "Gather": _gather,
    "GridSample": _grid_sample,
}
