"""Tensor operators and neural networks on any OpenCL GPU or on CPU SIMD, NumPy in and out."""

import importlib as _importlib
import typing as _typing

from tentacl._core import threads as _threads
from tentacl._core.errors import DeviceError, ModelError, UnsupportedError
from tentacl._core.imports import importing as _importing
from tentacl._core.native import (
    Device,
    Operator,
    Scheduler,
    SubTensor,
    Tensor,
    TensorInfo,
    TensorPack,
    UniqueTensor,
    devices,
    get_num_threads,
    set_num_threads,
)
from tentacl._core.version import __version__ as __version__
from tentacl.ops import numpy_dispatch as _numpy_dispatch
from tentacl.ops.activation import (
    Activation,
    activate,
    elu,
    gelu,
    hardsigmoid,
    hardswish,
    leaky_relu,
    relu,
    relu6,
    sigmoid,
    silu,
    softplus,
    sqrt,
    square,
    tanh,
)
from tentacl.ops.arithmetic import (
    add,
    divide,
    floor_divide,
    maximum,
    minimum,
    multiply,
    power,
    prelu,
    remainder,
    squared_difference,
    subtract,
)
from tentacl.ops.convolution import conv1d, conv2d, conv3d, conv_transpose2d, depthwise_conv2d
from tentacl.ops.creation import asarray, empty, from_dlpack, full, zeros
from tentacl.ops.custom import CustomOperator, register_operator
from tentacl.ops.detection import Detections, detection_postprocess
from tentacl.ops.indexing import gather_nd, scatter_nd, take, take_along_axis
from tentacl.ops.joining import concatenate, depth_concatenate, pad, stack
from tentacl.ops.linalg import einsum, linear, matmul, rfft, scaled_dot_product_attention
from tentacl.ops.logic import (
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    clip,
    equal,
    greater,
    greater_equal,
    invert,
    left_shift,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
    right_shift,
    where,
)
from tentacl.ops.movement import (
    broadcast_to,
    depth_to_space,
    reshape,
    slice,
    space_to_depth,
    split,
    strided_slice,
    tile,
    transpose,
)
from tentacl.ops.normalization import (
    batch_norm,
    group_norm,
    instance_norm,
    layer_norm,
    log_softmax,
    normalize,
    rms_norm,
    softmax,
)
from tentacl.ops.pooling import avg_pool2d, interpolate, max_pool2d
from tentacl.ops.quantized import QTensor, dequantize, quantize
from tentacl.ops.recurrent import GRUWeights, LSTMWeights, gru, lstm, qlstm, quantized_lstm
from tentacl.ops.reduction import (
    argmax,
    argmin,
    argsort,
    cumsum,
    max,
    mean,
    min,
    prod,
    sort,
    sum,
    topk,
)
from tentacl.ops.unary import (
    abs,
    astype,
    ceil,
    cos,
    erf,
    exp,
    floor,
    isinf,
    isnan,
    log,
    negative,
    reciprocal,
    round,
    rsqrt,
    sign,
    sin,
)
from tentacl.runtime import MemoryStats, empty_cache, memory_stats, synchronize

# Networks are imported on first use, which halves the time of `import tentacl`.
if _typing.TYPE_CHECKING:
    from tentacl.graph.model import Model
    from tentacl.graph.network import Network
    from tentacl.graph.tracing import compile
    from tentacl.graph.value import Value
    from tentacl.importers import load
else:
    _LAZY = {
        "Model": "graph.model",
        "Network": "graph.network",
        "Value": "graph.value",
        "compile": "graph.tracing",
        "load": "importers",
    }

    def __getattr__(name: str) -> _typing.Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'tentacl' has no attribute {name!r}")
        with _importing:
            module = _importlib.import_module(f"tentacl.{_LAZY[name]}")
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__all__ = [
    "Activation",
    "CustomOperator",
    "Detections",
    "Device",
    "DeviceError",
    "GRUWeights",
    "LSTMWeights",
    "MemoryStats",
    "Model",
    "ModelError",
    "Network",
    "Operator",
    "QTensor",
    "Scheduler",
    "SubTensor",
    "Tensor",
    "TensorInfo",
    "TensorPack",
    "UniqueTensor",
    "UnsupportedError",
    "Value",
    "abs",
    "activate",
    "add",
    "argmax",
    "argmin",
    "argsort",
    "asarray",
    "astype",
    "avg_pool2d",
    "batch_norm",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "broadcast_to",
    "ceil",
    "clip",
    "compile",
    "concatenate",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose2d",
    "cos",
    "cumsum",
    "depth_concatenate",
    "depth_to_space",
    "depthwise_conv2d",
    "dequantize",
    "detection_postprocess",
    "devices",
    "divide",
    "einsum",
    "elu",
    "empty",
    "empty_cache",
    "equal",
    "erf",
    "exp",
    "floor",
    "floor_divide",
    "from_dlpack",
    "full",
    "gather_nd",
    "gelu",
    "get_num_threads",
    "greater",
    "greater_equal",
    "group_norm",
    "gru",
    "hardsigmoid",
    "hardswish",
    "instance_norm",
    "interpolate",
    "invert",
    "isinf",
    "isnan",
    "layer_norm",
    "leaky_relu",
    "left_shift",
    "less",
    "less_equal",
    "linear",
    "load",
    "log",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "lstm",
    "matmul",
    "max",
    "max_pool2d",
    "maximum",
    "mean",
    "memory_stats",
    "min",
    "minimum",
    "multiply",
    "negative",
    "normalize",
    "not_equal",
    "pad",
    "power",
    "prelu",
    "prod",
    "qlstm",
    "quantize",
    "quantized_lstm",
    "reciprocal",
    "register_operator",
    "relu",
    "relu6",
    "remainder",
    "reshape",
    "rfft",
    "right_shift",
    "rms_norm",
    "round",
    "rsqrt",
    "scaled_dot_product_attention",
    "scatter_nd",
    "set_num_threads",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "slice",
    "softmax",
    "softplus",
    "sort",
    "space_to_depth",
    "split",
    "sqrt",
    "square",
    "squared_difference",
    "stack",
    "strided_slice",
    "subtract",
    "sum",
    "synchronize",
    "take",
    "take_along_axis",
    "tanh",
    "tile",
    "topk",
    "transpose",
    "where",
    "zeros",
]  # fmt: skip

_numpy_dispatch.install()
_threads.install()
