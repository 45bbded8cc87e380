"""Comparisons at the accuracy that tentacl promises."""

import numpy as np

import tentacl as tc
from oracles import ORACLES

RELATIVE_L2 = {"float16": 1e-3, "float32": 1e-5, "float64": 1e-13}


def assert_agrees(result, expected):
    """Integers exactly; floats by relative L2 error, with the same values that are not finite."""
    if isinstance(expected, tuple | list):
        assert isinstance(result, type(expected))
        for pair in zip(result, expected, strict=True):
            assert_agrees(*pair)
        return
    assert type(result) is np.ndarray
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "c":
        assert_agrees(*(np.stack([z.real, z.imag]) for z in (result, expected)))
        return
    if expected.dtype.name == "bfloat16":
        result, expected = result.astype("float32"), expected.astype("float32")
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(result, expected)
        return
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(result[~finite], expected[~finite])
    result, wanted = result[finite].astype(np.float64), expected[finite].astype(np.float64)
    scale = np.abs(wanted).max(initial=0) or 1
    error = np.linalg.norm((result - wanted) / scale)
    # A floor of one unit, for the few results whose terms cancel.
    assert error <= RELATIVE_L2[expected.dtype.name] * max(
        np.linalg.norm(wanted / scale), min(1 / scale, 1)
    )


def expected_of(name, *args, **kwargs):
    with np.errstate(all="ignore"):
        expected = ORACLES[name](*args, **kwargs)
    return expected if isinstance(expected, tuple | list) else np.asarray(expected)


def check(name, *args, device, **kwargs):
    """Run an operator on arrays, and compare it with its oracle."""
    result = getattr(tc, name)(*args, device=device, **kwargs)
    assert_agrees(result, expected_of(name, *args, **kwargs))
    return result


def as_device_view(array, device):
    """A Tensor whose axes have the order and the directions in memory that the array's have."""
    if isinstance(array, tc.QTensor):
        # The scale is a Tensor too, as if it had been computed at run time.
        scale = tc.asarray(array.scale, "float32", device=device)
        return tc.QTensor(as_device_view(array.values, device), scale, array.zero_point, array.axis)
    if not isinstance(array, np.ndarray):
        return [as_device_view(x, device) for x in array] if isinstance(array, list) else array
    order = np.argsort([-abs(stride) for stride in array.strides], kind="stable")
    flips = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in array.strides)
    tensor = tc.asarray(array[(*flips, ...)].transpose(order), device=device)
    return tensor.transpose(np.argsort(order))[flips]


def as_arrays(result):
    if isinstance(result, tuple | list):
        return (list if isinstance(result, list) else tuple)(map(as_arrays, result))
    if isinstance(result, tc.QTensor):
        return result.values.numpy()
    return result.numpy()


def run_on_views(case, arguments, device):
    return as_arrays(getattr(tc, case.name)(*as_device_view(arguments, device), **case.parameters))


def guarded(shape, dtype, device, step=1):
    """A sub-tensor with a border of 77s on every axis, and a function that checks that border."""
    whole = tc.asarray(np.full([size * step + 2 for size in shape], 77, dtype), device=device)
    inside = (*[slice(1, -1, step)] * len(shape), ...)

    def assert_border_intact():
        values = whole.numpy()
        values[inside] = 77
        np.testing.assert_array_equal(values, np.full_like(values, 77))

    return whole[inside], assert_border_intact
