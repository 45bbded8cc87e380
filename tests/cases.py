"""The one table of cases. Each runs on every instruction set and on OpenCL."""

import zlib
from dataclasses import dataclass

import numpy as np
import pytest

import tentacl as tc


@dataclass(frozen=True)
class Array:
    """Seeded random values, and the view of them that the operator gets."""

    shape: tuple
    dtype: str = "float32"
    view: str = ""

    def make(self, rng):
        dtype = np.dtype(self.dtype)
        if dtype.kind in "iu":
            x = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, self.shape, dtype, True)
        else:
            x = rng.standard_normal(self.shape)
            x = np.asarray(x > 0 if dtype.kind == "b" else x).astype(dtype)
        return VIEWS[self.view](x)

    def __repr__(self):
        dtype = "" if self.dtype == "float32" else self.dtype
        return f"{dtype}{self.shape}{self.view}"


def with_specials(x):
    x.reshape(-1)[5::37][:3] = [np.nan, np.inf, -np.inf]
    return x


VIEWS = {
    "": lambda x: x,
    ".T": lambda x: x.T,
    ".mT": lambda x: x.mT,
    ".flip": np.flip,
    ".every2": lambda x: x[..., ::2],
    ".every3": lambda x: x[..., ::3],
    ".nhwc": lambda x: x.transpose(0, 2, 3, 1),
    ".nchw": lambda x: x.transpose(0, 3, 1, 2),
    ".specials": with_specials,
}


class Case:
    def __init__(self, name, *operands, small=True, **parameters):
        self.name, self.operands, self.parameters, self.small = name, operands, parameters, small

    def arguments(self):
        rng = np.random.default_rng(zlib.crc32(repr(self).encode()))

        def make(operand):
            if isinstance(operand, list):
                return [make(item) for item in operand]
            return operand.make(rng) if isinstance(operand, Array) else operand

        return [make(operand) for operand in self.operands]

    def __repr__(self):
        parts = [*map(repr, self.operands), *(f"{k}={v}" for k, v in self.parameters.items())]
        return f"{self.name}:{','.join(parts)}".replace(" ", "")


def f32(*shape, view=""):
    return Array(shape, view=view)


def conv(layout, image, outputs, kernel, dtype="float32", bias=True, name="conv2d", **parameters):
    n, h, w, c = image
    inputs = 1 if name == "depthwise_conv2d" else c // parameters.get("groups", 1)
    if layout == "NCHW":
        shapes = [(n, c, h, w), (outputs, inputs, *kernel)]
    elif name == "depthwise_conv2d":
        shapes = [image, (1, *kernel, outputs)]
    else:
        shapes = [image, (outputs, *kernel, inputs)]
    shapes += [(outputs,)] * bias
    return Case(name, *(Array(shape, dtype) for shape in shapes), layout=layout, **parameters)


def depthwise(*args, **kwargs):
    return conv(*args, name="depthwise_conv2d", **kwargs)


def pool(name, layout, image, kernel, dtype="float32", view="", **parameters):
    n, h, w, c = image
    shape = image if layout == "NHWC" else (n, c, h, w)
    return Case(name, Array(shape, dtype, view), kernel, layout=layout, **parameters)


def elementwise_cases():
    for name in ("add", "subtract", "multiply", "divide"):
        yield Case(name, f32(131, view=".specials"), f32(131))
        for dtype in ("float16", "float64", "int8", "uint16", "int32", "int64"):
            yield Case(name, Array((67,), dtype), Array((67,), dtype))
    for size in (0, 1, 15, 16, 17, 513):
        yield Case("add", f32(size), f32(size))
    yield Case("add", f32(70_001), f32(70_001), activation="relu", small=False)
    yield Case("add", f32(), f32())
    yield Case("add", f32(0, 3), f32(3))
    yield Case("add", Array((40,), "bool"), Array((40,), "bool"))
    yield Case("multiply", Array((40,), "bool"), Array((40,), "bool"))
    for shape in ((1, 10, 3), (3,)):
        yield Case("multiply", f32(1, 10, 1), f32(*shape))
        yield Case("multiply", f32(*shape), f32(1, 10, 1))
    yield Case("add", f32(50, 3, 16), f32(16))
    yield Case("add", f32(2, 5, 7, 7), f32(5, 1, 1))
    yield Case("add", f32(3, 700), f32(3, 1))
    yield Case("add", f32(300, 301), f32(301), small=False)
    yield Case("subtract", f32(37, 70, view=".T"), f32(70, 37))
    yield Case("subtract", f32(20, 3, 35, view=".T"), f32(20, 3, 35, view=".T"))
    yield Case("add", Array((33, 40), "uint8", ".T"), 1)
    yield Case("add", Array((33, 40), "int16", ".T"), Array((40, 1), "int16"))
    yield Case("add", Array((19, 21), "float64", ".T"), 0.5)
    yield Case("add", f32(5, 70, view=".flip"), f32(5, 140, view=".every2"))
    yield Case("add", f32(5, 70, view=".every3"), 2)
    yield Case("divide", 1.5, f32(9, 4))
    yield Case("add", Array((30,), "uint8"), Array((30,), "int8"))
    yield Case("add", Array((30,), "int32"), f32(30))
    yield Case("multiply", Array((30,), "uint8"), 1 / 255)
    yield Case("add", Array((30,), "float64"), f32(30), activation="tanh")
    yield Case("add", Array((30,), "int8"), Array((30,), "int8"), activation="relu6")
    for dtype in ("float32", "float16", "float64"):
        yield Case("relu", Array((100,), dtype, ".specials"))
    yield Case("relu", Array((100,), "int16"))
    yield Case("astype", f32(2, 3, 20, 21, view=".nhwc"), "float32")
    yield Case("astype", Array((2, 20, 21, 3), "uint8", ".nchw"), "float32")
    yield Case("astype", f32(2, 1, 3, 1, 2, 2, 1, 3, 2, 1, 2, 2, view=".T"), "float16")


