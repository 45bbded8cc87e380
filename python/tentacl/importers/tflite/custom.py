"""The custom operators that published models use most, and those that the user has registered."""

import struct
from functools import partial
from typing import Any

from flatbuffers import flexbuffers  # type: ignore[import-untyped]

from tentacl._core.dims import derive
from tentacl._core.errors import UnsupportedError
from tentacl._core.native import find_custom
from tentacl.graph import limits
from tentacl.importers.axes import same_padding
from tentacl.importers.tflite.layers import product, transposed_convolution
from tentacl.importers.tflite.node import Node, Table
from tentacl.ops.detection import detection_postprocess

_SAME, _VALID = 1, 2  # In LiteRT's C structures, unlike in the schema.


def _read_flexbuffer(node: Node) -> None:
    """It is a map of numbers. Nothing else is read, as its parts may refer to each other."""
    data = node.operator.custom_options
    limits.LIST.check(len(data))
    try:
        entries = flexbuffers.GetRoot(data).AsMap
        if len(entries) > len(data):
            raise ValueError("its options are corrupt")
        options = {
            key.AsKey: entries[i] for i, key in zip(range(len(entries)), entries.Keys, strict=False)
        }
        # A name with an underscore first is a note from the converter to itself.
        node.options = {
            name: value.Value if value.IsNumeric or value.IsBool else None
            for name, value in options.items()
            if not name.startswith("_")
        }
    except (struct.error, AssertionError) as error:
        raise ValueError("its options are corrupt") from error


def _detection_postprocess(node: Node) -> Any:
    _read_flexbuffer(node)
    if node.option("max_classes_per_detection", 1) != 1:
        raise UnsupportedError("max_classes_per_detection must be 1")
    found = detection_postprocess(
        *map(node.real, range(3)),
        max_detections=node.option("max_detections"),
        score_threshold=node.option("nms_score_threshold"),
        iou_threshold=node.option("nms_iou_threshold"),
        scales=[node.option(f"{name}_scale") for name in "yxhw"],
        mode="regular" if node.option("use_regular_nms") else "fast",
        detections_per_class=node.option("detections_per_class", 100),
        num_classes=node.option("num_classes"),
    )
    return list(found)


def _convolution_transpose_bias(node: Node) -> Any:
    """Its options are a C structure of three integers: the padding, and the two strides."""
    options = node.operator.custom_options
    if len(options) < 12 or options[0] not in (_SAME, _VALID):
        raise ValueError("its options are corrupt")
    if any(options[12:]):
        raise UnsupportedError("options after the padding and the strides are not implemented")
    padding, across, down = struct.unpack_from("<3i", options)
    strides, starts, sizes = (down, across), [], []
    lengths, kernels = node.raw(0).shape[1:3], node.raw(1).shape[1:3]
    for length, kernel, stride in zip(lengths, kernels, strides, strict=True):
        # MediaPipe works this out from the input's size, and TRANSPOSE_CONV from the output's.
        cut = derive(same_padding, length, kernel, stride) if padding == _SAME else 0
        starts.append(cut // 2)
        sizes.append((length - 1) * stride + kernel - cut)
    return product(node, partial(transposed_convolution, strides, starts, sizes))


def run_registered(node: Node) -> Any:
    """It gets the numbers that quantised inputs stand for."""
    if node.operator.custom_options:
        _read_flexbuffer(node)
    parameters = {name: node.option(name) for name in node.options}
    if others := [name for name, value in parameters.items() if value is None]:
        raise UnsupportedError(f"the option {others[0]} is not a number")
    operands = [node.real(i) for i in range(len(node.inputs))]
    return find_custom(node.operator.kind).apply(operands, parameters)


OPERATORS: Table = {
    "Convolution2DTransposeBias": _convolution_transpose_bias,
    "TFLite_Detection_PostProcess": _detection_postprocess,
}
