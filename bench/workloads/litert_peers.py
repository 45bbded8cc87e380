"""Quantised operators, LSTMs and detection, beside LiteRT, which alone packs its weights once."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import tentacl as tc
from cases.quantized import OUT, bias, signed, unsigned, weight
from cases.recurrent import detection_inputs, lstm_weights, quantized_lstm_weights
from workloads.spec import Function, Made, Workload


def litert() -> Any:
    """Imported late, because it is a peer only on the CPU."""
    return import_module("oracles.litert")


def quantized(
    name: str, operands: list[Any], *args: Any, **parameters: Any
) -> tuple[str, list[Any], dict[str, Function]]:
    plain = name.split()[0]

    def arguments(given: tuple[Any, ...]) -> list[Any]:
        return [list(given), *args] if plain == "concatenate" else [*given, *args]

    def ours(*given: Any, device: str) -> Any:
        return getattr(tc, plain)(*arguments(given), device=device, **parameters)

    def theirs(*given: Any, threads: int) -> Function:
        result = ours(*given, device="cpu")
        return litert().quantized_operator(
            plain, arguments(given), parameters, result, threads=threads
        )

    return name, operands, {"tentacl": ours, "litert": theirs}


def quantized_operators(
    side: int, depth: int
) -> Iterator[tuple[str, list[Any], dict[str, Function]]]:
    image, same = (
        signed(1, side, side, depth),
        {"padding": "same", "activation": "relu", "out_quant": (0.2, -9)},
    )
    yield quantized("conv2d 3x3", [image, weight(depth, 3, 3, depth), bias(depth)], **same)
    yield quantized("conv2d 1x1", [image, weight(2 * depth, 1, 1, depth), bias(2 * depth)], **same)
    legacy = [unsigned(*image.shape), unsigned(depth, 3, 3, depth, scale=0.003), bias(depth)]
    yield quantized("conv2d uint8", legacy, padding="same", out_quant=(0.2, 128))
    yield quantized(
        "depthwise_conv2d", [image, weight(1, 3, 3, depth, axis=3), bias(depth)], **same
    )
    yield quantized(
        "conv_transpose2d",
        [image, weight(depth // 2, 4, 4, depth), bias(depth // 2)],
        stride=2,
        padding="same",
        out_quant=(0.2, 0),
    )
    for rows in (1, 2 * side):
        yield quantized(
            f"linear {rows} rows",
            [signed(rows, 8 * depth), weight(8 * depth, 8 * depth), bias(8 * depth)],
            out_quant=(0.3, 0),
        )
    yield quantized(
        "matmul", [signed(4, 2 * side, depth), signed(4, depth, 2 * side)], out_quant=(0.6, 0)
    )
    for name in ("add", "subtract", "multiply"):
        yield quantized(name, [image, image], **OUT)
    yield quantized("concatenate", [image, image], 3)
    yield quantized("max_pool2d", [image], 3, stride=2, padding="same")
    yield quantized("avg_pool2d", [image], 2, stride=2)
    yield quantized("mean", [image], (1, 2))
    yield quantized("interpolate", [image], (2 * side, 2 * side), mode="bilinear")
    for name in ("softmax", "sigmoid", "tanh", "relu"):
        yield quantized(name, [image])
    yield quantized("hardswish", [image], **OUT)

    def conversion(code: str, x: Any, result: Any, threads: int) -> Function:
        return litert().runner(code, [x], [result], threads=threads)

    yield (
        "quantize",
        [image.shape],
        {
            "tentacl": lambda x, device: tc.quantize(x, 0.05, device=device),
            "litert": lambda x, threads: conversion("QUANTIZE", x, tc.quantize(x, 0.05), threads),
        },
    )
    yield (
        "dequantize",
        [image],
        {
            "tentacl": tc.dequantize,
            "litert": lambda x, threads: conversion("DEQUANTIZE", x, tc.dequantize(x), threads),
        },
    )


def layers(side: int, depth: int) -> Iterator[tuple[str, list[Any], dict[str, Function]]]:
    floats = Made(partial(lstm_weights, features=depth, units=2 * depth))
    for batch in (1, 16):
        calls = {
            "tentacl": lambda *x, device: tc.lstm(*x, device=device)[0],
            "litert": lambda *x, threads: litert().lstm(*x, threads=threads),
        }
        yield f"lstm batch {batch}", [(batch, side, depth), floats], calls
        x, integers = (
            signed(batch, side, depth, scale=0.01),
            Made(lambda rng: quantized_lstm_weights(floats.make(rng), 0.01)),
        )
        calls = {
            "tentacl": lambda *x, device: tc.qlstm(*x, device=device)[0],
            "litert": lambda *x, threads: litert().lstm(
                *x, out_quant=(1 / 128, 0), threads=threads
            ),
        }
        yield f"qlstm batch {batch}", [x, integers], calls
    x = Made(lambda rng: tc.quantize(rng.uniform(-1, 1, (1, side, depth)), 1 / 128, 128, "uint8"))
    basic = Made(
        lambda rng: quantized_lstm_weights(
            floats.make(rng), 1 / 128, matrix=(1 / 500, 120, "uint8")
        )
    )
    yield (
        "quantized_lstm",
        [x, basic],
        {"tentacl": lambda *x, device: tc.quantized_lstm(*x, device=device)[0]},
    )
    inputs = [
        Made(
            lambda _, i=i: detection_inputs(np.random.default_rng(0), 34 * side, depth * 3 // 4)[i]
        )
        for i in range(3)
    ]
    for mode in ("fast", "regular"):
        options = {"max_detections": 10, "score_threshold": 0.3, "iou_threshold": 0.6, "mode": mode}
        calls = {
            "tentacl": partial(tc.detection_postprocess, **options),
            # On several threads, LiteRT's regular mode drops detections that it finds on one.
            "litert": lambda *x, options=options, threads: litert().detection_postprocess(
                *x, threads=threads if options["mode"] == "fast" else 1, **options
            ),
        }
        yield f"detection_postprocess {mode}", inputs, calls


WORKLOADS = [
    Workload(f"{size} {family.__name__.split('_')[0]}", *entry)
    for size, dimensions in (("small", (4, 8)), ("large", (56, 128)))
    for family in (quantized_operators, layers)
    for entry in family(*dimensions)
]
