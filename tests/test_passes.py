"""What the passes and the TensorBuilder make of a graph, as its plan shows."""

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees
from resnet import resnet50
from samples import f32


def filters(outputs, size, inputs, layout="NHWC"):
    weight = f32(outputs, size, size, inputs) / (size * inputs**0.5)
    return weight.transpose(0, 3, 1, 2).copy() if layout == "NCHW" else weight


def steps_of(function, *inputs, device="cpu"):
    """Check the compiled function against its eager calls, and return its steps bar transfers."""
    model = tc.compile(function, device=device)
    assert_agrees(model(*inputs), function(*inputs))
    steps = model.plan(*inputs).steps
    return [step for step in steps if step.op not in ("upload", "download")]


def ops_of(function, *inputs, device="cpu"):
    return [step.op for step in steps_of(function, *inputs, device=device)]


def test_constants_are_folded_and_dead_and_common_nodes_go():
    net = tc.Network()
    x, c = net.input("x", (4, 4)), net.constant(np.ones((4, 4), "float32"))
    tc.softmax(x)
    net.output("y", tc.cumsum(x, 0) @ tc.cumsum(c.T[::-1] * 2, 1) @ tc.cumsum(x, 0))
    model = net.compile(device="cpu")
    assert [step.op for step in model.plan().steps] == ["cumsum", "matmul", "matmul"]
    data = f32(4, 4)
    assert_agrees(model(data), data.cumsum(0) @ np.full((4, 4), 2, "f").cumsum(1) @ data.cumsum(0))


def test_equal_scalars_of_other_kinds_are_not_common():
    ops_of(lambda x: tuple(tc.add(x, one) for one in (1, 1.0, True)), np.arange(3, dtype="int8"))
    signs = tc.compile(lambda x: (x * 0.0, x * -0.0), device="cpu")(np.ones(1, "float32"))
    assert np.signbit(signs).ravel().tolist() == [False, True]


@pytest.mark.small
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_padding_batch_norm_scale_residual_and_activation_join_a_convolution(backend, layout):
    weight, (mean, gamma, beta, scale) = filters(8, 3, 8, layout), f32(4, 8)
    first = filters(8, 1, 8, layout)
    scale = scale.reshape([8 if axis == "C" else 1 for axis in layout])
    widths = [(0, 0) if axis in "NC" else (1, 1) for axis in layout]

    def block(x):
        x = tc.conv2d(x, first, layout=layout)
        y = tc.conv2d(tc.pad(tc.max_pool2d(x, 1, layout=layout), widths), weight, layout=layout)
        y = tc.batch_norm(y, mean, gamma**2 + 1, gamma, beta, layout=layout)
        return tc.mean(tc.relu(tc.add(tc.multiply(y, scale), x)), (1, 2, 3))

    steps = steps_of(block, f32(2, 8, 8, 8), device=backend)
    assert [step.op for step in steps] == ["conv2d", "max_pool2d", "conv2d", "mean"]
    assert steps[2].fused == ("add", "relu")
    assert "elementwise" not in steps[2].kernel


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
@pytest.mark.parametrize(
    ("name", "x", "weight", "parameters"),
    [
        ("conv1d", (2, 9, 4), (4, 3, 4), {"padding": 1}),
        ("conv2d", (2, 5, 5, 4), (4, 3, 3, 2), {"padding": 1, "groups": 2}),
        ("conv2d", (1, 3, 3, 700), (4, 3, 3, 700), {}),
        ("conv2d", (2, 4, 5, 5), (4, 4, 3, 3), {"padding": 1, "layout": "NCHW"}),
        ("conv3d", (2, 3, 4, 4, 2), (3, 2, 2, 2, 2), {}),
        ("depthwise_conv2d", (2, 5, 5, 4), (1, 3, 3, 8), {}),
        ("conv_transpose2d", (1, 3, 3, 4), (4, 1, 1, 4), {"stride": 2}),
        (
            "conv_transpose2d",
            (1, 4, 3, 3),
            (4, 3, 3, 3),
            {"stride": 2, "groups": 2, "layout": "NCHW"},
        ),
        ("linear", (1, 64), (5, 64), {}),
        ("linear", (3, 0), (5, 0), {}),
        ("matmul", (2, 7, 5), (5, 1), {}),
        ("matmul", (5,), (2, 5, 3), {}),
    ],
)
@pytest.mark.slow
def test_each_product_takes_a_scale_a_shift_and_a_residual(
    backend, name, x, weight, parameters, dtype
):
    x, weight = f32(*x).astype(dtype), (f32(*weight) / 8).astype(dtype)

    def product(x):
        return getattr(tc, name)(x, weight, **parameters)

    shape = product(x).shape
    channels = (shape[1], 1, 1) if "layout" in parameters else shape[-1:]
    scale, shift = f32(2, *channels).astype(dtype)
    for residual in (shape, shape[-1:], (2, *shape)):
        other = f32(*residual).astype(dtype)
        ops = ops_of(lambda x, y: tc.silu(tc.add(y, product(x))), x, other, device=backend)
        assert ops == [name]
    ops = ops_of(lambda x: tc.add(tc.multiply(product(x), scale), shift), x, device=backend)
    assert len(ops) == 1 or dtype == "float16" or weight.size == 0 or weight.ndim == 3


