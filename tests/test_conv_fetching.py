"""The CPU's ways of reading a convolution's patches agree, on random geometry."""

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
        kernel, stride, dilation = (tuple(rng.integers(1, n, 2).tolist()) for n in (6, 4, 3))
        groups, channels = int(rng.choice([1, 1, 2])), int(rng.choice([2, 3, 8, 70]))
        image = (2, int(rng.integers(9, 12)), int(rng.integers(9, 150)), groups * channels)
        weight = (groups * int(rng.choice([5, 16, 40])), *kernel, channels)
        padding = tuple(map(tuple, rng.integers(0, 7, (2, 2)).tolist()))
        parameters = {"stride": stride, "dilation": dilation, "padding": padding, "groups": groups}
        yield image, weight, parameters


@pytest.mark.parametrize("variant", ["conv.strips", "conv.patches", "conv.channels_first"])
def test_floats(variant, device, force, launches, rng):
    force(variant)
    for image, weight, parameters in geometries(rng):
        x, w = rng.standard_normal(image, "float32"), rng.standard_normal(weight, "float32")
        check("conv2d", x, w, device=device, **parameters)
    assert variant in launches()


@pytest.mark.parametrize("variant", ["conv.strips", "conv.patches"])
@pytest.mark.parametrize(("dtype", "weight_zero"), [("int8", 0), ("uint8", 117)])
def test_bytes(variant, dtype, weight_zero, device, force, launches, rng):
    force(variant)
    for image, weight, parameters in geometries(rng):
        x = rng.integers(0, 256, image, "uint8").view(dtype)
        w = (rng.integers(-9, 10, weight) + weight_zero).astype(dtype)
        factors = tc.QTensor(x, 1.0, 21), tc.QTensor(w, 1.0, weight_zero)
        steps = tc.conv2d(*factors, out_quant=(64.0, 3), device=device, **parameters)
        sums = tc.conv2d(x - 21.0, w - float(weight_zero), device=device, **parameters)
        limits = np.iinfo(dtype)
        expected = np.clip(np.round(sums / 64) + 3, limits.min, limits.max)
        np.testing.assert_array_equal(steps.values, expected)
    assert variant in launches()
