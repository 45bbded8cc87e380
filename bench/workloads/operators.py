"""Every operator that NumPy or PyTorch has, on small and on large operands."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import tentacl as tc
from cases.recurrent import gru_weights
from cases.spec import Array
from workloads.core import in_layout
from workloads.spec import Function, Made, Workload

# The side of a square operand. Images have as many elements.
SIZES = {"small": (16, None), "large": (2048, "cpu"), "huge": (8192, "gpu")}


@dataclass(frozen=True)
class Entry:
    name: str
    operands: list[Any]
    ours: Function
    numpy: Function | None
    torch: Function | None
    result_traffic: float | None = None


def entry(
    name: str,
    operands: list[Any],
    *args: Any,
    numpy: Any = True,
    torch_: Any = True,
    traffic: float | None = None,
    **kwargs: Any,
) -> Entry:
    """True for a peer means its function of the same name, with the same arguments."""

    def bound(function: Function) -> Function:
        return lambda *x, **where: function(*x, *args, **kwargs, **where)

    plain = name.split()[0]
    numpy = bound(getattr(np, plain)) if numpy is True else numpy
    torch_ = (
        bound(getattr(functional, plain, None) or getattr(torch, plain))
        if torch_ is True
        else torch_
    )
    return Entry(name, operands, bound(getattr(tc, plain)), numpy, torch_, traffic)


def elementwise(n: int) -> Iterator[Entry]:
    x, positive, whole, truth = (
        (n, n),
        Array((n, n), view=".positive"),
        Array((n, n), "int32"),
        Array((n, n), "bool"),
    )
    for name in ("abs negative exp sin cos round floor ceil sign isnan isinf tanh square").split():
        yield entry(name, [x])
    for name in ("log", "sqrt", "reciprocal"):
        yield entry(name, [positive])
    yield entry("rsqrt", [positive], numpy=None)
    for name in (
        "erf relu relu6 leaky_relu elu sigmoid softplus silu hardsigmoid hardswish gelu"
    ).split():
        yield entry(name, [x], numpy=None)
    for name in (
        "subtract multiply divide floor_divide remainder maximum minimum not_equal less "
        "less_equal greater greater_equal"
    ).split():
        yield entry(name, [x, x])
    yield entry("equal", [x, x], torch_=torch.eq)
    yield entry("power", [positive, x], torch_=torch.pow)
    yield entry(
        "squared_difference",
        [x, x],
        numpy=lambda a, b: (a - b) ** 2,
        torch_=lambda a, b: (a - b).square_(),
    )
    yield entry("prelu", [x, (n,)], numpy=None)
    for name in ("logical_and", "logical_or", "logical_xor"):
        yield entry(name, [truth, truth])
    yield entry("logical_not", [truth])
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        yield entry(name, [whole, whole])
    yield entry("bitwise_not", [whole])
    for name in ("left_shift", "right_shift"):
        yield entry(
            name, [whole], 3, torch_=lambda a, name=name: getattr(torch, f"bitwise_{name}")(a, 3)
        )
    yield entry("where", [truth, x, x])
    yield entry("clip", [x], -1, 1)
    for dtype in ("float16", "int32"):
        yield entry(
            f"astype {dtype}", [x], dtype, torch_=lambda a, dtype=dtype: a.to(getattr(torch, dtype))
        )
    yield entry("floor_divide int32", [whole], 7)
    yield entry("multiply complex64", [Array((n, n), "complex64")] * 2)
    yield entry("add int8", [Array((n, n), "int8")] * 2)
    yield entry("add float16", [Array((n, n), "float16")] * 2)
    yield entry("exp float64", [Array((n, n), "float64")])
    pixels = [Array((n, n), "uint8")] * 2
    yield entry(
        "add saturating",
        pixels,
        overflow="saturate",
        numpy=lambda a, b: a + np.minimum(b, ~a),
        torch_=None,
    )
    yield entry(
        "multiply scaled",
        pixels,
        scale=1 / 255,
        numpy=lambda a, b: ((a.astype("uint16") * b + 127) // 255).astype("uint8"),
        torch_=None,
    )


def copying(
    name: str, operands: list[Any], *args: Any, view: Function, traffic: float | None = None
) -> Entry:
    """Arrays give copies, so the peers, and a Tensor's view, are copied too."""

    def ours(*x: Any, device: str) -> Any:
        result = getattr(tc, name)(*x, *args, device=device)
        return result.copy() if isinstance(result, tc.SubTensor) else result

    contiguous = {"memory_format": torch.contiguous_format}
    return Entry(
        name,
        operands,
        ours,
        lambda a: view(np, a).copy(),
        lambda a: view(torch, a).clone(**contiguous),
        traffic,
    )


def joining(name: str, label: str, operands: list[Any], axis: int) -> Entry:
    calls = [
        lambda *x, lib=lib, **where: getattr(lib, name)(x, axis, **where) for lib in (tc, np, torch)
    ]
    return Entry(f"{name} {label}", operands, *calls)


