"""SFace rebuilt in 8-bit arithmetic, in which onnxruntime runs it three times as fast.

The network is 27 blocks of convolution, batch norm and PReLU, then one dense layer. A batch norm
states the mean and spread of its output, which gives each channel a range with no sample faces.
Each channel's step size is folded into the weights around it, so all tensor scales are 1.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx

from veilface.core.face import Floats
from veilface.vision.models.graphs import Builder, Weights, attributes, byte_picture, fold_weights

_SIDE = 112
# How many standard deviations each block's range covers. Rare large values carry identity in the
# later depthwise blocks. Chosen for agreement with the float network on crops of the CFP set.
_SPREADS = [4, 5, 5, 5, 7, 7, 7, 7, 8, *[10, 8] * 9]
_MIDDLE = 128  # The byte that stands for zero.
_UNIT = (1.0, np.uint8(_MIDDLE))  # A tensor's scale and zero point.


class _Tensor(NamedTuple):
    """Bytes in (1, side, side, channels). A channel's value is (byte - 128) * its step."""

    name: str
    side: int
    steps: Floats


def tuned_sface(data: bytes) -> bytes:
    """A graph from (1, 112, 112, 4) RGBA bytes to the embedding. The fourth channel is ignored."""
    weights, nodes = fold_weights(onnx.load_from_string(data))
    *norms, norm_before_dense, norm_after_dense = _of_type(nodes, "BatchNormalization")
    blocks = zip(_of_type(nodes, "Conv"), norms, _of_type(nodes, "PRelu"), _SPREADS, strict=True)

    graph = Builder()
    x = _Tensor("picture", _SIDE, np.full(4, 1 / 128))
    for conv, norm, prelu, spread in blocks:
        gain, offset = _affine(weights, norm)
        kernel = weights[conv.input[1]] * gain[:, None, None, None]
        if x.name == "picture":  # The network centres on 127.5, half a step below our zero.
            offset = offset + kernel.sum(axis=(1, 2, 3)) / 256
            kernel = np.pad(kernel, [(0, 0), (0, 1), (0, 0), (0, 0)])  # The fast kernel needs four.
        reach = spread * np.abs(weights[norm.input[1]]) + np.abs(weights[norm.input[2]])
        slope = weights[prelu.input[1]].ravel()
        steps = np.where(slope > 1, -reach, reach) / 127
        x = _prelu(graph, _convolve(graph, x, kernel, offset, steps, **attributes(conv)), slope)

    gain, offset = _affine(weights, norm_before_dense)
    y = graph.add("DequantizeLinear", x.name, *_UNIT)
    y = graph.add("Add", graph.add("Mul", y, gain * x.steps), offset)
    y = _dense(graph, graph.add("Flatten", graph.add("Transpose", y, perm=[0, 3, 1, 2])), weights)
    gain, offset = _affine(weights, norm_after_dense)
    offset = offset + gain * weights["pre_fc1_bias_dequantized"]
    y = graph.add("Add", graph.add("Mul", y, gain), offset)
    return graph.finish(byte_picture(1, _SIDE, _SIDE, 4), y)


def _of_type(nodes: list[onnx.NodeProto], operator: str) -> list[onnx.NodeProto]:
    return [node for node in nodes if node.op_type == operator]


def _affine(weights: Weights, norm: onnx.NodeProto) -> tuple[Floats, Floats]:
    gamma, beta, mean, variance = (weights[name].astype(np.float64) for name in norm.input[1:])
    gain = gamma / np.sqrt(variance + attributes(norm)["epsilon"])
    return gain, beta - mean * gain


def _convolve(
    graph: Builder, x: _Tensor, kernel: Floats, bias: Floats, steps: Floats, **settings: Any
) -> _Tensor:
    depthwise = settings["group"] > 1
    by_input = x.steps.reshape((-1, 1, 1, 1) if depthwise else (1, -1, 1, 1))
    kernel = kernel * by_input / steps[:, None, None, None]
    scales = np.abs(kernel).max(axis=(1, 2, 3)) / 127
    if not depthwise:  # Without VNNI, two neighbours' products must add up within 16 bits.
        pairs = np.abs(kernel[:, ::2] + kernel[:, 1::2]).max(axis=(1, 2, 3))
        scales = np.maximum(scales, pairs / 127)
    name = graph.add(
        "QLinearConv",
        *(x.name, *_UNIT),
        *(np.rint(kernel / scales[:, None, None, None]).astype(np.int8), scales, np.int8(0)),
        *(*_UNIT, np.rint(bias / steps / scales).astype(np.int32)),
        domain="com.microsoft",
        channels_last=1,
        **settings,
    )
    return _Tensor(name, x.side // settings["strides"][0], steps)


def _prelu(graph: Builder, x: _Tensor, slope: Floats) -> _Tensor:
    """PReLU(x) = max(x, slope * x) for a slope up to 1.

    A steeper channel comes negated, since PReLU(x) = -slope * max(-x, -x / slope) there.
    """
    factors = np.where(slope > 1, 1 / slope, slope)
    scale = np.abs(factors).max() / 127
    # Broadcasting is fastest along long rows, so a row of pixels is taken as one.
    row = np.tile(np.rint(factors / scale) + _MIDDLE, (x.side, 1)).astype(np.uint8)
    sloped = graph.add(
        "QLinearMul", x.name, *_UNIT, row, scale, np.uint8(_MIDDLE), *_UNIT, domain="com.microsoft"
    )
    return _Tensor(graph.add("Max", x.name, sloped), x.side, x.steps * np.maximum(slope, 1))


def _dense(graph: Builder, x: str, weights: Weights) -> str:
    """The file's block-wise weights, as they are but for their sign convention."""
    quantised, zeros = (
        (weights[f"pre_fc1_weight_{part}"].astype(np.int16) + _MIDDLE).astype(np.uint8)
        for part in ("quantized", "zero_point")
    )
    outputs, inputs = quantised.shape
    return graph.add(
        "MatMulNBits",
        *(x, quantised.reshape(outputs, -1, 64), weights["pre_fc1_weight_scales"], zeros),
        domain="com.microsoft",
        K=inputs,
        N=outputs,
        bits=8,
        block_size=64,
        accuracy_level=4,  # Multiply in 8 bits.
    )