def concatenate_cases():
    yield Case("concatenate", [f32(3, 5), f32(0, 5), f32(2, 5)])
    yield Case("concatenate", [f32(4, 3, 8), f32(4, 3, 20), f32(4, 3, 1)], -1)
    yield Case("concatenate", [f32(2, 3, 5), f32(5, 4, 2, view=".T")], 1)
    yield Case("concatenate", [Array((3, 2), "int8"), f32(3, 4), Array((3, 1), "bool")], 1)
    yield Case("concatenate", [f32(2, 3)] * 40, 1)
    yield Case("concatenate", [Array((2, 3), "int64"), Array((4,), "int64")], None)


def matmul_cases():
    for rows, depth, columns in [
        (1, 1, 1), (5, 7, 3), (6, 16, 64), (7, 33, 65), (13, 8, 15), (36, 20, 132), (1, 70, 90),
        (2, 600, 5), (50, 70, 1), (2, 0, 3), (0, 4, 3),
    ]:  # fmt: skip
        yield Case("matmul", f32(rows, depth), f32(depth, columns))
    for a in (f32(2, 12, 8), f32(2, 8, 12, view=".mT")):
        for b in (f32(2, 8, 20), f32(2, 20, 8, view=".mT")):
            yield Case("matmul", a, b)
    yield Case("matmul", f32(2, 3, 8), f32(2, 5, 8, view=".mT"))
    yield Case("matmul", f32(19, 17, view=".T"), f32(21, 19, view=".T"))
    yield Case("matmul", f32(9, 22, view=".every2"), f32(11, 18, view=".flip"))
    yield Case("matmul", f32(40), f32(40))
    yield Case("matmul", f32(7), f32(2, 7, 3))
    yield Case("matmul", f32(2, 3, 7), f32(7))
    yield Case("matmul", f32(3, 4, 5, 6), f32(6, 7))
    yield Case("matmul", f32(2, 1, 3, 4, 5), f32(3, 1, 5, 6))
    yield Case("matmul", f32(2, 1, 2, 1, 3, 4), f32(2, 1, 2, 4, 2))
    yield Case("matmul", f32(12, 11, view=".specials"), f32(11, 13))
    for dtype in ("float64", "float16", "int8", "int32", "uint64", "bool"):
        yield Case("matmul", Array((14, 9), dtype), Array((9, 35), dtype))
    yield Case("matmul", Array((5, 9), "uint8"), f32(9, 4))
    yield Case("matmul", f32(257, 1100), f32(1100, 600), small=False)
    yield Case("matmul", f32(300, 256), f32(520, 256, view=".T"), small=False)
    yield Case("matmul", f32(3, 70_000), f32(70_000, 2), small=False)
    yield Case("matmul", f32(2000, 3, 3), f32(2000, 3, 3), small=False)
    yield Case("linear", f32(1, 100), f32(30, 100), f32(30), activation="relu")
    yield Case("linear", f32(2, 7, 36), f32(68, 36), f32(68), activation="gelu")
    yield Case("linear", f32(2, 64), f32(9, 64), f32(18, view=".every2"), activation="sigmoid")
    yield Case("linear", f32(20, 40), f32(1, 40), f32(1), activation="relu6")
    yield Case("linear", f32(5), f32(3, 5))
    yield Case("linear", f32(4, 0), f32(3, 0), f32(3), activation="relu")
    yield Case("linear", Array((4, 9), "int8"), Array((6, 9), "int8"), activation="relu")
    yield Case("linear", f32(70, 700), f32(300, 700), f32(300), activation="silu", small=False)


