"""A 1x1 convolution and the depthwise one after it, as one OpenCL kernel."""

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees

TILES = ["gemm.128x32", "gemm.64x32"]


def block(rng, inputs, channels, kernel, biased=True, **parameters):
    shapes = [(channels, 1, 1, inputs), (channels,), (1, *kernel, channels), (channels,)]
    expand, bias, weight, shift = (rng.standard_normal(shape, "float32") for shape in shapes)

    def function(x):
        wide = tc.conv2d(x, expand, bias if biased else None, activation="relu6")
        return tc.hardswish(
            tc.depthwise_conv2d(wide, weight, shift if biased else None, **parameters)
        )

    return function


def assert_is_joined(function, x, device, precision="float32"):
    model = tc.compile(function, device=device, precision=precision)
    (step,) = [step for step in model.plan(x).steps if step.op == "block"]
    assert step.launches == 1
    assert "block.depthwise" in step.kernel
    expected = tc.compile(function, device="cpu", precision=precision)(x)
    dtype = np.dtype(precision)
    assert_agrees((model(x).astype(dtype),), (expected.astype(dtype),))
    return step.kernel


@pytest.mark.small
@pytest.mark.parametrize("tile", TILES)
@pytest.mark.parametrize(
    ("shape", "channels", "kernel", "parameters"),
    [
        ((2, 7, 7, 8), 32, (3, 3), {"padding": 1}),
        ((1, 13, 18, 20), 36, (3, 3), {"padding": "same", "stride": 2}),
        ((1, 1, 140, 4), 4, (3, 3), {"padding": 1}),
        (
            (1, 12, 11, 5),
            8,
            (5, 2),
            {"padding": ((4, 0), (0, 1)), "stride": (3, 1), "biased": False},
        ),
    ],
)
def test_regions_cover_any_image(tile, shape, channels, kernel, parameters, opencl, force, rng):
    force(tile, "block.depthwise")
    function = block(rng, shape[3], channels, kernel, **parameters)
    assert tile in assert_is_joined(function, rng.standard_normal(shape, "float32"), opencl)


@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("tile", [TILES[0], "gemm.tensor128x32", "gemm.tensor64x32"])
def test_each_precision_and_special_values(precision, tile, tiles, opencl, rng):
    tiles(tile, "block.depthwise")
    x = rng.standard_normal((2, 12, 13, 24), "float32")
    x[0, 0, 0, 1], x[1, 6, 7, 2] = np.nan, np.inf
    assert tile in assert_is_joined(block(rng, 24, 40, (3, 3), padding=1), x, opencl, precision)


def test_a_dilated_window_runs_apart(backend, force, rng):
    force("block.depthwise")
    function, x = block(rng, 8, 8, (3, 3), dilation=2), rng.standard_normal((1, 9, 9, 8), "float32")
    model = tc.compile(function, device=backend)
    assert [step.launches for step in model.plan(x).steps if step.op == "block"] == [2]
    assert_agrees((model(x),), (function(x),))
    assert not any(step.diverges for step in model.verify(x).steps)