def movement(n: int) -> Iterator[Entry]:
    x, half = (n, n), n // 2
    yield copying("reshape", [x], (-1, 4), view=lambda _, a: a.reshape(-1, 4))
    yield copying("transpose", [x], view=lambda _, a: a.T)
    yield copying("slice", [x], (0, 1), (-1, half), view=lambda _, a: a[:, 1 : half + 1], traffic=2)
    yield copying("strided_slice", [x], (0, 0), (n, n), (1, 2), view=lambda _, a: a[:, ::2])
    yield copying("broadcast_to", [(n,)], x, view=lambda lib, a: lib.broadcast_to(a, x))
    yield entry("tile", [(half, half)], (2, 2))
    yield Entry(
        "split",
        [x],
        lambda a, device: [
            part.copy() if device != "cpu" else part for part in tc.split(a, 2, 1, device=device)
        ],
        lambda a: [part.copy() for part in np.split(a, 2, 1)],
        lambda a: [part.contiguous() for part in a.chunk(2, 1)],
    )
    yield joining("concatenate", "two", [(n, half)] * 2, 1)
    yield joining("concatenate", "many", [(n, 8)] * (n // 8), 1)
    yield joining("stack", "two", [(n, half)] * 2, 0)
    yield entry("pad constant", [x], 2, torch_=lambda a: functional.pad(a, [2] * 4))
    yield entry(
        "pad reflect",
        [x],
        2,
        "reflect",
        torch_=lambda a: functional.pad(a[None], [2] * 4, "reflect")[0],
    )

    def indices(*shape: int) -> Made:
        return Made(lambda rng: rng.integers(0, n, shape))

    for axis in (0, 1):
        yield entry(
            f"take axis {axis}",
            [x, indices(n)],
            axis,
            torch_=lambda a, i, axis=axis: a.index_select(axis, i),
            traffic=2,
        )
    yield entry("take_along_axis", [x, indices(n, n)], 1, torch_=lambda a, i: a.gather(1, i))
    yield entry(
        "gather_nd",
        [x, indices(n, 1)],
        numpy=lambda a, i: a[i[:, 0]],
        torch_=lambda a, i: a[i[:, 0]],
        traffic=2,
    )
    yield entry(
        "scatter_nd",
        [x, indices(half, 1), (half, n)],
        reduction="add",
        numpy=None,
        torch_=lambda a, i, b: a.index_add(0, i[:, 0], b),
    )


def reductions(n: int) -> Iterator[Entry]:
    x = (n, n)
    for axis in (0, 1):
        for name in ("sum", "mean", "argmax", "argmin", "cumsum"):
            yield entry(f"{name} axis {axis}", [x], axis)
        for name in ("max", "min"):
            yield entry(
                f"{name} axis {axis}",
                [x],
                axis,
                torch_=lambda a, name=name, axis=axis: getattr(a, f"a{name}")(axis),
            )
    yield entry("sum all", [Array(x, view=".positive")])
    yield entry("sum int8", [Array(x, "int8")], 1)
    yield entry("prod", [Array(x, "int32")], 1)
    for name in ("softmax", "log_softmax"):
        yield entry(name, [x], 1, numpy=None)
    yield entry("softmax axis 0", [x], 0, numpy=None)
    yield entry("softmax short rows", [(n * n // 16, 16)], 1, numpy=None)
    yield entry("normalize", [x], numpy=None)
    yield Entry(
        "layer_norm",
        [x, (n,), (n,)],
        lambda a, *affine, device: tc.layer_norm(a, n, *affine, device=device),
        None,
        lambda a, *affine: functional.layer_norm(a, (n,), *affine),
    )
    yield entry("rms_norm", [x], (n,), numpy=None)


def images(n: int, layout: str) -> Iterator[Entry]:
    side = int(n**0.5) * 2
    batch, channels = max(n // 256, 1), min(n // 4, 64)

    def image(size: int, depth: int = channels) -> tuple[int, ...]:
        return (batch, depth, size, size) if layout == "NCHW" else (batch, size, size, depth)

    def spatial(
        name: str, operands: list[Any], *args: Any, torch_: Function, **kwargs: Any
    ) -> Entry:
        return entry(
            f"{name} {layout}",
            operands,
            *args,
            numpy=None,
            torch_=in_layout(layout, torch_),
            layout=layout,
            **kwargs,
        )

    x, vector, even = image(side), (channels,), side // 2
    yield spatial(
        "batch_norm",
        [x, vector, Array(vector, view=".positive"), vector, vector],
        torch_=functional.batch_norm,
    )
    yield spatial("instance_norm", [x], torch_=functional.instance_norm)
    yield spatial("group_norm", [x], 4, torch_=lambda a: functional.group_norm(a, 4))
    for mode in ("nearest", "bilinear"):
        yield spatial(
            f"interpolate {mode}",
            [image(even)],
            None,
            2,
            mode,
            torch_=lambda a, mode=mode: functional.interpolate(a, None, 2, mode),
        )
    yield spatial(
        "depth_to_space", [x], 2, mode="CRD", torch_=lambda a: functional.pixel_shuffle(a, 2)
    )
    yield spatial(
        "space_to_depth", [x], 2, mode="CRD", torch_=lambda a: functional.pixel_unshuffle(a, 2)
    )
    yield spatial("max_pool2d", [x], 2, torch_=lambda a: functional.max_pool2d(a, 2))
    yield spatial("avg_pool2d", [x], side, torch_=lambda a: functional.avg_pool2d(a, side))
    yield Entry(
        f"depth_concatenate {layout}",
        [image(side, channels // 2)] * 2,
        lambda *x, device: tc.depth_concatenate(x, layout=layout, device=device),
        None,
        in_layout(layout, lambda *x: torch.cat(x, 1)),
    )


@cache
def gru_layer(w: tc.GRUWeights) -> torch.nn.GRU:
    gates = ("reset", "update", "new")
    units, features = w.input_to_new.shape
    layer = torch.nn.GRU(features, units, batch_first=True, device=w.new_bias.device)
    layer.weight_ih_l0[:] = torch.cat([getattr(w, f"input_to_{gate}") for gate in gates])
    layer.weight_hh_l0[:] = torch.cat([getattr(w, f"recurrent_to_{gate}") for gate in gates])
    layer.bias_ih_l0[:] = torch.cat([getattr(w, f"{gate}_bias") for gate in gates])
    layer.bias_hh_l0[:] = functional.pad(w.recurrent_new_bias, (2 * units, 0))
    return layer


def computing(n: int) -> Iterator[Entry]:
    """Operators that are not bound by memory."""
    n, width = min(n, 4096), min(n // 2, 128)
    x, side = (n // 2, n // 2), int(n**0.5)
    yield entry("sort rows", [x], torch_=lambda a: a.sort().values)
    yield entry("sort all", [(n * n // 4,)], torch_=lambda a: a.sort().values)
    yield entry(
        "argsort",
        [x],
        numpy=lambda a: a.argsort(stable=True),
        torch_=lambda a: a.argsort(stable=True),
    )
    yield entry("topk", [x], 5, numpy=None)
    for label, shape in (("rows", x), ("400", (n, 400)), ("long", (n * n // 16,))):
        yield entry(f"rfft {label}", [shape], numpy=np.fft.rfft, torch_=torch.fft.rfft)
    heads = (2, 8, n // 8, width // 2)
    yield entry("scaled_dot_product_attention", [heads] * 3, numpy=None)
    yield Entry(
        "einsum",
        [heads] * 2,
        *(
            lambda *x, f=f, **where: f("bhqd,bhkd->bhqk", *x, **where)
            for f in (tc.einsum, lambda *x: np.einsum(*x, optimize=True), torch.einsum)
        ),
    )
    yield entry("linear", [(n // 8, n // 2), x, (n // 2,)], numpy=lambda a, w, b: a @ w.T + b)
    first = {"numpy": None, "layout": "NCHW"}
    yield entry("conv1d", [(2, width, n), (width, width, 3)], torch_=functional.conv1d, **first)
    yield entry(
        "conv3d",
        [(1, width // 4, 8, side, side), (width // 2, width // 4, 3, 3, 3)],
        torch_=functional.conv3d,
        **first,
    )
    yield entry(
        "conv_transpose2d NCHW",
        [(1, width, side, side), (width, width // 2, 4, 4)],
        stride=2,
        torch_=lambda a, w: functional.conv_transpose2d(a, w, stride=2),
        **first,
    )
    yield entry(
        "conv_transpose2d NHWC",
        [(1, side, side, width), (width // 2, 4, 4, width)],
        stride=2,
        numpy=None,
        torch_=in_layout(
            "NHWC", lambda a, w: functional.conv_transpose2d(a, w.transpose(0, 1), stride=2)
        ),
    )
    weights = Made(lambda rng: gru_weights(rng, width, 2 * width))
    yield Entry(
        "gru",
        [(width // 4, side, width), weights],
        lambda *x, device: tc.gru(*x, device=device)[0],
        None,
        lambda a, w: gru_layer(w)(a)[0],
    )


def workloads() -> Iterator[Workload]:
    for size, (n, only) in SIZES.items():
        bound_by_memory = [
            *elementwise(n),
            *movement(n),
            *reductions(n),
            *images(n, "NHWC"),
            *images(n, "NCHW"),
        ]
        for group, entries in (
            (f"{size} streaming", bound_by_memory),
            (f"{size} computing", computing(n)),
        ):
            for e in entries:
                calls = {"tentacl": e.ours, "numpy": e.numpy, "torch": e.torch}
                calls = {library: call for library, call in calls.items() if call}
                yield Workload(
                    group, e.name, e.operands, calls, only=only, result_traffic=e.result_traffic
                )


WORKLOADS = list(workloads())
