"""The CPU's sliding depthwise kernel, on random geometry."""

import numpy as np
import pytest

import tentacl as tc
from checks import check
from tentacl._core import native

pytestmark = pytest.mark.parametrize(
    "device", [f"cpu-{isa}" for isa in native.cpu_isas()], indirect=True
)


def geometries(rng):
    for _ in range(40):
        size, stride = int(rng.choice([3, 3, 5])), int(rng.choice([1, 2]))
        dilation = tuple(rng.integers(1, 4, 2).tolist()) if stride == 1 else 1
        channels = int(rng.choice([2, 16, 21, 300]))
        image = (2, int(rng.integers(13, 18)), int(rng.integers(13, 110)), channels)
        padding = tuple(map(tuple, rng.integers(0, 7, (2, 2)).tolist()))
        parameters = {"stride": stride, "dilation": dilation, "padding": padding}
        yield image, (1, size, size, channels), parameters


def test_floats(device, force, launches, rng):
    force("window.sliding")
    for image, weight, parameters in geometries(rng):
        x, w = rng.standard_normal(image, "float32"), rng.standard_normal(weight, "float32")
        x.flat[rng.integers(0, x.size, 3)] = np.nan, np.inf, -np.inf
        check("depthwise_conv2d", x, w, device=device, **parameters)
        assert "window.sliding" in launches()


@pytest.mark.parametrize("widens", [False, True])
@pytest.mark.parametrize(("dtype", "weight_zero"), [("int8", 0), ("uint8", 250)])
def test_bytes(widens, dtype, weight_zero, device, force, launches, rng):
    force("window.sliding", *["bytes.widened"] * widens)
    for image, weight, parameters in geometries(rng):
        x, w = (rng.integers(0, 256, shape, "uint8").view(dtype) for shape in (image, weight))
        factors = tc.QTensor(x, 1.0, 21), tc.QTensor(w, 1.0, weight_zero)
        steps = tc.depthwise_conv2d(*factors, out_quant=(4096.0, 99), device=device, **parameters)
        assert "window.sliding" in launches()
        sums = tc.depthwise_conv2d(x - 21.0, w - float(weight_zero), device=device, **parameters)
        limits = np.iinfo(dtype)
        expected = np.clip(np.round(sums / 4096) + 99, limits.min, limits.max)
        np.testing.assert_array_equal(steps.values, expected)
