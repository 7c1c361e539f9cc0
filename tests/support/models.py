"""The default models as published, for comparison with what the product makes of them."""

import os
from functools import cache
from pathlib import Path

import onnx

from tests.support.data import ROOT
from veilface.recognizers.loading import load_recognizer
from veilface.vision.models.graphs import fold_weights

MODELS = Path(os.environ.get("VEILFACE_MODELS", ROOT / ".models"))


@cache
def recognizer():
    return load_recognizer(models=MODELS)


def plain_graph(data):
    """The same network with float weights, and only the picture as its input."""
    model = onnx.load_from_string(data)
    weights, nodes = fold_weights(model)
    used = sorted({name for node in nodes for name in node.input} & weights.keys())
    constants = [onnx.numpy_helper.from_array(weights[name], name) for name in used]
    graph = onnx.helper.make_graph(
        nodes, "plain", model.graph.input[:1], model.graph.output, constants
    )
    plain = onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=10)
    return plain.SerializeToString()
