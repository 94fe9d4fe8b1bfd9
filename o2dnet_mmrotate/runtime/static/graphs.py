"""Editing an ONNX graph, node by node."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

OPSET = 17


class Editor:
    """Rewrites a model in place. An input of a new node is a tensor's name, or a constant."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, graph = model, model.graph
        self.constants = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
        inferred = onnx.shape_inference.infer_shapes(model).graph
        self.shapes = {name: value.shape for name, value in self.constants.items()}
        for item in (*inferred.input, *inferred.value_info, *inferred.output):
            self.shapes[item.name] = tuple(one.dim_value for one in item.type.tensor_type.shape.dim)
        taken = {*self.shapes, *(name for node in graph.node for name in node.output)}
        self._names = (name for n in itertools.count() if (name := f"static_{n}") not in taken)
        self._nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node, and give the name of its output."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        output = next(self._names)
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        """Store an array, and give its name. Floats become float32, and integers int64."""
        array, name = np.asarray(value), next(self._names)
        array = array.astype({"f": np.float32, "i": np.int64}.get(array.dtype.kind, array.dtype))
        self.model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def rename(self, tensor: str, name: str) -> None:
        """Make a tensor known by another name too."""
        self._nodes.append(helper.make_node("Identity", [tensor], [name]))

    def rewrite(self, rules: Mapping[str, Rule]) -> None:
        """Pass each node to its operator's rule, which gives its new output, or None to keep it."""
        for node in self.model.graph.node:
            rule = rules.get(node.op_type)
            if output := rule and rule(self, node):
                self.rename(output, node.output[0])
            else:
                self._nodes.append(node)

    def finished(self) -> onnx.ModelProto:
        """The model with its new nodes, and without whatever they no longer need."""
        graph = self.model.graph
        needed, kept = {item.name for item in graph.output}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        constants = [item for item in graph.initializer if item.name in needed]
        graph = helper.make_graph(kept[::-1], "o2dnet", graph.input, graph.output, constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=self.model.ir_version)


Rule = Callable[[Editor, onnx.NodeProto], str | None]


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    """A node's attributes by name."""
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same model, with all that does not depend on its input worked out."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(path := Path(folder, "folded.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return onnx.load_from_string(path.read_bytes())
