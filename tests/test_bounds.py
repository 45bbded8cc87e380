"""CPU kernels read a borrowed array where it lies, and nothing around it.

Sanitizers cannot see masked vector loads; a page that may not be read stops any.
"""

import ctypes
import mmap

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

import tentacl as tc
from cases import CASES, quantized
from checks import assert_agrees
from tentacl._core import native

pytestmark = pytest.mark.parametrize(
    "device", [f"cpu-{isa}" for isa in native.cpu_isas()], indirect=True
)
mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def between_guard_pages(x, place):
    """A copy with the same strides. `place` turns the spare bytes into those before it."""
    if isinstance(x, list):
        return [between_guard_pages(item, place) for item in x]
    if isinstance(x, tc.QTensor):
        return tc.QTensor(between_guard_pages(x.values, place), x.scale, x.zero_point, x.axis)
    if not isinstance(x, np.ndarray) or x.size == 0:
        return x
    low, high = byte_bounds(x)
    page = mmap.PAGESIZE
    room = (high - low + page) // page * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), "uint8")
    for guard in (0, page + room):
        assert mprotect(memory.ctypes.data + guard, page, 0) == 0
    offset = page + place(room - (high - low)) + x.ctypes.data - low
    copy = np.ndarray(x.shape, x.dtype, memory, offset, x.strides)
    copy[...] = x
    return copy


def assert_same_results(case, device, places):
    def run(arguments):
        result = getattr(tc, case.name)(*arguments, device=device, **case.parameters)
        return result.values if isinstance(result, tc.QTensor) else result

    arguments = case.arguments()
    expected = run(arguments)
    for place in places:
        assert_agrees(run(between_guard_pages(arguments, place)), expected)


@pytest.mark.parametrize("case", [c for c in (*CASES, *quantized.CASES) if c.small], ids=repr)
def test_arrays_that_touch_a_guard_page(case, device):
    assert_same_results(case, device, [lambda spare: 0, lambda spare: spare])


@pytest.mark.parametrize("case", quantized.CASES, ids=repr)
def test_quantised_bytes_at_an_odd_address(case, device):
    """Products read them four at a time."""
    assert_same_results(case, device, [lambda spare: 1])
