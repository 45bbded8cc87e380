"""Random shapes and strides, seeded."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tentacl as tc
from checks import as_device_view, assert_agrees, check, expected_of, guarded


@st.composite
def arrays(draw, shape, dtype="float32"):
    """Its axes are in any order in memory, and each may be reversed or have gaps."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, 3])) for _ in shape]
    order = draw(st.one_of(st.just(list(range(len(shape)))), st.permutations(range(len(shape)))))
    stored = [shape[axis] * abs(steps[axis]) for axis in order]
    x = np.asarray(rng.standard_normal(stored) * 3).astype(dtype).transpose(np.argsort(order))
    return x[(*(slice(None, None, step) for step in steps), ...)]


def check_every_way(name, *args, device, step, **kwargs):
    expected = check(name, *args, device=device, **kwargs)
    out, assert_border_intact = guarded(expected.shape, expected.dtype, device, step)
    getattr(tc, name)(*as_device_view(list(args), device), out=out, **kwargs)
    assert_agrees(out.numpy(), expected_of(name, *args, **kwargs))
    assert_border_intact()


steps = st.sampled_from([1, 2])


@given(
    st.data(),
    hnp.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=40),
    steps,
)
def test_elementwise(device, data, shapes, step):
    a, b = (data.draw(arrays(shape)) for shape in shapes.input_shapes)
    check_every_way("subtract", a, b, device=device, step=step)


@given(
    st.data(),
    hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=4),
    steps,
)
def test_batched_matmul(device, data, shapes, step):
    a, b = (data.draw(arrays(shape)) for shape in shapes.input_shapes)
    check_every_way("matmul", a, b, device=device, step=step)


@given(st.data(), st.tuples(*[st.integers(1, 80)] * 3), steps)
def test_linear(device, data, sizes, step):
    rows, depth, outputs = sizes
    operands = [data.draw(arrays(s)) for s in ((rows, depth), (outputs, depth), (outputs,))]
    check_every_way("linear", *operands, activation="relu", device=device, step=step)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@st.composite
def geometries(draw, most_padding):
    kernel, dilation, size = draw(pairs(1, 5)), draw(pairs(1, 2)), draw(pairs(1, 21))
    padding = tuple(draw(pairs(0, most_padding(k))) for k in kernel)
    for k, d, pads, pixels in zip(kernel, dilation, padding, size, strict=True):
        assume((k - 1) * d < pixels + sum(pads))
    layout = draw(st.sampled_from(["NHWC", "NCHW"]))
    return (
        size,
        kernel,
        {"stride": draw(pairs(1, 3)), "dilation": dilation, "padding": padding, "layout": layout},
    )


def shaped(layout, n, size, c):
    return (n, c, *size) if layout == "NCHW" else (n, *size, c)


@given(
    st.data(), geometries(lambda _: 3), st.tuples(*[st.integers(1, n) for n in (2, 3, 9, 9)]), steps
)
def test_conv2d(device, data, geometry, counts, step):
    (size, kernel, parameters), (batch, groups, inputs, outputs) = geometry, counts
    x = data.draw(arrays(shaped(parameters["layout"], batch, size, groups * inputs)))
    weight = data.draw(arrays(shaped(parameters["layout"], groups * outputs, kernel, inputs)))
    bias = data.draw(arrays((groups * outputs,)))
    check_every_way(
        "conv2d", x, weight, bias, groups=groups, device=device, step=step, **parameters
    )


@given(st.data(), geometries(lambda k: k // 2), st.integers(1, 36), st.booleans(), steps)
def test_pooling(device, data, geometry, channels, ceil_mode, step):
    size, kernel, parameters = geometry
    x = data.draw(arrays(shaped(parameters["layout"], 2, size, channels)))
    for name in ("max_pool2d", "avg_pool2d"):
        check_every_way(
            name, x, kernel, ceil_mode=ceil_mode, device=device, step=step, **parameters
        )


@given(st.data(), hnp.array_shapes(max_dims=4, max_side=24), steps)
def test_reductions(device, data, shape, step):
    x, axes = data.draw(arrays(shape)), data.draw(hnp.valid_tuple_axes(len(shape)))
    check_every_way("max", x, axes, device=device, step=step)
    for name in ("cumsum", "argmin", "sort", "softmax"):
        check_every_way(name, x, axes[0] if axes else -1, device=device, step=step)


@given(st.data(), hnp.array_shapes(min_dims=0, max_dims=4, min_side=0))
def test_views_match_numpy(data, shape):
    x = data.draw(arrays(shape))
    index = data.draw(hnp.basic_indices(shape, allow_newaxis=True))
    tensor = tc.asarray(x, copy=False)[index]
    assert_agrees(tensor.numpy(), np.array(x[index]))
    factors = data.draw(st.permutations([*tensor.shape, 1]))
    target = [int(np.prod(part)) for part in np.split(factors, [data.draw(st.integers(0, 2))])]
    assert_agrees(tensor.reshape(target).numpy(), np.array(x[index]).reshape(target))
