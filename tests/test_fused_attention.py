"""OpenCL's attention in one launch gives what two products and a softmax do."""

import numpy as np
import pytest

import tentacl as tc
from checks import as_device_view, assert_agrees, check, expected_of, guarded
from tentacl._core import native

NAME = "scaled_dot_product_attention"
TILES = ["attend.64x64", "attend.32x64", "attend.16x128"]
small = pytest.mark.small


@pytest.fixture
def tile(request, force, launches):
    name = getattr(request, "param", "attend.32x64")
    force(name)
    yield name
    assert name in launches()


def heads_of(rng, tokens, size, dtype="float32", batch=1, heads=2):
    return rng.standard_normal((batch, tokens, heads, size)).astype(dtype).swapaxes(1, 2)


@pytest.mark.parametrize("tile", TILES, indirect=True)
@pytest.mark.parametrize(
    ("queries", "keys", "depth", "width", "causal"),
    [
        pytest.param(1, 1, 1, 1, False, marks=small),
        (15, 63, 31, 31, False),
        (64, 128, 32, 32, True),
        (130, 70, 200, 8, True),
        pytest.param(17, 129, 33, 33, True, marks=small),
        (65, 65, 63, 63, True),
        (33, 127, 128, 128, False),
        (65, 129, 64, 68, False),
    ],
)
@pytest.mark.slow
def test_tile_edges(tile, queries, keys, depth, width, causal, opencl, rng):
    sizes = (queries, depth), (keys, depth), (keys, width)
    operands = [heads_of(rng, *size) for size in sizes]
    out, assert_border_intact = guarded((1, 2, queries, width), "float32", opencl)
    tc.scaled_dot_product_attention(*as_device_view(operands, opencl), is_causal=causal, out=out)
    assert_agrees(out.numpy(), expected_of(NAME, *operands, is_causal=causal))
    assert_border_intact()


@pytest.mark.parametrize("mask_shape", [(2, 1, 1, 70), (3, 9, 70), (9, 1)])
@pytest.mark.parametrize("dtype", ["bool", "float32"])
@pytest.mark.slow
def test_masks(tile, mask_shape, dtype, opencl, rng):
    operands = [heads_of(rng, tokens, 8, batch=2, heads=3) for tokens in (9, 70, 70)]
    mask = rng.random(mask_shape) < 0.6
    mask[0, ..., :66] = False  # The whole first block, or the whole row.
    if dtype != "bool":
        mask = np.where(mask, rng.standard_normal(mask_shape), -np.inf).astype(dtype)
    check(NAME, *operands, mask, scale=0.7, device=opencl)


@small
@pytest.mark.parametrize("size", [8, 7])
@pytest.mark.slow
def test_float16_is_read_and_written_as_it_is(tile, size, opencl, rng, launches):
    operands = [heads_of(rng, tokens, size, "float16") for tokens in (5, 9, 9)]
    operands.append(rng.standard_normal((5, 9)).astype("float16"))
    tensors = as_device_view(operands, opencl)
    launches()
    result = tc.scaled_dot_product_attention(*tensors)
    assert launches() == [tile]
    assert_agrees(result.numpy(), expected_of(NAME, *operands))
    check(NAME, operands[0].astype("float32"), *operands[1:], device=opencl)


@pytest.mark.parametrize(("causal", "safe"), [(False, True), (True, False)])
@pytest.mark.slow
def test_values_that_are_not_finite(tile, causal, safe, opencl, rng):
    q, k, v = (heads_of(rng, tokens, 8, heads=4) for tokens in (70, 200, 200))
    mask = np.zeros((4, 70, 200), "float32")
    mask[:, 3], mask[:, 4], mask[0, 5, 2] = -np.inf, np.finfo("float32").min, np.inf
    q[0, 0, 7, 1], k[0, 1, 40, 2], k[0, 2, 66, 0] = np.nan, np.inf, np.nan
    v[0, 0, 1, 3], v[0, 3, 199, 5], v[0, 3, 130, 6] = -np.inf, np.inf, np.nan
    parameters = {"is_causal": causal, "safe": safe}
    for operands in ((q, k, v), (q, k, v, mask)):
        fused, mirrored = (
            native.call(NAME, operands, None, device, parameters) for device in (opencl, "cpu")
        )
        assert 0.3 < np.isfinite(mirrored).mean() < 1
        assert_agrees(fused, mirrored)


def test_many_equal_weights_keep_their_accuracy(tile, opencl):
    ones = np.ones((32768, 4), "float32")
    check(NAME, ones[:2], ones, ones / 3, device=opencl)


@small
def test_wide_indices(tile, force, opencl, rng):
    force(tile, "index.wide")
    check(NAME, *(heads_of(rng, 5, 8) for _ in range(3)), np.tri(5, dtype=bool), device=opencl)


def test_wide_values_take_the_unfused_way(opencl, force, launches, rng):
    force("attend.64x64")
    check(NAME, *(heads_of(rng, 5, size) for size in (8, 8, 129)), device=opencl)
    assert not [name for name in launches() if name.startswith("attend")]
