"""Sizes and parameters up to 2**63 - 1 give the true shape or a clear error. Nothing wraps."""

import math
import os
import sys
from functools import partial

import numpy as np
import pytest

import tentacl as tc
from fuzz_models import cap_memory
from trials import assert_all_pass

SIZES = [2**31 - 1, 2**31, 2**32, 2**32 + 1, 2**61 + 1, 2**62, 2**63 - 1]
PIXEL, IMAGE, KERNEL = (1, 1, 1, 1), (1, 4, 4, 1), (1, 2, 2, 1)
# Operator.validate takes these with the function's own parameters.
OPERATORS = """add matmul linear conv1d conv2d conv3d depthwise_conv2d conv_transpose2d max_pool2d
avg_pool2d interpolate rfft take take_along_axis gather_nd scaled_dot_product_attention cumsum
concatenate einsum""".split()


class Integers(tuple):
    """The shape of indices."""


def calls(n, b):
    """The name, operands' shapes, parameters and true shape, for a size and a batch of 0 or 1."""
    pixel, image, wide = (b, 1, 1, 1), (b, 4, 4, 1), (b, 1, n, 1)
    yield "add", [(b, n, 1), (n,)], {}, (b, n, n)
    yield "broadcast_to", [(b, 1, 1)], {"shape": (b, n, n)}, (b, n, n)
    yield "reshape", [(b, n, 4)], {"shape": (b, 4 * n)}, (b, 4 * n)
    yield "reshape", [(b, 4)], {"shape": (4, 2 * n + 1, b)}, None if b else (4, 2 * n + 1, 0)
    yield "tile", [(b, 4)], {"reps": (1, n)}, (b, 4 * n)
    yield "tile", [(b, 2, 2)], {"reps": (1, n, n)}, (b, 2 * n, 2 * n)
    for mode in ("constant", "edge", "reflect", "wrap"):
        yield "pad", [(b, 3)], {"pad_width": ((0, 0), (n, n)), "mode": mode}, (b, 2 * n + 3)
    yield "pad", [(b, 1, 1)], {"pad_width": ((0, 0), (n, 0), (0, n))}, (b, n + 1, n + 1)
    yield "concatenate", [(b, n)] * 4, {"axis": 1}, (b, 4 * n)
    yield "concatenate", [(b, n)] * 5, {"axis": None}, (5 * b * n,)
    yield "stack", [(b, n)] * 4, {}, (4, b, n)
    yield "depth_concatenate", [(b, 1, 1, n)] * 4, {}, (b, 1, 1, 4 * n)
    yield "depth_to_space", [(b, n, n, 16)], {"block_size": 4}, (b, 4 * n, 4 * n, 1)
    yield "depth_to_space", [(b, 4, 4, 0)], {"block_size": n}, (b, 4 * n, 4 * n, 0)
    yield "space_to_depth", [(b, 0, 0, 4)], {"block_size": n}, (b, 0, 0, 4 * n * n)
    for step in (n, -n):
        yield (
            "strided_slice",
            [(4, b)],
            {"begin": [2], "end": [step * 9], "strides": [step]},
            (1, b),
        )
    yield "slice", [(b, 4)], {"begin": (0, n), "size": (b, n)}, None
    yield "take", [(b, 2, n), Integers((n,))], {"axis": 1}, (b, n, n)
    yield "take_along_axis", [(b, n, 2), Integers((1, 1, n))], {}, (b, n, n)
    yield "gather_nd", [(2, n), Integers((b, n, 1))], {}, (b, n, n)
    yield "cumsum", [(b, n, n)], {"axis": None}, (b * n * n,)
    yield "topk", [(b, 4)], {"k": n}, None
    yield "matmul", [(b, n, 1), (1, n)], {}, (b, n, n)
    yield "matmul", [(b, n, 1, 1, 1), (n, 1, 1)], {}, (b, n, n, 1, 1)
    yield "matmul", [(b, n, 0), (0, n)], {}, (b, n, n)
    yield "linear", [(b, n, 1), (n, 1)], {}, (b, n, n)
    yield "einsum", [(b, n), (n,)], {"subscripts": "bi,j->bij"}, (b, n, n)
    yield "einsum", [(b, n, 2), (n, 2), (4,)], {"subscripts": "bik,jk,l->bijl"}, (b, n, n, 4)
    yield "scaled_dot_product_attention", [(b, n, 1), (b, 1, 1), (b, 1, n)], {}, (b, n, n)
    yield "rfft", [(b, 4)], {"n": n}, (b, n // 2 + 1)
    yield "rfft", [(b, n, 4)], {"n": n}, (b, n, n // 2 + 1)
    for mode in ("nearest", "bilinear"):
        yield "interpolate", [image], {"size": (n, n), "mode": mode}, (b, n, n, 1)
        side = 4 << n.bit_length()
        yield "interpolate", [image], {"scale_factor": side / 4, "mode": mode}, (b, side, side, 1)
    yield "interpolate", [wide], {"scale_factor": (1, 4)}, (b, 1, 4 * n, 1)
    for name in ("conv2d", "depthwise_conv2d"):
        yield name, [image, PIXEL], {"padding": n}, (b, 2 * n + 4, 2 * n + 4, 1)
        yield name, [image, PIXEL], {"stride": n, "dilation": n}, pixel
        yield name, [image, KERNEL], {"stride": n, "padding": "same"}, pixel
        yield name, [image, KERNEL], {"dilation": n}, None
        yield name, [image, KERNEL], {"dilation": n, "padding": "same"}, image
        yield name, [image, KERNEL], {"stride": n, "padding": n}, (b, 3, 3, 1)
        yield name, [wide, PIXEL], {"padding": (0, 2**30)}, (b, 1, n + 2**31, 1)
    yield "conv2d", [wide, (n, 1, 1, 1)], {}, (b, 1, n, n)
    yield "conv2d", [(b, 1, 1, 4), (4, 1, 1, 4)], {"groups": n}, None
    yield "conv1d", [(b, 4, 1), (1, 1, 1)], {"padding": n}, (b, 2 * n + 4, 1)
    yield (
        "conv3d",
        [(*image, 1), (*PIXEL, 1)],
        {"padding": n},
        (b, 2 * n + 4, 2 * n + 4, 2 * n + 1, 1),
    )
    yield "conv3d", [(*image, 1), (*PIXEL, 1)], {"stride": n, "dilation": n}, (*pixel, 1)
    transposed = "conv_transpose2d"
    yield transposed, [image, KERNEL], {"stride": n}, (b, 3 * n + 2, 3 * n + 2, 1)
    yield transposed, [pixel, PIXEL], {"stride": n}, pixel
    yield transposed, [image, KERNEL], {"dilation": n}, (b, n + 4, n + 4, 1)
    yield transposed, [pixel, PIXEL], {"stride": n, "output_padding": n - 1}, (b, n, n, 1)
    yield transposed, [image, KERNEL], {"padding": n}, None
    yield transposed, [wide, PIXEL], {"stride": (1, 4)}, (b, 1, 4 * n - 3, 1)
    yield transposed, [wide, PIXEL], {"stride": (1, 4), "padding": "same"}, (b, 1, 4 * n, 1)
    for name in ("max_pool2d", "avg_pool2d"):
        yield name, [image], {"kernel": n}, None
        yield name, [image], {"kernel": 2, "dilation": n}, None
        yield name, [image], {"kernel": 2, "stride": n, "ceil_mode": True}, pixel
        yield name, [image], {"kernel": n, "stride": 1, "padding": n - 1}, (b, n + 3, n + 3, 1)
        yield name, [wide], {"kernel": 1, "padding": "same"}, wide
        halves = {"kernel": (1, 2), "ceil_mode": True}
        yield name, [wide], halves, (b, 1, (n + 1) // 2, 1)


def dtype_of(name, shape):
    """Bytes where they are allowed, since more of those fit in 63 bits."""
    is_float = any(
        word in name for word in ("conv", "avg", "attention", "rfft", "interp", "linear")
    )
    return "int8" if isinstance(shape, Integers) or not is_float else "float32"


def applied(name, operands, parameters):
    if name == "einsum":
        return tc.einsum(parameters["subscripts"], *operands)
    joins = name in ("concatenate", "stack", "depth_concatenate")
    return getattr(tc, name)(*([operands] if joins else operands), **parameters)


def by_arrays(name, shapes, parameters):
    arrays = [np.broadcast_to(np.zeros((), dtype_of(name, x)), x) for x in shapes]
    return applied(name, arrays, parameters).shape


def by_tensors(name, shapes, parameters):
    views = [tc.broadcast_to(tc.zeros((), dtype_of(name, x)), x) for x in shapes]
    return applied(name, views, parameters).shape


def by_validate(name, shapes, parameters):
    infos = [tc.TensorInfo(x, dtype_of(name, x)) for x in shapes]
    return tc.Operator.validate(name, infos, **parameters)[0].shape


def by_network(name, shapes, parameters):
    net = tc.Network()
    inputs = [net.input(f"x{i}", x, dtype_of(name, x)) for i, x in enumerate(shapes)]
    return applied(name, inputs, parameters).shape


def by_dynamic_network(name, shapes, parameters):
    """Each size over 4 is dynamic, so that only binding sees it."""
    net, feeds = tc.Network(), {}
    for i, shape in enumerate(shapes):
        feeds[f"x{i}"] = np.broadcast_to(np.zeros((), dtype_of(name, shape)), shape)
    inputs = [
        net.input(key, [None if size > 4 else size for size in x.shape], x.dtype)
        for key, x in feeds.items()
    ]
    net.output("y", applied(name, inputs, parameters))
    return net.compile().run(feeds)["y"].shape


def check(way, name, shapes, parameters, expected):
    needs_no_memory = way in (by_validate, by_network)
    must_work = needs_no_memory and expected and is_modest(name, shapes, parameters, expected)
    try:
        shape = way(name, shapes, parameters)
    except (ValueError, MemoryError) as error:
        if must_work or "bad_alloc" in str(error):
            raise
        return
    assert shape == expected, f"the shape is {shape}, but should be {expected}"


def is_modest(name, shapes, parameters, result):
    """Whether nothing is near a limit, so that an error would be wrong."""
    numbers = [x for x in parameters.values() if isinstance(x, int | float)]
    numbers += result if name == "interpolate" else ()  # Its sizes have 31 bits too.
    counts = [math.prod(max(size, 1) for size in shape) for shape in (*shapes, result)]
    return max(counts) < 2**56 and max(numbers, default=0) < 2**31


def overflows(device):
    os.environ["TENTACL_DEVICE"] = device
    tc.set_num_threads(1)
    tc.add(1, 1)
    cap_memory(32 << 20)  # Or a result of 2 GiB would take its time to fill.
    ways = [by_arrays, by_tensors, by_validate, by_network, by_dynamic_network]
    for n in SIZES:
        for name, *call in (*calls(n, 1), *calls(n, 0)):
            for way in ways:
                if way is not by_validate or name in OPERATORS:
                    yield f"{name} {call[:2]} {way.__name__}", partial(check, way, name, *call)


@pytest.mark.parametrize("n", SIZES)
def test_a_tensor_cannot_have_more_bytes_than_fit(n):
    assert tc.TensorInfo((n,), "uint8").shape == (n,)
    for shape in [(n, n, 4), (n, 2**33), (2**63 - 1 + n,)]:
        for make in (tc.TensorInfo, tc.empty, partial(tc.Network().input, "x")):
            with pytest.raises(ValueError, match=r"63 bits|too large"):
                make(shape, "float32")


@pytest.mark.skipif(sys.platform != "linux", reason="it caps the address space")
def test_no_shape_wraps():
    assert_all_pass(overflows, "cpu")