def test_a_scale_that_is_not_finite_stays_outside_the_weights():
    weight, scale = f32(3, 8), np.float32([np.inf, 0, np.nan])
    ops_of(lambda x: tc.multiply(tc.linear(x, weight), scale), f32(4, 8))


def test_fusion_keeps_a_value_that_is_still_needed(backend):
    weight, (mean, variance) = filters(4, 3, 3), f32(2, 4)

    def layers(x):
        normalised = tc.batch_norm(tc.conv2d(x, weight), mean, variance**2)
        return tc.relu(normalised), normalised

    assert ops_of(layers, f32(1, 5, 5, 3), device=backend) == ["conv2d", "relu"]
    ops_of(lambda x: (tc.sum(a := tc.add(x, 2.0)), a), f32(7), device=backend)


def test_a_residual_that_is_read_again_is_not_overwritten(backend):
    weight = f32(6, 6)

    def function(x):
        residual = tc.softmax(x)
        view = residual[1:]
        return tc.add(tc.linear(x, weight), residual), tc.sum(view), tc.sum(residual, 0)

    ops_of(function, f32(4, 6), device=backend)
    ops_of(lambda x: tc.add(tc.linear(y := tc.softmax(x), weight), y), f32(4, 6), device=backend)


@pytest.mark.small
@pytest.mark.parametrize("dtype", ["float32", "float16", "int16"])
def test_a_chain_of_elementwise_operators_is_one_kernel(backend, dtype):
    def chain(a, b):
        return tc.multiply(tc.maximum(tc.subtract(tc.add(tc.multiply(a, b), 3), a), 1), b)

    (step,) = steps_of(chain, *(f32(2, 33, 5) * 9).astype(dtype), device=backend)
    assert (step.op, len(step.fused), step.launches) == ("elementwise", 5, 1)


def test_what_is_broadcast_is_computed_once():
    ops = ops_of(lambda x, row: tc.multiply(x, tc.exp(row)), f32(50, 4), f32(4))
    assert ops == ["exp", "multiply"]


def test_an_nchw_network_transposes_only_at_its_edges(backend):
    a, b, c = (filters(8, 3, inputs, "NCHW") for inputs in (4, 4, 16))

    def layers(x):
        left, right = (tc.conv2d(x, w, padding=1, layout="NCHW") for w in (a, b))
        y = tc.concatenate([tc.relu(left), tc.avg_pool2d(right, 1, layout="NCHW")], 1)
        return tc.conv2d(tc.interpolate(y, scale_factor=2, layout="NCHW"), c, layout="NCHW")

    steps = steps_of(layers, f32(2, 4, 6, 6), device=backend)
    assert [step.op for step in steps] == (
        "transpose conv2d conv2d avg_pool2d interpolate conv2d transpose".split()
    )
    convolutions = [step.kernel for step in steps if step.op == "conv2d"]
    assert all("channels_first" not in k and "elementwise" not in k for k in convolutions)


