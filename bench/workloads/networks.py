"""Compiled functions, beside the same calls made one by one in NumPy and PyTorch."""

from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import tentacl as tc
from resnet import resnet50
from workloads.spec import Function, Workload


def compiled(make: Function) -> Function:
    model_on = cache(lambda device: tc.compile(make(), device=device))
    return lambda *operands, device: model_on(device)(*operands)


def arithmetic(library: Any) -> Function:
    return lambda a, b: library.abs((a * b + 1) * 0.5 - b)


def gated(library: Any) -> Function:
    return lambda a, b: library.tanh(a * 0.5 + b) * a + 1


TORCH = SimpleNamespace(
    conv2d=lambda x, w, layout, **parameters: functional.conv2d(x, w, **parameters),
    batch_norm=lambda *operands, layout: functional.batch_norm(*operands),
    max_pool2d=lambda x, size, layout, **parameters: functional.max_pool2d(x, size, **parameters),
    relu=functional.relu,
    mean=torch.mean,
    linear=functional.linear,
)
torch_resnet = cache(lambda device: resnet50(64, TORCH, lambda x: torch.from_numpy(x).to(device)))

WORKLOADS = [
    *(
        Workload(
            "chain of five",
            f"{chain.__name__} {size >> 20}M",
            [(size,), (size,)],
            {
                "tentacl": compiled(lambda chain=chain: chain(tc)),
                "numpy": chain(np),
                "torch": chain(torch),
            },
        )
        for chain in (arithmetic, gated)
        for size in (1 << 20, 1 << 24)
    ),
    Workload(
        "model overhead", "abs 64", [(64,)], {"tentacl": compiled(lambda: tc.abs), "numpy": np.abs}
    ),
    *(
        Workload(
            "network",
            f"ResNet-50 batch {batch}",
            [(batch, 3, 224, 224)],
            {"tentacl": compiled(resnet50), "torch": lambda x: torch_resnet(x.device)(x)},
            8.2e9 * batch,
            only=only,
        )
        for batch, only in [(1, None), (32, "gpu")]
    ),
]
