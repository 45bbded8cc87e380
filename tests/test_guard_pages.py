"""No kernel, packing or transfer touches a byte before or after a borrowed array.

Each array lies against a page that cannot be read, so a stray access ends the process.
"""

import ctypes
import dataclasses
import mmap
from functools import partial

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

import tentacl as tc
from cases import CASES, quantized, recurrent
from cases.spec import Array, Case, f32
from cases.variants import FAMILIES
from checks import assert_agrees
from tentacl._core import native
from tentacl.graph.network import is_data
from tentacl.graph.trees import flatten, unflatten
from trials import assert_all_pass, failures

PAGE, PROT_NONE, SIDES = mmap.PAGESIZE, 0, ("end", "start")
mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def against_a_guard(side, array):
    """A copy with the same strides, whose first or last byte is next to such a page."""
    low, high = byte_bounds(array) if array.size else (array.ctypes.data,) * 2
    room = -(-(high - low) // PAGE) * PAGE
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * PAGE, mmap.MAP_PRIVATE), np.uint8)
    for guard in (0, PAGE + room):
        assert mprotect(pages.ctypes.data + guard, PAGE, PROT_NONE) == 0
    start = PAGE + (room - (high - low) if side == "end" else 0) + array.ctypes.data - low
    copy = np.ndarray(array.shape, array.dtype, pages, start, array.strides)
    copy[...] = array
    return copy


def mapped(function, tree):
    """The tree, with a function applied to each array: those of QTensors and weights too."""
    leaves = []
    return unflatten(flatten(tree, is_data, leaves), map(function, leaves))


def arrays_in(tree):
    flatten(tree, is_data, leaves := [])
    return leaves


def try_call(case, device):
    function = partial(getattr(tc, case.name), device=device, **case.parameters)
    arguments = case.arguments()
    expected = function(*arguments)
    for side in SIDES:
        guard, out = partial(against_a_guard, side), {}
        if isinstance(expected, np.ndarray):
            out["out"] = guard(np.zeros_like(expected))
        elif isinstance(expected, tc.QTensor) and case.name in ("pad", "reshape", "transpose"):
            out["out"] = guard(np.zeros_like(expected.values))  # These move the values alone.
        elif isinstance(expected, tc.QTensor):
            blank = guard(np.zeros_like(expected.values))
            out = {"out": dataclasses.replace(expected, values=blank)}
            out |= dict.fromkeys(case.parameters.keys() & {"out_quant"})  # `out` brings its own.
        result = function(*mapped(guard, arguments), **out)
        assert_agrees(arrays_in(result), arrays_in(expected))


def try_model(case, device):
    """The first operand is an input. The others are borrowed constants, which may be packed."""
    function = partial(getattr(tc, case.name), **case.parameters)
    first, *others = case.arguments()
    expected = arrays_in(function(first, *others, device="cpu"))
    for side in SIDES:
        net, feeds = tc.Network(), {}

        def fed(x, net=net, feeds=feeds, side=side):
            feeds[name := f"x{len(feeds)}"] = against_a_guard(side, x)
            return net.input(name, x.shape, x.dtype)

        def borrowed(x, net=net, side=side):
            return net.constant(against_a_guard(side, x), copy=False)

        net.output("y", function(mapped(fed, first), *mapped(borrowed, others)))
        assert_agrees(arrays_in(net.compile(device).run(feeds)), expected)


def calls(device):
    rng = np.random.default_rng(0)
    lstm = recurrent.lstm_weights(rng, 5, 19, ("peephole", "norm", "projection"))
    x = quantized.signed(2, 3, 5)
    scales = {"gate_scales": [2**-11] * 4, "hidden_quant": (1 / 128, 0), "out_quant": (0.01, 5)}
    layers = [
        Case("lstm", f32(2, 3, 5), lstm),
        Case("gru", f32(2, 3, 5), recurrent.gru_weights(rng, 5, 19)),
        Case("qlstm", x, recurrent.quantized_lstm_weights(lstm, x.scale, 1 / 128), **scales),
        Case("detection_postprocess", *recurrent.detection_inputs(rng, 37, 3)),
    ]
    for case in [*CASES, *quantized.CASES, *layers]:
        yield repr(case)[:200], partial(try_call, case, device)


def variants(device):
    for variant in native.kernel_variants(device):
        native.force_variants([variant])
        for case in FAMILIES[variant.split(".")[0]]:
            yield f"{case!r:.200} as {variant}", partial(try_call, case, device)


def models(device):
    products = [*FAMILIES["gemm"], *FAMILIES["conv"], *FAMILIES["window"]]
    cases = [*products, *quantized.LITERT_CASES] if device == "cpu" else FAMILIES["conv"][:1]
    for case in cases:
        yield repr(case), partial(try_model, case, device)


def transfers(device):
    """Only a transfer touches the host's memory, so its layouts matter and the kernels do not."""
    shapes = [(1,), (3, 5), (1031,), (67, 129), (1100, 1001)]
    views = ["", ".T", ".flip", ".every2"]

    def there_and_back(array):
        for side in SIDES:
            tensor = tc.asarray(against_a_guard(side, array), device=device)
            out = against_a_guard(side, array)
            out[...] = 0
            assert_agrees(tc.astype(tensor, array.dtype, out=out), array)

    for variant in native.kernel_variants(device):
        if variant.startswith("transfer."):
            native.force_variants([variant])
            for spec in (Array(s, d, v) for s in shapes for d in ("uint8", "f") for v in views):
                array = spec.make(np.random.default_rng(0))
                yield f"{spec} as {variant}", partial(there_and_back, array)
            yield variant, partial(try_call, FAMILIES["transfer"][0], device)


def planted():
    for side, offset in zip(SIDES, (4, -1), strict=True):
        array = against_a_guard(side, np.zeros(4, "uint8"))
        yield f"inside the {side}", partial(ctypes.string_at, array.ctypes.data, 4)
        yield f"past the {side}", partial(ctypes.string_at, array.ctypes.data + offset, 1)


def on_the_cpu(isa):
    native.set_cpu_isa(isa)
    for trials in (calls, models, variants):
        yield from trials("cpu")


def on_opencl(device):
    for trials in (models, transfers):
        yield from trials(device)


@pytest.mark.parametrize("isa", native.cpu_isas())
def test_cpu_kernels_stay_inside_their_arrays(isa):
    assert_all_pass(on_the_cpu, isa)


def test_transfers_stay_inside_their_arrays(opencl):
    assert_all_pass(on_opencl, opencl)


def test_one_stray_byte_is_caught_and_named():
    assert list(failures(planted)) == [f"past the {side}" for side in SIDES]
