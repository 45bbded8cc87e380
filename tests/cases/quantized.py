"""Cases for operators on QTensors."""

from dataclasses import dataclass

import tentacl as tc
from cases.spec import Array, Case, Indices


@dataclass(frozen=True)
class Quantized:
    """Values over the dtype's whole range. With `axis`, scales differ along it."""

    shape: tuple
    dtype: str = "int8"
    scale: float = 0.02
    zero_point: int = 0
    axis: int | None = None
    view: str = ""

    def make(self, rng):
        values = Array(self.shape, self.dtype, self.view).make(rng)
        spread = 1 if self.axis is None else rng.uniform(0.5, 1.5, values.shape[self.axis])
        return tc.QTensor(values, self.scale * spread, self.zero_point, self.axis)

    def __repr__(self):
        return f"q{self.dtype}{self.shape}{self.view}z{self.zero_point}"


def signed(*shape, **fields):
    return Quantized(shape, zero_point=-13, **fields)


def unsigned(*shape, **fields):
    return Quantized(shape, "uint8", zero_point=121, **fields)


def wide(*shape):
    return Quantized(shape, "int16", 1e-4)


def weight(*shape, axis=0):
    return Quantized(shape, scale=0.003, axis=axis)


def bias(count):
    return Indices((count,), 9000, "int32")


OUT = {"out_quant": (0.05, 7)}

# These are also compared with LiteRT's reference kernels.
LITERT_CASES = [
    Case(
        "conv2d",
        signed(2, 7, 8, 12),
        weight(20, 3, 3, 12),
        bias(20),
        padding="same",
        activation="relu",
        **OUT,
    ),
    Case(
        "conv2d",
        signed(1, 9, 9, 3),
        weight(8, 3, 3, 3),
        bias(8),
        stride=2,
        activation="relu6",
        **OUT,
    ),
    Case("conv2d", signed(1, 5, 5, 32), weight(70, 1, 1, 32), bias(70), **OUT),
    Case(
        "conv2d",
        unsigned(1, 6, 6, 5),
        unsigned(4, 3, 3, 5, scale=0.003),
        bias(4),
        padding="same",
        out_quant=(0.05, 130),
    ),
    Case("conv2d", wide(1, 6, 6, 5), weight(4, 3, 3, 5), bias(4), out_quant=(3e-4, 0)),
    Case(
        "depthwise_conv2d",
        signed(2, 7, 9, 20),
        weight(1, 3, 3, 20, axis=3),
        bias(20),
        padding="same",
        activation="relu",
        **OUT,
    ),
    Case(
        "depthwise_conv2d",
        unsigned(1, 9, 9, 5),
        unsigned(1, 5, 5, 5, scale=0.003),
        bias(5),
        stride=2,
        padding="same",
        out_quant=(0.05, 130),
    ),
    Case(
        "conv_transpose2d",
        signed(1, 4, 4, 6),
        weight(5, 3, 3, 6),
        bias(5),
        stride=2,
        padding="same",
        **OUT,
    ),
    Case("linear", signed(7, 50), weight(17, 50), bias(17), activation="relu", **OUT),
    Case("linear", signed(1, 64), weight(1, 64, axis=None), bias(1), **OUT),
    Case("matmul", signed(2, 5, 9), signed(2, 9, 6, scale=0.01), out_quant=(0.1, 0)),
    *(
        Case(name, signed(3, 37), Quantized((37,), scale=0.03, zero_point=9), **OUT)
        for name in ("add", "subtract", "multiply")
    ),
    Case("add", unsigned(70), unsigned(70), activation="relu", out_quant=(0.05, 100)),
    Case("multiply", wide(70), wide(70), out_quant=(3e-4, 0)),
    Case("max_pool2d", signed(1, 7, 7, 20), 3, stride=2, padding="same"),
    Case("avg_pool2d", unsigned(1, 7, 7, 20), 3, stride=2, padding="same", count_include_pad=False),
    Case("mean", signed(2, 5, 5, 20), (1, 2), out_quant=(0.01, 3)),
    Case("interpolate", signed(1, 4, 5, 4), (8, 10), mode="bilinear"),
    Case("concatenate", [unsigned(3, 4), unsigned(3, 9, scale=0.01)], 1),
    Case("softmax", signed(4, 70, scale=0.1)),
    Case("softmax", unsigned(4, 3)),
    *(Case(name, signed(300, scale=0.05)) for name in ("sigmoid", "tanh", "relu")),
    Case("hardswish", unsigned(300, scale=0.05), out_quant=(0.03, 20)),
    Case("leaky_relu", signed(300), **OUT),
]