def test_reshapes_and_transposes_cost_no_step(backend):
    def attention_tail(p, v):
        heads = tc.transpose(tc.transpose(tc.matmul(p, v), (1, 0, 2, 3)), (1, 2, 0, 3))
        return tc.softmax(tc.reshape(tc.reshape(heads, (2, 5, -1)), (10, 12)))

    inputs = f32(2, 3, 5, 5), f32(2, 3, 5, 4)
    assert ops_of(attention_tail, *inputs, device=backend) == ["matmul", "softmax"]


@pytest.mark.small
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_an_inception_block_has_no_concatenation_step(backend, layout):
    weights = [filters(n, size, 8, layout) for n, size in [(4, 1), (8, 1), (6, 3), (3, 5), (2, 1)]]

    def block(x):
        def conv(x, i):
            return tc.relu(tc.conv2d(x, weights[i], padding="same", layout=layout))

        pooled = tc.max_pool2d(x, 3, stride=1, padding=1, layout=layout)
        branches = [conv(x, 0), conv(conv(x, 1), 2), conv(x, 3), conv(pooled, 4)]
        return tc.concatenate(branches, layout.index("C"))

    ops = ops_of(block, f32(1, 8, 8, 8), device=backend)
    assert [op for op in ops if op != "transpose"] == ["max_pool2d", *["conv2d"] * 5]


@pytest.mark.parametrize(("inner", "outer"), [(0, 0), (0, 2), (1, 0), (2, 1), (-1, -1)])
def test_nested_concatenations_are_written_in_place(backend, inner, outer):
    def nested(x):
        pair = tc.concatenate([tc.exp(x), tc.softmax(x)], inner)
        return tc.concatenate([pair, tc.concatenate([tc.sin(x), tc.cumsum(x, 0)], inner)], outer)

    assert ops_of(nested, f32(2, 3, 4), device=backend) == ["exp", "softmax", "sin", "cumsum"]


def test_a_concatenation_copies_only_what_it_must(backend):
    constant = f32(2, 3)

    def joined(x):
        twice = tc.exp(x)
        y = tc.concatenate([constant, twice, x, twice, tc.sin(x), constant])
        return y, y, constant, x

    model, x = tc.compile(joined, device=backend), f32(2, 3)
    results = model(x)
    assert_agrees(results, joined(x))
    assert not any(np.shares_memory(results[0], other) for other in (*results[1:], x, constant))
    (step,) = [step for step in model.plan(x).steps if step.op == "concatenate"]
    assert backend != "cpu" or step.bytes == 2 * 4 * x.nbytes


def test_slices_and_splits_are_sub_tensors(backend):
    def gated(x):
        a, b, c = tc.split(tc.softmax(x), 3, axis=1)
        return tc.add(tc.multiply(a, b)[::-1], tc.slice(c, (0, 0), (-1, 2)))

    assert ops_of(gated, f32(4, 6), device=backend) == ["softmax", "multiply", "add"]


def fake_quantized(x, scale, zero_point=0):
    return tc.dequantize(tc.quantize(x, scale, zero_point))