def convolution_cases(layout):
    leaky = tc.Activation("leaky_relu", slope=0.2)
    yield conv(layout, (1, 9, 8, 16), 20, (3, 3), padding=1, activation="relu")
    yield conv(layout, (2, 11, 13, 3), 8, (7, 7), stride=2, padding=3, activation=leaky)
    yield conv(layout, (2, 6, 6, 8), 12, (1, 1), activation="relu6")
    yield conv(layout, (2, 7, 7, 8), 5, (1, 1), stride=2, padding="same", bias=False)
    yield conv(layout, (1, 4, 5, 4), 3, (1, 1), padding=2)
    yield conv(
        layout, (1, 10, 21, 5), 7, (2, 3), stride=(3, 2), dilation=(2, 3), padding=((0, 2), (4, 1))
    )
    yield conv(layout, (2, 8, 8, 12), 6, (3, 3), groups=3, padding="same", stride=2)
    yield conv(layout, (1, 5, 5, 8), 8, (3, 1), groups=2, padding=(1, 0))
    yield conv(layout, (3, 4, 4, 6), 9, (4, 4), padding="valid")
    yield conv(layout, (1, 9, 9, 1), 4, (3, 3))
    yield conv(layout, (1, 9, 9, 4), 1, (3, 3), activation="sigmoid")
    yield conv(layout, (1, 2, 2, 3), 2, (3, 3), padding=1000, stride=500)
    yield conv(layout, (0, 5, 5, 3), 4, (3, 3))
    yield conv(layout, (1, 5, 5, 0), 4, (3, 3), activation="relu")
    yield conv(layout, (1, 6, 6, 4), 4, (3, 3), groups=4, padding=1)
    for dtype in ("float64", "float16", "int32"):
        yield conv(layout, (1, 6, 7, 5), 9, (3, 3), dtype, padding=1, activation="relu")
    yield conv(
        layout, (2, 15, 14, 130), 140, (3, 3), padding=1, activation="hardswish", small=False
    )
    yield conv(layout, (1, 56, 56, 24), 64, (3, 3), padding=1, small=False)
    yield depthwise(layout, (1, 9, 10, 20), 20, (3, 3), padding=1, activation="relu6")
    yield depthwise(layout, (2, 11, 38, 3), 3, (5, 5), stride=2, padding="same", activation=leaky)
    yield depthwise(layout, (1, 5, 5, 4), 4, (3, 3), dilation=2, padding=2, bias=False)
    yield depthwise(layout, (1, 8, 9, 5), 15, (2, 3), stride=(1, 3), padding=((1, 0), (0, 2)))
    yield depthwise(layout, (1, 6, 6, 8), 8, (3, 3), "float64", padding=1)
    yield depthwise(layout, (1, 6, 6, 8), 8, (3, 3), "float16", padding=1)
    yield depthwise(layout, (1, 6, 6, 3), 3, (3, 3), "int32", padding=1)
    yield depthwise(layout, (1, 3, 3, 2), 2, (3, 3), dilation=400, padding=400, small=False)
    yield depthwise(layout, (2, 301, 260, 16), 16, (3, 3), padding=1, small=False)


def strided_convolution_cases():
    yield Case("conv2d", f32(2, 6, 7, 9, view=".nhwc"), f32(5, 6, 3, 3, view=".nhwc"), f32(5))
    yield Case("conv2d", f32(2, 7, 9, 8, view=".nchw"), f32(5, 8, 3, 3), layout="NCHW")
    yield Case(
        "conv2d", f32(4, 6, 6, 1, view=".T"), f32(3, 2, 2, 4, view=".flip"), f32(3, view=".flip")
    )
    yield Case("conv2d", f32(1, 8, 8, 4, view=".specials"), f32(6, 3, 3, 4), padding=1)
    yield Case("conv2d", Array((1, 6, 6, 3), "uint8"), f32(4, 3, 3, 3), Array((4,), "float64"))
    yield Case("depthwise_conv2d", f32(1, 6, 6, 16, view=".every2"), f32(1, 3, 3, 8, view=".flip"))


def pooling_cases(layout):
    for name in ("max_pool2d", "avg_pool2d"):
        yield pool(name, layout, (2, 8, 9, 20), 2)
        yield pool(name, layout, (1, 13, 37, 4), 3, stride=2, padding=1, view=".specials")
        yield pool(
            name, layout, (1, 10, 11, 3), (3, 2), stride=(2, 3), padding=(1, 0), ceil_mode=True
        )
        yield pool(name, layout, (1, 9, 9, 8), 3, stride=1, dilation=2, padding="same")
        yield pool(name, layout, (2, 7, 7, 40), 7)
        yield pool(name, layout, (0, 4, 4, 2), 2)
        for dtype in ("float64", "float16", "int8"):
            yield pool(name, layout, (1, 6, 7, 4), 3, dtype, stride=2, padding=1)
        yield pool(name, layout, (1, 112, 112, 24), 3, stride=2, padding=1, small=False)
    yield pool(
        "avg_pool2d",
        layout,
        (1, 8, 8, 4),
        3,
        stride=2,
        padding=1,
        count_include_pad=False,
        ceil_mode=True,
    )
    for dtype in ("uint8", "int16", "uint32", "int64", "bool"):
        yield pool("max_pool2d", layout, (1, 5, 6, 3), 2, dtype, padding=((0, 1), (1, 0)))


CASES = [
    *elementwise_cases(),
    *concatenate_cases(),
    *matmul_cases(),
    *strided_convolution_cases(),
    *(case for layout in ("NHWC", "NCHW") for case in convolution_cases(layout)),
    *(case for layout in ("NHWC", "NCHW") for case in pooling_cases(layout)),
]


def parameters(cases):
    return [pytest.param(c, id=repr(c), marks=[pytest.mark.small] * c.small) for c in cases]
