"""Bad input gets a clear exception, the same on every device, and leaves `out` untouched."""

import numpy as np
import pytest

import tentacl as tc
from checks import guarded


def z(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


X, W, I5 = z(1, 8, 8, 3), z(4, 3, 3, 3), z(5, dtype="int32")

REFUSALS = [
    ("add", (z(2, 3), z(4)), {}, ValueError, r"shapes \(2, 3\) and \(4,\) cannot be broadcast"),
    ("add", (z(3), z(3)), {}, ValueError, r"the result has shape \(3,\), but out has \(5,\)"),
    ("add", (z(5), "a"), {}, TypeError, "got dtype <U1"),
    ("add", (z(5), None), {}, TypeError, "got dtype object"),
    ("add", (z(5), np.ma.zeros(5)), {}, TypeError, "a masked array would lose its mask"),
    ("add", (z(5), z(*[1] * 13)), {}, ValueError, "13 dimensions, but the limit is 12"),
    ("add", (z(5), 1), {"activation": "rilu"}, ValueError, '"rilu", but must be one of .*relu'),
    ("add", (z(5), 1), {"activation": abs}, TypeError, "activation cannot be"),
    ("subtract", (z(5, dtype="bool"), True), {}, TypeError, "booleans cannot be subtracted"),
    ("astype", (z(5), "U3"), {}, TypeError, "got dtype <U3"),
    ("matmul", (z(2, 3), z(4, 5)), {}, ValueError, "has 3 columns, but b .* has 4 rows"),
    ("matmul", (z(2, 1, 3), z(3, 3, 1)), {}, ValueError, "batch dimensions"),
    ("matmul", (z(3), 2), {}, ValueError, "at least one dimension"),
    ("linear", (z(3), z(5, 4)), {}, ValueError, "expects 4 input features"),
    ("linear", (z(3), z(5, 3), z(4)), {}, ValueError, r"bias is \(4,\), but must be \(5,\)"),
    ("conv2d", (z(1, 3, 32, 32), z(16, 3, 3, 8)), {}, ValueError, 'pass layout="NCHW" if channels'),
    ("conv2d", (X[0], W), {}, ValueError, "must have the 4 dimensions NHWC"),
    ("conv2d", (X, W[0]), {}, ValueError, r"must be \(O, H, W, I / groups\)"),
    ("conv2d", (X, z(4, 9, 3, 3)), {}, ValueError, "spans 9 pixels, but .* height is only 8"),
    ("conv2d", (X, z(4, 0, 3, 3)), {}, ValueError, "the kernel's height is 0"),
    ("conv2d", (X, W), {"stride": 0}, ValueError, "stride is 0, but must be from 1"),
    ("conv2d", (X, W), {"stride": 1.0}, TypeError, "stride is 1.0, but must be an integer"),
    ("conv2d", (X, W), {"stride": (1, 1, 1)}, ValueError, r"stride is \(1, 1, 1\)"),
    ("conv2d", (X, W), {"dilation": 2**70}, ValueError, "too large"),
    ("conv2d", (X, W), {"padding": -1}, ValueError, "padding is -1"),
    ("conv2d", (X, W), {"padding": "full"}, ValueError, 'padding is "full"'),
    ("conv2d", (X, W), {"padding": 2**31 - 1}, ValueError, "does not fit in 63 bits"),
    ("conv2d", (X, W), {"groups": 3}, ValueError, "divisor of the 4 output channels"),
    ("conv2d", (X, W), {"groups": 0}, ValueError, "groups is 0"),
    ("conv2d", (X, W), {"layout": "nchw"}, ValueError, 'one of "NHWC", "NCHW"'),
    ("depthwise_conv2d", (X, z(3, 1, 3, 3)), {}, ValueError, r"must be \(1, H, W, O\)"),
    ("depthwise_conv2d", (X, z(1, 3, 3, 4)), {}, ValueError, "no multiple of the 3"),
    ("max_pool2d", (X, 2), {"padding": 2}, ValueError, "less than the 2 pixels"),
    ("avg_pool2d", (z(1, 0, 4, 1), 1), {}, ValueError, "no pixels"),
    ("concatenate", ([],), {}, ValueError, "got 0 operands"),
    ("concatenate", ([z(2, 3), z(2, 4)],), {}, ValueError, "differ only along axis 0"),
    ("concatenate", ([z(2)], 1), {}, np.exceptions.AxisError, "axis 1 is out of bounds"),
    ("concatenate", ([1, 2],), {}, ValueError, "zero-dimensional"),
    ("add", (z(5), 1), {"dtype": "int32"}, TypeError, "cannot hold a result of float32"),
    ("add", (z(5), 1), {"overflow": "clamp"}, ValueError, 'overflow is "clamp"'),
    ("multiply", (I5, I5), {"scale": 0.3}, ValueError, "must be 1/255, or"),
    ("power", (I5, I5 - 1), {}, ValueError, "negative integer powers"),
    ("exp", (z(5, dtype="complex64"),), {}, TypeError, "does not take complex64"),
    ("astype", (z(5, dtype="complex64"), "float32"), {}, TypeError, "imaginary"),
    ("bitwise_and", (z(5), 1), {}, TypeError, "takes integers or booleans"),
    ("prelu", (z(5), z(4)), {}, ValueError, "one value per channel"),
    ("sum", (z(5, 2), (1, -1)), {}, ValueError, "axis 1 is given twice"),
    ("max", (z(5, 0), 1), {}, ValueError, "an empty axis has no extreme"),
    ("softmax", (z(5), None), {}, TypeError, "axis=None"),
    ("take", (z(3), I5 + 3), {}, IndexError, "out of bounds for axis 0 with size 3"),
    ("take", (z(3), I5 - 4), {}, IndexError, "out of bounds"),
    ("take", (z(3), np.full(5, 2**64 - 1, "uint64")), {}, IndexError, "out of bounds"),
    ("take", (z(0), I5), {}, IndexError, "with size 0"),
    ("take", (z(3), z(5)), {}, TypeError, "must be integers"),
    ("take_along_axis", (z(3), I5 + 2**30), {}, IndexError, "out of bounds"),
    ("gather_nd", (z(9, 2), [[8, 2]] * 5), {}, IndexError, "axis 1 with size 2"),
    ("scatter_nd", (z(5), [[1], [5]], z(2)), {}, IndexError, "axis 0 with size 5"),
    ("scatter_nd", (z(5), [[1]], z(2)), {}, ValueError, r"updates is \(2,\)"),
    ("reshape", (z(5), (-1, -1)), {}, ValueError, "one unknown dimension"),
    ("slice", (z(5), (3,), (3,)), {}, ValueError, "do not lie inside"),
    ("pad", (z(0), (2, 3), "edge"), {}, ValueError, "only with a constant"),
    ("pad", (z(7), -1), {}, ValueError, "cannot be negative"),
    ("stack", ([z(2), z(3)],), {}, ValueError, "the same shape"),
    ("depth_concatenate", ([X, z(1, 7, 8, 3)],), {}, ValueError, "by an odd number"),
    ("depth_to_space", (X, 2), {}, ValueError, "3 channels do not fill blocks"),
    ("interpolate", (X,), {}, ValueError, "either size or scale_factor"),
    ("einsum", ("ij,jk->ii", z(2, 2), z(2, 2)), {}, ValueError, "not repeat"),
    ("einsum", ("ij,jk", z(2, 3), z(2, 2)), {}, ValueError, "does not match"),
    ("layer_norm", (z(5), 4), {}, ValueError, "must be the last dimensions"),
    ("group_norm", (X, 2), {}, ValueError, "divisor of the 3 channels"),
    ("batch_norm", (X, z(3), z(4)), {}, ValueError, r"running_var is \(4,\)"),
    ("conv_transpose2d", (X, W), {"output_padding": 1}, ValueError, "less than the stride"),
    ("scaled_dot_product_attention", (z(2, 3), z(4, 3), z(5, 3)), {}, ValueError, "but must be"),
    ("rfft", (z(0),), {}, ValueError, "needs at least one"),
]


@pytest.mark.parametrize(("name", "args", "kwargs", "error", "message"), REFUSALS)
def test_refusals(name, args, kwargs, error, message, device):
    out = np.full(5, 7, "float32")
    with pytest.raises(error, match=f"^{name}: .*{message}"):
        getattr(tc, name)(*args, out=out, device=device, **kwargs)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.broadcast_to(z(), 5), ValueError, "out is read-only"),
        (tc.asarray(np.broadcast_to(z(), 5), copy=False), ValueError, "out is read-only"),
        (np.lib.stride_tricks.as_strided(z(1), (5,), (0,)), ValueError, "elements overlap"),
        (
            z(5, dtype="int32"),
            TypeError,
            "float32 result cannot be stored in an out of dtype int32",
        ),
        ([0] * 5, TypeError, "out is a list"),
    ],
)
def test_bad_out(out, error, message):
    with pytest.raises(error, match=message):
        tc.add(z(5), 1, out=out)
    assert not np.asarray(out).any()


