"""Inputs and `out=` as people pass them."""

import array

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees, expected_of


def unaligned(x):
    copy = np.zeros(x.nbytes + 1, "uint8")[1:].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


def record_field(x):
    records = np.zeros(x.shape, [("flag", "uint8"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


class Subclass(np.ndarray):
    pass


WRITABLE_FORMS = [
    np.asfortranarray,
    unaligned,
    record_field,
    lambda x: x.astype(x.dtype.newbyteorder()),
    lambda x: np.flip(np.flip(x).copy()),
    lambda x: np.repeat(x, 2, -1)[..., ::2],
    lambda x: x.copy().view(Subclass),
]
CALLS = [
    ("add", [(4, 5), (4, 5)], {}),
    ("matmul", [(4, 5), (5, 6)], {}),
    ("conv2d", [(1, 5, 5, 3), (4, 3, 3, 3), (4,)], {"padding": 1}),
    ("max_pool2d", [(1, 4, 4, 3)], {"kernel": 2}),
]


@pytest.mark.parametrize(("name", "shapes", "parameters"), CALLS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_storage_does_not_matter(name, shapes, parameters, dtype, device, rng):
    operands = [rng.standard_normal(shape, dtype) for shape in shapes]
    expected = expected_of(name, *operands, **parameters)
    function = getattr(tc, name)
    for form in [*WRITABLE_FORMS, read_only]:
        assert_agrees(function(*map(form, operands), device=device, **parameters), expected)
    for form in WRITABLE_FORMS:
        out = form(np.zeros_like(expected))
        assert function(*operands, out=out, device=device, **parameters) is out
        assert_agrees(np.array(out, dtype), expected)


def test_lists_scalars_and_buffers(device):
    assert_agrees(tc.add([[1.5], [2.5]], (1, 2), device=device), np.array([[2.5, 3.5], [3.5, 4.5]]))
    assert_agrees(tc.add(1, 2, device=device), np.array(3))
    assert_agrees(tc.relu(-1.5, device=device), np.array(0, "float32"))
    assert_agrees(tc.add(array.array("f", [1]), range(2, 3), device=device), np.float32([3]))
    assert_agrees(tc.add(np.longlong([1]), np.intc([1]), device=device), np.array([2]))
    assert_agrees(tc.concatenate(np.eye(2), device=device), np.array([1.0, 0, 0, 1]))


def test_broadcast_arrays_are_not_expanded(device, rng):
    row = rng.standard_normal(5, "float32")
    a = np.broadcast_to(row, (7, 5))
    bias = np.broadcast_to(np.float32(2), 7)
    assert_agrees(tc.linear(a, a, bias, device=device), expected_of("linear", a, a, bias))
    assert_agrees(tc.relu(a, device=device), expected_of("relu", a))


def test_parameters_may_be_numpy_values(rng):
    x, w = rng.standard_normal((1, 6, 6, 2)), rng.standard_normal((2, 3, 3, 2))
    y = tc.conv2d(x, w, stride=np.int64(2), padding=np.array([[1, 0], [0, 1]]), dilation=[1, 1])
    assert_agrees(y, expected_of("conv2d", x, w, stride=2, padding=((1, 0), (0, 1))))


OVERLAPS = [
    lambda lib, x: lib.add(x, x, out=x),
    lambda lib, x: lib.add(x[:-1], x[1:], out=x[1:]),
    lambda lib, x: lib.subtract(x[::-1], 1, out=x),
    lambda lib, x: lib.multiply(x.T, x, out=x),
    lambda lib, x: lib.subtract(x, x[0], out=x),
    lambda lib, x: lib.matmul(x, x, out=x),
]


@pytest.mark.parametrize("write", OVERLAPS)
def test_out_that_overlaps_an_input_gives_numpys_answer(write, device, rng, monkeypatch):
    monkeypatch.setenv("TENTACL_DEVICE", device)
    expected = rng.standard_normal((72, 72), "float32")
    x, tensor = expected.copy(), tc.asarray(expected)
    for lib, target in ((np, expected), (tc, x), (tc, tensor)):
        write(lib, target)
    assert_agrees(x, expected)
    assert_agrees(tensor.numpy(), expected)


def test_concatenate_reads_everything_before_it_writes(device):
    x = tc.asarray(np.arange(6), device=device)
    assert tc.concatenate([x[4:], x[:4]], out=x).numpy().tolist() == [4, 5, 0, 1, 2, 3]


def test_convolution_in_place(device, rng):
    x, w = (
        rng.standard_normal((1, 9, 9, 8), "float32"),
        rng.standard_normal((8, 3, 3, 8), "float32"),
    )
    tensor = tc.asarray(x, device=device)
    tc.conv2d(tensor, w, padding=1, out=tensor)
    assert_agrees(tensor.numpy(), expected_of("conv2d", x, w, padding=1))


def test_out_casts_and_broadcasts_as_in_numpy(device):
    x = np.int8([100, 2, 3])
    for out in (np.zeros(3, "float64"), np.zeros((2, 3), "int8"), np.zeros((2, 3), "int32")):
        assert_agrees(tc.add(x, x, out=out, device=device), np.add(x, x, out=out.copy()))


def test_results_are_independent_of_each_other(device):
    x = np.ones(50_000, "float32")
    results = [tc.multiply(x, value, device=device) for value in range(4)]
    assert [set(result) for result in results] == [{0}, {1}, {2}, {3}]
    assert all(result.flags.c_contiguous and result.flags.writeable for result in results)
