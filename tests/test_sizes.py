"""Tensors past 2**31 elements. These take 18 GB, so they run only with TENTACL_TEST_HUGE set."""

import os

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees

__test__ = bool(os.environ.get("TENTACL_TEST_HUGE"))
WIDTH = 4096
ROWS = 2**31 // WIDTH + 8
WEIGHT = np.random.default_rng(1).standard_normal((8, WIDTH), "float32")


def images(x):
    return x.reshape(-1, 16, 16, 16)


# In each, a row of the result depends on that row of x alone.
BY_ROW = {
    "uint8": {
        "add": lambda x: x + x,
        "reverse": lambda x: x[:, ::-1].copy(),
        "transpose": lambda x: x.T.copy().T,
        "sum": lambda x: tc.sum(x, 1),
        "argmax": lambda x: tc.argmax(x, 1),
        "take": lambda x: tc.take(x, np.arange(WIDTH)[::-1], 1),
        "concatenate": lambda x: tc.concatenate([x[:, 9:], x[:, :9]], 1),
        "pad": lambda x: tc.pad(x, ((0, 0), (1, 2))),
        "max_pool2d": lambda x: tc.max_pool2d(images(x), 2),
    },
    "float32": {
        "linear": lambda x: tc.linear(x, WEIGHT),
        "matmul": lambda x: x[:, :8] @ WEIGHT,
        "conv2d": lambda x: tc.conv2d(images(x), WEIGHT[:4, :144].reshape(4, 3, 3, 16), stride=4),
        "softmax": lambda x: tc.softmax(x, out=x),
        "cumsum": lambda x: tc.cumsum(x, 1),
    },
}


@pytest.fixture(autouse=True)
def _free_memory():
    yield
    tc.empty_cache()


@pytest.mark.parametrize(("dtype", "name"), [(d, name) for d in BY_ROW for name in BY_ROW[d]])
def test_the_last_rows_are_right(dtype, name, backend, rng):
    last = (rng.random((16, WIDTH)) * (200 if dtype == "uint8" else 1)).astype(dtype)
    x = tc.zeros((ROWS, WIDTH), dtype, device=backend)
    x[-16:] = last
    function = BY_ROW[dtype][name]
    assert_agrees(function(x)[-16:].numpy(), function(tc.asarray(last, device="cpu")).numpy())


def test_one_axis_may_be_that_long(backend):
    size = 2**31 + 9
    x = tc.zeros(size, "uint8", device=backend)
    x[-2] = 7
    assert [int(each.numpy()) for each in (tc.argmax(x), tc.sum(x))] == [size - 2, 7]
    assert tc.take(x, [size - 2, -2, 0]).numpy().tolist() == [7, 7, 0]
    assert tc.asarray(x.numpy()[::-1], device=backend)[:3].numpy().tolist() == [0, 7, 0]
