"""The fast 3x3 convolution gives what the direct one does."""

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees, check
from tentacl._core import native


@pytest.fixture(autouse=True)
def _forced(force, launches):
    force("conv.winograd")
    yield
    assert "conv.winograd" in launches()


@pytest.mark.parametrize("device", [f"cpu-{isa}" for isa in native.cpu_isas()], indirect=True)
@pytest.mark.parametrize(
    ("image", "outputs", "padding"),
    [
        ((1, 3, 3, 2), 1, 0),
        ((3, 9, 7, 17), 33, 1),
        ((1, 8, 13, 130), 16, ((2, 0), (0, 5))),
        ((2, 45, 46, 64), 20, 1),
    ],
)
def test_tile_edges_packed_weights_and_values_that_are_not_finite(
    device, image, outputs, padding, rng
):
    x = rng.standard_normal(image, "float32")
    weight = rng.standard_normal((outputs, 3, 3, image[3]), "float32")
    bias = rng.standard_normal(outputs, "float32")
    expected = check("conv2d", x, weight, bias, padding=padding, activation="silu", device=device)
    residual = rng.standard_normal(expected.shape, "float32")

    def block(x, residual):
        return tc.relu(tc.add(tc.conv2d(x, weight, bias, padding=padding), residual))

    assert_agrees(tc.compile(block, device=device)(x, residual), block(x, residual))
    x.reshape(-1)[[0, x.size // 2, -1]] = np.inf, np.nan, -np.inf
    check("conv2d", x, weight, padding=padding, device=device)
