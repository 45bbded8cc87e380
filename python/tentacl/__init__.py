"""Tensor operators on any OpenCL GPU or on CPU SIMD, NumPy in and out."""

from tentacl._core.errors import DeviceError, UnsupportedError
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
from tentacl.ops.activation import Activation, activate, relu
from tentacl.ops.arithmetic import add, astype, divide, multiply, subtract
from tentacl.ops.convolution import conv2d, depthwise_conv2d
from tentacl.ops.creation import asarray, empty, full, zeros
from tentacl.ops.linalg import linear, matmul
from tentacl.ops.movement import concatenate
from tentacl.ops.pooling import avg_pool2d, max_pool2d
from tentacl.runtime import MemoryStats, empty_cache, memory_stats, synchronize

__version__ = "0.1.0"

__all__ = [
    "Activation", "Device", "DeviceError", "MemoryStats", "Operator", "Scheduler", "SubTensor",
    "Tensor", "TensorInfo", "TensorPack", "UniqueTensor", "UnsupportedError", "activate", "add",
    "asarray", "astype", "avg_pool2d", "concatenate", "conv2d", "depthwise_conv2d", "devices",
    "divide", "empty", "empty_cache", "full", "get_num_threads", "linear", "matmul", "max_pool2d",
    "memory_stats", "multiply", "relu", "set_num_threads", "subtract", "synchronize", "zeros",
]  # fmt: skip
