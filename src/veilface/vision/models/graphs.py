"""Reading and building ONNX graphs. Loaded only when a model is first prepared."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

Weights = dict[str, NDArray[Any]]


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}


def fold_weights(model: onnx.ModelProto) -> tuple[Weights, list[onnx.NodeProto]]:
    """Work out the block-wise quantised weights. Return all constants, and the other nodes."""
    weights = {item.name: numpy_helper.to_array(item) for item in model.graph.initializer}
    rest = []
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear":
            quantised, scales, zeros = (weights[name] for name in node.input)
            axis, size = attributes(node)["axis"], attributes(node)["block_size"]
            block = np.arange(quantised.shape[axis]) // size
            centred = quantised.astype(np.float32) - zeros.take(block, axis)
            weights[node.output[0]] = centred * scales.take(block, axis)
        elif node.op_type == "Reshape" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]].reshape(weights[node.input[1]])
        else:
            rest.append(node)
    return weights, rest


def plain_graph(data: bytes) -> bytes:
    """The same network with float weights, and only the picture as its input."""
    model = onnx.load_from_string(data)
    weights, nodes = fold_weights(model)
    used = sorted({name for node in nodes for name in node.input} & weights.keys())
    constants = [numpy_helper.from_array(weights[name], name) for name in used]
    graph = helper.make_graph(nodes, "plain", model.graph.input[:1], model.graph.output, constants)
    plain = helper.make_model(graph, opset_imports=model.opset_import, ir_version=10)
    return bytes(plain.SerializeToString())


class Builder:
    """Collects the nodes of a new graph."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | ArrayLike, **settings: Any) -> str:
        """Add a node and return its output's name. Inputs that are not names become constants."""
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        output = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **settings))
        return output

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        name = f"constant{len(self._constants)}"
        single = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(single, name))
        return name

    def adopt(self, nodes: list[onnx.NodeProto], weights: Weights, renamed: dict[str, str]) -> None:
        """Take over another graph's nodes, with the weights that they use."""
        used = {name for node in nodes for name in node.input} & weights.keys()
        renamed = renamed | {name: self._constant(weights[name]) for name in sorted(used)}
        for node in nodes:
            node.input[:] = [renamed.get(name, name) for name in node.input]
        self._nodes += nodes

    def finish(self, picture: onnx.ValueInfoProto, *results: str) -> bytes:
        sinks = [helper.make_tensor_value_info(r, onnx.TensorProto.FLOAT, None) for r in results]
        graph = helper.make_graph(self._nodes, "prepared", [picture], sinks, self._constants)
        domains = sorted({node.domain for node in self._nodes})
        opsets = [helper.make_opsetid(domain, 1 if domain else 21) for domain in domains]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return bytes(model.SerializeToString())


def byte_picture(*shape: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info("picture", onnx.TensorProto.UINT8, shape)
