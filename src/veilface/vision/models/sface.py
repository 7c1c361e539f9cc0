"""SFace rebuilt in 8-bit arithmetic, in which onnxruntime runs it nearly three times as fast.

The network is 27 blocks of convolution, batch norm and PReLU, then one dense layer. A batch norm
states the mean and spread of its output, which gives each channel a range with no sample faces.
Each channel's step size is folded into the weights around it, so all tensor scales are 1.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx

from veilface.core.face import Floats
from veilface.vision.models.graphs import Builder, Weights, attributes, fold_weights

_SIDE = 112
# How many standard deviations each block's range covers. Rare large values carry identity in the
# later depthwise blocks. Chosen for agreement with the float network on crops of the CFP set.
_SPREADS = [4, 5, 5, 5, 7, 7, 7, 7, 8, *[10, 8] * 9]
_MIDDLE = 128
_ZERO_AFTER_PRELU = 80  # Little room is needed below zero.


class _Tensor(NamedTuple):
    """Bytes in (1, side, side, channels). A channel's value is (byte - zero) * its step."""

    name: str
    side: int
    zero: int
    steps: Floats


def tuned_sface(data: bytes) -> bytes:
    """A graph from (1, 112, 112, 3) RGB bytes to the embedding."""
    weights, nodes = fold_weights(onnx.load_from_string(data))
    *norms, norm_before_dense, norm_after_dense = _of_type(nodes, "BatchNormalization")
    blocks = zip(_of_type(nodes, "Conv"), norms, _of_type(nodes, "PRelu"), _SPREADS, strict=True)

    graph = Builder()
    x = _Tensor("picture", _SIDE, _MIDDLE, np.full(3, 1 / 128))
    for conv, norm, prelu, spread in blocks:
        gain, offset = _affine(weights, norm)
        kernel = weights[conv.input[1]] * gain[:, None, None, None]
        if x.name == "picture":  # The network centres on 127.5, half a step below our zero.
            offset = offset + kernel.sum(axis=(1, 2, 3)) / 256
        reach, mean = spread * np.abs(weights[norm.input[1]]), weights[norm.input[2]]
        above, below = np.maximum(reach + mean, 0), np.maximum(reach - mean, 0)
        steps = np.maximum(above, below) / 127
        x = _convolve(graph, x, kernel, offset, _MIDDLE, steps, **attributes(conv))
        x = _prelu(graph, x, weights[prelu.input[1]].ravel(), above, below)

    gain, offset = _affine(weights, norm_before_dense)
    y = graph.add("DequantizeLinear", x.name, 1.0, np.uint8(x.zero))
    y = graph.add("Add", graph.add("Mul", y, gain * x.steps), offset)
    y = _dense(graph, graph.add("Flatten", graph.add("Transpose", y, perm=[0, 3, 1, 2])), weights)
    gain, offset = _affine(weights, norm_after_dense)
    offset = offset + gain * weights["pre_fc1_bias_dequantized"]
    y = graph.add("Add", graph.add("Mul", y, gain), offset)
    return graph.finish("picture", [1, _SIDE, _SIDE, 3], y)


def _of_type(nodes: list[onnx.NodeProto], operator: str) -> list[onnx.NodeProto]:
    return [node for node in nodes if node.op_type == operator]


def _affine(weights: Weights, norm: onnx.NodeProto) -> tuple[Floats, Floats]:
    gamma, beta, mean, variance = (weights[name].astype(np.float64) for name in norm.input[1:])
    gain = gamma / np.sqrt(variance + attributes(norm)["epsilon"])
    return gain, beta - mean * gain


def _convolve(
    graph: Builder,
    x: _Tensor,
    kernel: Floats,
    bias: Floats,
    zero: int,
    steps: Floats,
    **settings: Any,
) -> _Tensor:
    by_input = x.steps.reshape((-1, 1, 1, 1) if settings["group"] > 1 else (1, -1, 1, 1))
    kernel = kernel * by_input / steps[:, None, None, None]
    scales = np.abs(kernel).max(axis=(1, 2, 3)) / 127
    integers = np.rint(kernel / scales[:, None, None, None])
    # With signed weights, processors without VNNI clip the sum of two products at 16 bits.
    # Bright pixels would reach that, so the first block takes the slower unsigned form.
    kind, weight_zero = (np.uint8, _MIDDLE) if x.name == "picture" else (np.int8, 0)
    name = graph.add(
        "QLinearConv",
        *(x.name, 1.0, np.uint8(x.zero)),
        *((integers + weight_zero).astype(kind), scales, np.array(weight_zero, kind)),
        *(1.0, np.uint8(zero), np.rint(bias / steps / scales).astype(np.int32)),
        domain="com.microsoft",
        channels_last=1,
        **settings,
    )
    return _Tensor(name, x.side // settings["strides"][0], zero, steps)


def _prelu(graph: Builder, x: _Tensor, slope: Floats, above: Floats, below: Floats) -> _Tensor:
    """PReLU(x) = slope * x + (1 - slope) * ReLU(x): a two-tap filter over x stacked on ReLU(x)."""
    channels, zero = len(slope), _ZERO_AFTER_PRELU
    steps = np.maximum(np.maximum(above, -slope * below) / (255 - zero), slope * below / zero)
    stacked = graph.add("Concat", x.name, graph.add("Clip", x.name, np.uint8(x.zero)), axis=1)
    # The filter is fastest on many channels, so neighbouring pixels are taken as one.
    pixels = int(np.gcd(x.side**2, max(256 // channels, 1)))
    wide = graph.add("Reshape", stacked, [1, 2, -1, pixels * channels])
    y = _convolve(
        graph,
        x._replace(name=wide, steps=np.tile(x.steps, pixels)),
        np.tile(np.column_stack([slope, 1 - slope]), (pixels, 1))[:, None, :, None],
        np.zeros(pixels * channels),
        zero,
        np.tile(steps, pixels),
        group=pixels * channels,
        kernel_shape=[2, 1],
        strides=[1, 1],
    )
    return _Tensor(graph.add("Reshape", y.name, [1, x.side, x.side, -1]), x.side, zero, steps)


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
