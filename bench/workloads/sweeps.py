"""Layers of random shape, and memory-bound calls over sizes and layouts. None was tuned to."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import tentacl as tc
from workloads.core import conv, depthwise, image, in_layout, pool, shared
from workloads.spec import Function, Workload


def transposed(layout: str, size: int, inputs: int, outputs: int, kernel: int) -> Workload:
    pad, is_planar = (kernel - 1) // 2, layout == "NCHW"
    weight = (inputs, outputs, kernel, kernel) if is_planar else (outputs, kernel, kernel, inputs)
    return Workload(
        "",
        f"transposed {size}x{size}x{inputs} to {outputs}, {kernel}x{kernel}/2",
        [image(layout, 1, inputs, size, size), weight],
        {
            "tentacl": lambda x, w, device: tc.conv_transpose2d(
                x, w, stride=2, padding=pad, layout=layout, device=device
            ),
            "torch": in_layout(
                layout,
                lambda x, w: functional.conv_transpose2d(
                    x, w if is_planar else w.transpose(0, 1), None, 2, pad
                ),
            ),
        },
    )


def random_layers(layout: str) -> Iterator[Workload]:
    rng = np.random.default_rng(1)
    for _ in range(10):
        batch, size, inputs, outputs = map(int, rng.integers([1, 8, 3, 8], [4, 80, 200, 200]))
        kernel, stride = int(rng.choice([1, 3, 3, 5])), int(rng.choice([1, 1, 2]))
        yield conv("", layout, batch, size, inputs, outputs, kernel, stride)
        yield depthwise(layout, size, 2 * outputs, max(kernel, 3), stride)
        yield transposed(layout, size // 2 + 4, inputs, outputs // 2, int(rng.integers(2, 5)))
        name, window = str(rng.choice(["max_pool2d", "avg_pool2d"])), int(rng.integers(2, 4))
        yield pool(name, layout, size + 8, inputs, window, 2, window - 2)


def plain_softmax(x: np.ndarray) -> np.ndarray:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def sized(side: int) -> Iterator[Workload]:
    square, wide = (side, side), (side, 2 * side)

    def same(name: str, shapes: list[Any], expression: Function) -> Workload:
        return shared("", f"{name} {side}x{side}", shapes, expression)

    def each(name: str, shapes: list[Any], **calls: Function) -> Workload:
        return Workload("", f"{name} {side}x{side}", shapes, calls)

    yield same("add", [square, square], lambda lib, a, b, **on: lib.add(a, b, **on))
    yield same("add a row", [square, (side,)], lambda lib, a, b, **on: lib.add(a, b, **on))
    yield same("add a column", [square, (side, 1)], lambda lib, a, b, **on: lib.add(a, b, **on))
    yield same("add transposed", [square, square], lambda lib, a, b, **on: lib.add(a.T, b, **on))
    yield same("add strided", [wide, square], lambda lib, a, b, **on: lib.add(a[:, ::2], b, **on))
    yield same("scale", [square], lambda lib, a, **on: lib.multiply(a, 0.5, **on))
    yield same("exp", [square], lambda lib, a, **on: lib.exp(a, **on))
    yield same("tanh strided", [wide], lambda lib, a, **on: lib.tanh(a[:, ::2], **on))
    yield same("sum rows", [square], lambda lib, a, **on: lib.sum(a, 1, **on))
    yield same("sum columns", [square], lambda lib, a, **on: lib.sum(a, 0, **on))
    yield same("max", [square], lambda lib, a, **on: lib.max(a, **on))
    yield same("max strided", [wide], lambda lib, a, **on: lib.max(a[:, ::2], **on))
    yield same(
        "concatenate",
        [(side, side // 2)] * 2,
        lambda lib, a, b, **on: lib.concatenate([a, b], 1, **on),
    )
    yield each(
        "transpose",
        [square],
        tentacl=lambda a, device: tc.transpose(a, device=device),
        numpy=lambda a: a.T.copy(),
        torch=lambda a: a.T.contiguous(),
    )
    yield each(
        "softmax",
        [square],
        tentacl=tc.softmax,
        numpy=plain_softmax,
        torch=lambda a: torch.softmax(a, -1),
    )
    yield each(
        "layer_norm",
        [square, (side,), (side,)],
        tentacl=lambda a, *affine, device: tc.layer_norm(a, side, *affine, device=device),
        torch=lambda a, *affine: functional.layer_norm(a, (side,), *affine),
    )


WORKLOADS = [
    *(
        replace(workload, group=f"random layers {layout}")
        for layout in ("NHWC", "NCHW")
        for workload in random_layers(layout)
    ),
    *(
        replace(workload, group="memory-bound", only="cpu")
        for side in (256, 1024, 4096)
        for workload in sized(side)
    ),
]
