"""Convolutions, matrix products and the plainest elementwise calls."""

from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

import tentacl as tc
from cases.spec import Array
from workloads.spec import Function, Workload


def in_layout(layout: str, function: Function) -> Function:
    """Give PyTorch NHWC data as its channels-last tensors, with no copy."""
    if layout == "NCHW":
        return function

    def call(*tensors: torch.Tensor) -> torch.Tensor:
        views = [x.permute(0, 3, 1, 2) if x.ndim == 4 else x for x in tensors]
        return function(*views).permute(0, 2, 3, 1)

    return call


def image(layout: str, n: int, c: int, h: int, w: int) -> tuple[int, ...]:
    return (n, c, h, w) if layout == "NCHW" else (n, h, w, c)


def conv(
    group: str,
    layout: str,
    batch: int,
    size: int,
    inputs: int,
    outputs: int,
    kernel: int,
    stride: int,
    gpu_only: bool = False,
) -> Workload:
    pad = kernel // 2
    return Workload(
        f"{group} {layout}",
        f"{batch}x{size}x{size}x{inputs} to {outputs}, {kernel}x{kernel}/{stride}",
        [
            image(layout, batch, inputs, size, size),
            image(layout, outputs, inputs, kernel, kernel),
            (outputs,),
        ],
        {
            "tentacl": lambda x, w, b, device: tc.conv2d(
                x, w, b, stride=stride, padding=pad, layout=layout, device=device
            ),
            "torch": in_layout(layout, lambda x, w, b: functional.conv2d(x, w, b, stride, pad)),
        },
        2.0 * batch * ((size - 1) // stride + 1) ** 2 * inputs * outputs * kernel**2,
        only="gpu" if gpu_only else None,
    )


def depthwise(layout: str, size: int, channels: int, kernel: int, stride: int) -> Workload:
    pad = kernel // 2
    weight = (channels, 1, kernel, kernel) if layout == "NCHW" else (1, kernel, kernel, channels)
    return Workload(
        f"depthwise_conv2d {layout}",
        f"{size}x{size}x{channels}, {kernel}x{kernel}/{stride}",
        [image(layout, 1, channels, size, size), weight, (channels,)],
        {
            "tentacl": lambda x, w, b, device: tc.depthwise_conv2d(
                x, w, b, stride=stride, padding=pad, layout=layout, device=device
            ),
            "torch": in_layout(
                layout,
                lambda x, w, b: functional.conv2d(
                    x, w if layout == "NCHW" else w.transpose(0, 1), b, stride, pad, groups=channels
                ),
            ),
        },
    )


def pool(
    name: str, layout: str, size: int, channels: int, kernel: int, stride: int, pad: int
) -> Workload:
    ours, theirs = getattr(tc, name), getattr(functional, name)
    return Workload(
        f"pooling {layout}",
        f"{name} {size}x{size}x{channels}, {kernel}x{kernel}/{stride}",
        [image(layout, 1, channels, size, size)],
        {
            "tentacl": lambda x, device: ours(
                x, kernel, stride=stride, padding=pad, layout=layout, device=device
            ),
            "torch": in_layout(layout, lambda x: theirs(x, kernel, stride, pad)),
        },
    )


def shared(
    group: str,
    name: str,
    shapes: list[tuple[int, ...]],
    expression: Function,
    flops: float = 0,
    dtype: str = "float32",
    gpu_only: bool = False,
) -> Workload:
    """An expression that reads the same in all three libraries: `expression(library, *arrays)`."""
    calls = {
        "tentacl": lambda *arrays, device: expression(tc, *arrays, device=device),
        "numpy": lambda *arrays: expression(np, *arrays),
        "torch": lambda *arrays: expression(torch, *arrays),
    }
    return Workload(
        group,
        name,
        [Array(shape, dtype) for shape in shapes],
        calls,
        flops,
        only="gpu" if gpu_only else None,
    )


def matmul(
    batch: int,
    m: int,
    k: int,
    n: int,
    transposed: bool = False,
    dtype: str = "float32",
    gpu_only: bool = False,
) -> Workload:
    lead = (batch,) if batch > 1 else ()
    return shared(
        "matmul",
        f"{'x'.join(map(str, (*lead, m, k)))} by {k}x{n}{' transposed' * transposed} {dtype}",
        [(*lead, m, k), (*lead, n, k) if transposed else (*lead, k, n)],
        lambda lib, a, b, **where: lib.matmul(a, b.swapaxes(-1, -2) if transposed else b, **where),
        2.0 * batch * m * k * n,
        dtype,
        gpu_only,
    )


# Size, inputs, outputs, kernel and stride of each distinct convolution.
RESNET50 = [
    (224, 3, 64, 7, 2),
    (56, 64, 64, 1, 1), (56, 64, 64, 3, 1), (56, 64, 256, 1, 1), (56, 256, 64, 1, 1),
    (56, 256, 128, 1, 1), (56, 128, 128, 3, 2), (56, 256, 512, 1, 2),
    (28, 128, 512, 1, 1), (28, 512, 128, 1, 1), (28, 128, 128, 3, 1),
    (28, 512, 256, 1, 1), (28, 256, 256, 3, 2), (28, 512, 1024, 1, 2),
    (14, 256, 1024, 1, 1), (14, 1024, 256, 1, 1), (14, 256, 256, 3, 1),
    (14, 1024, 512, 1, 1), (14, 512, 512, 3, 2), (14, 1024, 2048, 1, 2),
    (7, 512, 2048, 1, 1), (7, 2048, 512, 1, 1), (7, 512, 512, 3, 1),
]  # fmt: skip


def spatial_workloads(layout: str) -> Iterator[Workload]:
    for layer in RESNET50:
        yield conv("conv2d ResNet-50", layout, 1, *layer)
    for layer in RESNET50[::3]:
        yield conv("conv2d ResNet-50 batch 32", layout, 32, *layer, gpu_only=True)
    for layer in [
        (112, 32, 3, 1),
        (112, 96, 3, 2),
        (28, 240, 5, 1),
        (14, 576, 3, 1),
        (7, 960, 3, 1),
        (512, 3, 5, 1),
    ]:
        yield depthwise(layout, *layer)
    yield pool("max_pool2d", layout, 112, 64, 3, 2, 1)
    yield pool("avg_pool2d", layout, 56, 128, 2, 2, 0)
    yield pool("avg_pool2d", layout, 7, 2048, 7, 1, 0)


def elementwise_workloads() -> Iterator[Workload]:
    calls = {"tentacl": tc.add, "numpy": np.add, "torch": torch.add}
    yield Workload("call overhead", "add 64", [(64,), (64,)], calls)
    yield Workload("elementwise", "add 8192x8192", [(8192, 8192)] * 2, calls, only="gpu")


WORKLOADS = [
    *spatial_workloads("NHWC"),
    *spatial_workloads("NCHW"),
    matmul(1, 1024, 1024, 1024),
    matmul(1, 1024, 1024, 1024, transposed=True),
    matmul(1, 4096, 4096, 4096, gpu_only=True),
    matmul(1, 512, 512, 512, dtype="float64"),
    matmul(1, 64, 64, 64),
    matmul(1, 333, 777, 555),
    matmul(1, 128, 384, 1536, transposed=True),
    matmul(1, 1, 2048, 1000, transposed=True),
    matmul(1, 1, 2048, 2048),
    matmul(1, 8, 2048, 2048),
    matmul(12, 128, 32, 128, transposed=True),
    *elementwise_workloads(),
]