def test_dequantize_operator_quantize_is_the_integer_operator(backend):
    weight = tc.quantize(filters(8, 3, 4), np.linspace(0.01, 0.02, 8), axis=0)
    bias, x = f32(8), f32(1, 6, 6, 4)

    def layers(x, constant=lambda array: array):
        filters = tc.dequantize(tc.QTensor(constant(weight.values), weight.scale, axis=0))
        y = tc.relu(tc.conv2d(fake_quantized(x, 0.03, 5), filters, bias))
        y = fake_quantized(tc.max_pool2d(fake_quantized(y, 0.04, -128), 2), 0.04, -128)
        y = fake_quantized(tc.reshape(y, (1, -1)), 0.04, -128)
        return tc.quantize(tc.add(y, y), 0.08, -128)

    net = tc.Network()
    net.output("y", layers(net.input("x", x.shape), net.constant))
    model = net.compile(device=backend)
    result, expected = model(x), layers(x)
    assert (result.scale, result.zero_point) == (expected.scale, -128)
    assert np.abs(result.values.astype(int) - expected.values).max() <= 1
    ops = [step.op for step in model.plan().steps if "load" not in step.op]
    assert ops == ["quantize", "conv2d", "max_pool2d", "add"]


def test_a_clip_whose_bounds_add_an_axis_is_no_activation():
    def clipped(x):
        x = fake_quantized(x, 0.1)
        return tc.quantize(tc.clip(tc.add(x, x), np.zeros((1, 1), "float32"), 3), 0.1).values

    assert "add" not in ops_of(clipped, f32(5))


def test_only_an_input_in_another_quantisation_is_copied():
    def joined(x):
        pieces = [tc.quantize(x, 0.1), tc.quantize(tc.exp(x), 0.2, 3)]
        return tc.concatenate(pieces, 1).values

    assert ops_of(joined, f32(3, 4)) == ["quantize", "exp", "quantize", "activate"]


def test_float16_is_stored_between_float32_ends(backend):
    first, second, mask = filters(16, 3, 4), f32(5, 16), np.float32([0, 0, -3e38, 0, 0])

    def layers(x):
        y = tc.mean(tc.max_pool2d(tc.relu(tc.conv2d(x, first)), 2), (1, 2))
        return tc.softmax(tc.add(tc.tanh(tc.linear(y, second)), mask)), tc.sum(tc.multiply(y, 3e3))

    x = f32(8, 10, 10, 4)
    model = tc.compile(layers, device=backend, precision="float16")
    for result, expected in zip(model(x), layers(x), strict=True):
        assert result.dtype == np.float32
        assert not np.array_equal(result, expected)
        np.testing.assert_allclose(result, expected, rtol=1e-2)
    (pool,) = [step for step in model.plan(x).steps if step.op == "max_pool2d"]
    assert pool.launches > 1 or pool.bytes == 2 * 8 * 16 * (8 * 8 + 4 * 4)


def test_a_tiny_bias_does_not_keep_a_product_from_float16():
    weight, bias, x = f32(4, 4), f32(4) * np.float32(1e-9), f32(4)
    model = tc.compile(lambda x: tc.linear(x, weight, bias), device="cpu", precision="float16")
    np.testing.assert_array_equal(model(x), model(x).astype("float16"))


def test_float16_layers_need_no_widening_copies(opencl):
    first, second, gain = filters(8, 3, 8), f32(1, 3, 3, 8), f32(8)

    def layers(x):
        y = tc.depthwise_conv2d(tc.relu(tc.conv2d(x, first, padding=1)), second)
        return tc.layer_norm(tc.max_pool2d(y, 2), 8, gain)

    model = tc.compile(layers, device=opencl, precision="float16")
    x = f32(1, 8, 8, 8)
    assert not any("elementwise" in s.kernel for s in model.plan(x).steps if s.op != "astype")
    np.testing.assert_allclose(model(x), layers(x), atol=2e-2)


@pytest.mark.parametrize(
    ("formula", "fused"),
    [
        (lambda y: y * (tc.erf(y / 2**0.5) + 1) * 0.5, ("gelu",)),
        (lambda y: y / 2 * (1 + tc.erf(y * 0.5**0.5)), ("gelu",)),
        (lambda y: (0.5 * (1 + tc.erf(y / 2**0.5))) * y, ("gelu",)),
        (lambda y: y * (tc.erf(y / 1.41) + 1), ("divide", "erf", "add", "multiply")),
        (lambda y: y * (tc.erf(y / 2**0.5) + 1), ("divide", "erf", "add", "multiply")),
    ],
)
def test_only_gelu_is_taken_for_gelu(formula, fused):
    weight = f32(6, 5)
    (step,) = steps_of(lambda x: formula(tc.linear(x, weight)), f32(3, 5))
    assert step.fused == fused


