"""The documented ULP bounds, on a sample of the whole float32 domain."""

import numpy as np
import pytest

import tentacl as tc
from measure_ulps import REFERENCES, worst_error

# On a device, the OpenCL specification's bounds; division and roots are corrected to be better.
OPENCL_BOUNDS = {"exp": 3, "log": 3, "sin": 4, "cos": 4, "tanh": 5, "erf": 16, "power": 16}


@pytest.mark.parametrize("name", REFERENCES)
def test_ulp_bound(name, device):
    bound = 4 if device == "cpu" else OPENCL_BOUNDS.get(name, 4)
    assert worst_error(name, device, step=8191) <= bound


def test_sine_of_huge_angles(device):
    x = np.float32([1e9, -3e38, 999_999.94, 252.8982, 0.5])
    np.testing.assert_array_max_ulp(
        tc.sin(x, device=device), np.sin(x.astype(float)).astype("f"), 4
    )


@pytest.mark.parametrize("name", ["exp", "log"])
def test_float64_functions(name, device, rng):
    x = np.concatenate(
        [rng.uniform(-750, 720, 9999), 2 ** rng.uniform(-1074, 1024, 9999), rng.uniform(0, 2, 9999)]
    )
    with np.errstate(all="ignore"):
        np.testing.assert_array_max_ulp(
            getattr(tc, name)(x, device=device), getattr(np, name)(x), 4
        )