CASES = [
    *LITERT_CASES,
    Case(
        "conv2d",
        unsigned(2, 8, 6, 7),
        weight(6, 4, 3, 3),
        Array((6,)),
        groups=2,
        padding=((2, 0), (1, 1)),
        dilation=(1, 2),
        layout="NCHW",
        out_quant=(0.05, 0, "int8"),
    ),
    Case("conv2d", unsigned(1, 4, 4, 8), weight(5, 1, 1, 8), stride=2, **OUT),
    Case("conv2d", signed(1, 6, 6, 6), weight(4, 2, 2, 3), groups=2, **OUT),
    Case("conv2d", signed(1, 2, 2, 4), weight(3, 3, 3, 4), padding=900, stride=450, **OUT),
    Case("conv2d", signed(1, 5, 5, 4), weight(3, 3, 3, 4), Array((3,)), activation="gelu"),
    Case("conv2d", signed(1, 3, 3, 0), weight(3, 3, 3, 0), bias(3), **OUT),
    Case("conv1d", signed(1, 9, 4), weight(3, 3, 4), **OUT),
    Case(
        "depthwise_conv2d", signed(1, 3, 8, 8), weight(6, 1, 3, 3), stride=2, layout="NCHW", **OUT
    ),
    Case("depthwise_conv2d", wide(1, 5, 5, 3), weight(1, 3, 3, 3, axis=3), out_quant=(2e-4, 0)),
    Case(
        "conv_transpose2d",
        signed(1, 4, 3, 3),
        weight(4, 5, 2, 2, axis=1),
        stride=3,
        layout="NCHW",
        **OUT,
    ),
    Case("linear", signed(21, 3, 2, view=".T"), weight(9, 21), **OUT),
    Case("linear", signed(40, 1100), weight(130, 1100), out_quant=(0.5, 0), small=False),
    Case("matmul", unsigned(5, 9), weight(9, 6, axis=1), **OUT),
    Case("linear", signed(3, 131), weight(21, 131), bias(21), out_quant=(0.2, 3)),
    Case("matmul", unsigned(200), weight(200, 19, axis=1), out_quant=(0.2, 3)),
    Case("matmul", signed(2, 5, 9), signed(9, scale=0.01), **OUT),
    Case("matmul", unsigned(9), weight(9, axis=None), **OUT),
    Case("add", signed(5, 1), wide(7)),
    Case("avg_pool2d", wide(1, 3, 8, 8), 3, stride=2, padding=1, ceil_mode=True, layout="NCHW"),
    Case("max_pool2d", signed(1, 4, 4, 3), 4, **OUT),
    Case("mean", wide(3, 50), -1),
    Case(
        "interpolate", wide(1, 2, 4, 5), (7, 9), mode="bilinear", align_corners=True, layout="NCHW"
    ),
    Case("interpolate", unsigned(1, 4, 5, 3), (7, 3), out_quant=(0.03, 100)),
    Case("depth_concatenate", [signed(1, 5, 3, 2), Quantized((1, 1, 5, 3), scale=0.01)]),
    Case("softmax", wide(600, 3), 0),
    Case("sigmoid", wide(300)),
    Case("gelu", signed(20, 30, view=".T"), **OUT),
    Case("activate", signed(300), tc.Activation("clip", low=-1, high=0.5), **OUT),
    Case("silu", signed(30)),
    Case("pad", signed(3, 4), 1),
    Case("transpose", signed(3, 4)),
]