def test_a_scale_that_prevents_overflow_stays_before_attention():
    query, key, value = f32(3, 4, 4) * np.float32([1e20, 1e20, 1])[:, None, None]
    ops_of(lambda q, k: tc.matmul(tc.softmax(tc.matmul(q * 1e-20, k * 1e-20)), value), query, key)


def test_self_attention_is_two_steps(backend):
    layers = [(f32(width, 16) / 4, f32(width)) for width in (16, 16, 24)]

    def attention(x):
        query, key, value = (
            tc.linear(x, *layer).reshape(2, 9, 2, -1).transpose(0, 2, 1, 3) for layer in layers
        )
        return tc.matmul(tc.softmax(tc.matmul(query * 0.6, key.swapaxes(2, 3) * 0.6)), value)

    ops = ops_of(attention, f32(2, 9, 16), device=backend)
    assert ops == ["linear", "scaled_dot_product_attention"]


def test_a_float16_network_keeps_float32_between_its_products(backend):
    first, second = np.full((4, 4), 300, "float16"), np.full((4, 2), 2**-10, "float16")
    model = tc.compile(lambda x: tc.matmul(tc.relu(tc.matmul(x, first)), second), device=backend)
    result = model(np.full(4, 256, "float16"))
    np.testing.assert_array_equal(result, np.float16([1200, 1200]), strict=True)


@pytest.mark.parametrize("square", [lambda y: y * y, lambda y: tc.activate(y, "square")])
def test_float16_leaves_squares_in_float32(square):
    weight = np.full((4, 3), 100, "float32")
    model = tc.compile(lambda x: square(tc.matmul(x, weight)), device="cpu", precision="float16")
    assert model(np.ones(4, "float32")).tolist() == [160_000] * 3


def test_resnet_50_has_few_steps_and_a_tight_arena():
    plan = tc.compile(resnet50(width=16), device="cpu").plan(f32(1, 3, 224, 224))
    assert len(plan.steps) <= 60
    assert plan.peak_live_bytes <= plan.arena_bytes <= 1.15 * plan.peak_live_bytes


def test_a_long_graph_hits_no_recursion_limit():
    net = tc.Network()
    y = net.input("x", (None,))
    for _ in range(3000):
        y = tc.pad(y[1:] + 1, (1, 0))
    net.output("y", y)
    assert_agrees(net.compile(device="cpu")(np.zeros(3, "float32")), np.float32([0, 3000, 3000]))


ROOT_2 = float(np.float32(2**0.5))


@pytest.mark.parametrize(
    ("formula", "is_gelu"),
    [
        (lambda x: x * (tc.erf(x / ROOT_2) + 1) * 0.5, True),
        (lambda x: (0.5 * x) * (1 + tc.erf(x * 0.5**0.5)), True),
        (lambda x: x * ((tc.erf(x / ROOT_2) + 1) / 2), True),
        (lambda x: x * (tc.erf(x / 1.414) + 1) * 0.5, False),
        (lambda x: x * (tc.erf(x / ROOT_2) + 2) * 0.5, False),
        (lambda x: x * (tc.erf(x / ROOT_2) + 1), False),
        (lambda x: tc.negative(x) * (tc.erf(x / ROOT_2) + 1) * 0.5, False),
        (lambda x: 0.5 * (tc.erf(x / ROOT_2) + 1) / x, False),
    ],
)
def test_written_out_gelu_is_one_step(formula, is_gelu):
    x = np.append(f32(70), np.float32([np.inf, -np.inf, np.nan, 9, -9]))
    with np.errstate(invalid="ignore"):
        assert (ops_of(formula, x) == ["gelu"]) == is_gelu
