"""The fast 3x3 convolution gives what the direct one does."""

import numpy as np
import pytest

import tentacl as tc
from checks import as_device_view, assert_agrees, check, expected_of, guarded


@pytest.fixture(autouse=True)
def _forced(force, launches):
    force("conv.winograd")
    yield
    assert "conv.winograd" in launches()


@pytest.mark.parametrize(
    ("image", "outputs", "padding"),
    [
        pytest.param((1, 3, 3, 2), 1, 0, marks=pytest.mark.small),
        pytest.param((2, 4, 5, 4), 8, 1, marks=pytest.mark.small),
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

    unfused = block(*as_device_view([x, residual], device)).numpy()
    assert_agrees(tc.compile(block, device=device)(x, residual), unfused)
    x.reshape(-1)[[0, x.size // 2, -1]] = np.inf, np.nan, -np.inf
    check("conv2d", x, weight, padding=padding, device=device)
    weight[0, 0, 0, 0], weight[-1, 2, 1, -1] = np.inf, np.nan
    x[~np.isfinite(x)] = 1
    check("conv2d", x, weight, padding=padding, device=device)


@pytest.mark.small
def test_several_passes_into_a_strided_destination(opencl, force, rng):
    force("conv.winograd", "device.small_workspace")
    x = rng.standard_normal((1, 9, 18, 12), "float32")  # 15 tiles, in two passes of 8.
    weight = rng.standard_normal((8, 3, 3, 12), "float32")
    bias = rng.standard_normal(8, "float32")
    operands = [x[:, ::-1], weight[:, :, ::-1], bias[::-1]]
    out, assert_border_intact = guarded((1, 9, 18, 8), "float32", opencl)
    tc.conv2d(*as_device_view(operands, opencl), padding=1, out=out)
    assert_agrees(out.numpy(), expected_of("conv2d", *operands, padding=1))
    assert_border_intact()


@pytest.mark.parametrize("channels", [512, 768, 4096])
def test_many_channels_keep_their_accuracy(channels, opencl, rng):
    x = rng.random((1, 8, 8, channels), "float32")
    check("conv2d", x, rng.standard_normal((16, 3, 3, channels), "float32"), device=opencl)


def test_plans_share_transformed_weights(opencl, rng):
    weight = rng.standard_normal((128, 3, 3, 128), "float32")
    net = tc.Network()
    net.output("y", tc.conv2d(net.input("x", (1, None, 4, 128), "float32"), weight, padding=1))
    model = net.compile(device=opencl)
    live = []
    for height in (4, 5):
        x = rng.standard_normal((1, height, 4, 128), "float32")
        assert_agrees(model(x), expected_of("conv2d", x, weight, padding=1))
        live.append(tc.memory_stats(opencl).live_bytes)
    assert live[1] - live[0] < weight.nbytes