@pytest.mark.small
@pytest.mark.parametrize("variant", ["gather.elements", "gather.staged"])
@pytest.mark.parametrize("index", [3, -4, 2**32])
def test_a_bad_index_with_no_out(index, variant, device, force):
    force(variant)
    with pytest.raises(IndexError, match=r"^take_along_axis: .*axis 1 with size 3"):
        tc.take_along_axis(z(2, 3), [[0, -3], [index, 2]], 1, device=device)
    assert not tc.take_along_axis(z(2, 3), [[0, -3], [1, 2]], 1, device=device).any()


INDEX_DTYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
# From x of (3, 4), indices of (3, 1), and an `out` of the shape beside it.
INDEXING = {
    "take": (lambda x, i, out: tc.take(x, i, 0, out=out), (3, 1, 4)),
    "take_along_axis": (lambda x, i, out: tc.take_along_axis(x, i, 0, out=out), (3, 4)),
    "gather_nd": (lambda x, i, out: tc.gather_nd(x, i, out=out), (3, 4)),
    "scatter_nd": (lambda x, i, out: tc.scatter_nd(x, i, x, out=out), (3, 4)),
}


@pytest.mark.parametrize("name", INDEXING)
def test_an_index_out_of_range_touches_nothing_else(name, backend):
    function, shape = INDEXING[name]
    (x, x_is_intact), (out, out_is_intact) = (guarded(s, "f", backend) for s in ((3, 4), shape))
    x[...] = out[...] = 1
    # On OpenCL each dtype is another kernel to build.
    for dtype in INDEX_DTYPES if backend == "cpu" else ("int64", "uint64", "int8"):
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        # Some are in range once they are cut to fewer bits, or multiplied by a stride.
        wrapping = [sign * 2**bits + 1 for bits in (8, 16, 30, 32, 60, 62, 63) for sign in (1, -1)]
        for index in {3, -4, least, most, most - 1, *wrapping} - {0}:
            if least <= index <= most:
                indices = tc.asarray(np.array([[0], [index], [2]], dtype), device=backend)
                with pytest.raises(IndexError, match=f"^{name}: .*out of bounds"):
                    function(x, indices, out).numpy()
                # The borders have 77, which would show here if it had been read.
                assert set(out.numpy().flat) <= {0, 1}
        x_is_intact(), out_is_intact()
    indices = tc.asarray(np.array([[0], [-2], [2]]), device=backend)
    assert (function(x, indices, out).numpy() == 1).all()


def test_bad_devices(opencl):
    with pytest.raises(ValueError, match="device is 'cuda', but must be"):
        tc.relu(z(1), device="cuda")
    with pytest.raises(TypeError, match="device is 0"):
        tc.relu(z(1), device=0)
    with pytest.raises(tc.DeviceError, match=r'no device "opencl:99": there are cpu .*opencl:0'):
        tc.relu(z(1), device="opencl:99")
    with pytest.raises(ValueError, match=f"the tensors are on cpu and {opencl}"):
        tc.zeros(1, device="cpu") + tc.zeros(1, device=opencl)


def test_bad_activation_parameters():
    with pytest.raises(TypeError, match='unexpected parameter "alpha"'):
        tc.Activation("leaky_relu", alpha=0.1)
    with pytest.raises(TypeError, match='slope is "x", but must be a number'):
        tc.Activation("leaky_relu", slope="x")


def test_exhaustion_is_a_memory_error(device):
    with pytest.raises(MemoryError, match="cannot allocate"):
        tc.empty(2**60, "uint8", device=device)
    assert tc.add(1, 1, device=device) == 2
