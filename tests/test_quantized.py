"""Quantised operators: against real arithmetic, against LiteRT, and between the back ends."""

import numpy as np
import pytest

import tentacl as tc
from cases import parameters
from cases.quantized import CASES, LITERT_CASES
from checks import as_device_view, assert_agrees, expected_of
from oracles import litert


def real(x):
    if isinstance(x, list):
        return [real(item) for item in x]
    if not isinstance(x, tc.QTensor):
        return x
    along = (-1, *[1] * (x.ndim - 1 - x.axis)) if x.axis is not None else ()
    return (x.values - np.float64(x.zero_point)) * np.reshape(
        np.float64(x.scale), along if np.ndim(x.scale) else ()
    )


def real_result(case, arguments):
    reals = real(arguments)
    if len(arguments) == 3 and arguments[2].dtype.kind == "i":
        reals[2] = arguments[2] * np.float64(arguments[0].scale) * arguments[1].scale
    return expected_of(
        case.name, *reals, **{k: v for k, v in case.parameters.items() if k != "out_quant"}
    )


@pytest.mark.parametrize("case", parameters(CASES))
def test_results_are_the_nearest_step_and_the_same_everywhere(case, device):
    function, arguments = getattr(tc, case.name), case.arguments()
    result, expected = (
        function(*arguments, device=device, **case.parameters),
        real_result(case, arguments),
    )
    if not isinstance(result, tc.QTensor):
        assert_agrees(result, expected.astype("float32"))
        return
    limits = np.iinfo(result.dtype)
    steps = np.clip(expected / result.scale + result.zero_point, limits.min, limits.max)
    assert result.shape == steps.shape
    assert np.abs(result.values - steps).max() < 0.6
    assert_agrees(result.values, function(*arguments, device="cpu", **case.parameters).values)
    assert_agrees(
        function(*as_device_view(arguments, device), **case.parameters).values.numpy(),
        result.values,
    )


@pytest.mark.parametrize("case", LITERT_CASES, ids=repr)
def test_within_one_step_of_litert(case):
    arguments = case.arguments()
    result = getattr(tc, case.name)(*arguments, device="cpu", **case.parameters)
    (reference,) = litert.quantized_operator(case.name, arguments, case.parameters, result)()
    assert np.abs(result.values.astype(int) - reference).max() <= 1


@pytest.mark.small
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_quantize_and_dequantize(dtype, device, rng):
    x = np.float32([[np.nan, np.inf, -np.inf, 0.49999997, 1e9, *rng.standard_normal(300) * 40]] * 2)
    scale, zero_point, limits = np.float32([1, 0.3]), np.array([3, 100]), np.iinfo(dtype)
    q = tc.quantize(x, scale, zero_point, dtype, axis=0, device=device)
    steps = np.nan_to_num(np.rint(x / scale[:, None])) + np.float32(zero_point[:, None])
    assert_agrees(q.values, steps.clip(limits.min, limits.max).astype(dtype))
    expected = (q.values - zero_point[:, None]).astype("float32") * scale[:, None]
    np.testing.assert_array_equal(tc.dequantize(q, device=device), expected, strict=True)


def test_ties_follow_one_rule_in_the_vector_body_and_its_tail(device):
    ties = np.arange(-9, 10, dtype="float32") + 0.5
    x = np.append(ties, np.float32(0.49999997)) * np.float32(0.25)
    even = tc.quantize(x, 0.25, 1, device=device).values
    away = tc.quantize(x, 0.25, 1, rounding="half_away", device=device).values
    assert (even - 1).tolist() == [*np.rint(ties), 0]
    assert (away - 1).tolist() == [*(ties + np.sign(ties) / 2), 0]


def test_depthwise_uses_each_channels_scale(device):
    x = tc.QTensor(np.full((1, 3, 3, 4), 4, "int8"), 1.0)
    weight = tc.QTensor(np.ones((1, 3, 3, 4), "int8"), [0.25, 0.5, 1, 2], axis=3)
    y = tc.depthwise_conv2d(x, weight, out_quant=(1.0, 0), device=device)
    assert y.values.ravel().tolist() == [9, 18, 36, 72]


def test_extreme_bytes_do_not_saturate(device):
    x, weight = (
        tc.QTensor(np.full((7, 64), 255, "uint8"), 1.0),
        tc.QTensor(np.full((20, 64), -128, "int8"), 1.0),
    )
    y = tc.linear(x, weight, out_quant=(255.0 * 128, 100), device=device)
    assert (y.values == 100 - 64).all()


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("name", ["conv2d", "depthwise_conv2d"])
def test_a_bias_of_more_steps_than_int32_holds(name, dtype, device):
    x = tc.QTensor(np.full((1, 1, 1, 1), 50, "int8"), 0.02)
    axis = 0 if name == "conv2d" else 3
    values = np.moveaxis(np.full((2, 1, 1, 1), 100, dtype), 0, axis)
    weight = tc.QTensor(values, [0.01, 1e-8], axis=axis)
    for bias in (np.float32([1, 1]), np.int64([5000, 5_000_000_000])):
        y = getattr(tc, name)(x, weight, bias, out_quant=(0.05, 0), device=device)
        assert y.values.ravel().tolist() == [40, 20]


def test_constants_are_real_values_and_activations_have_one_default():
    q = tc.quantize([1.0], 0.5, 3)
    assert tc.dequantize(tc.pad(q, 1, constant_values=1.5)).tolist() == [1.5, 1, 1.5]
    assert tc.activate(q, tc.Activation("relu")).scale == tc.activate(q, "relu").scale
    with pytest.raises(TypeError, match="out is int8, but dtype is uint8"):
        tc.quantize([1.0], 0.5, 128, "uint8", out=np.zeros(1, "int8"))


def test_out_and_a_quantised_bias(device):
    x, weight = tc.quantize([[1.0, 2.0]], 0.5), tc.quantize([[1.0, 1.0]], 0.25)
    for bias in (tc.QTensor(np.int32([8]), 0.125), tc.QTensor(np.int8([2]), 0.5)):
        out = tc.QTensor(np.zeros((1, 1), "int8"), 0.5, -1)
        assert tc.linear(x, weight, bias, out=out, device=device) is out
        assert out.values == 7


Q = tc.QTensor(np.zeros((2, 2), "int8"), 0.5)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tc.QTensor(np.zeros(2), 1), TypeError, "values are float64"),
        (lambda: tc.QTensor(Q.values, 0), ValueError, "scale is 0, but must be positive"),
        (
            lambda: tc.QTensor(Q.values, 1, 200),
            ValueError,
            "zero_point is 200, but must be in int8",
        ),
        (lambda: tc.QTensor(Q.values, [1, 2, 3], axis=0), ValueError, "scale has 3 values"),
        (lambda: tc.quantize([1, 2], [1, 2]), ValueError, "or pass axis="),
        (lambda: tc.add(Q, 1), TypeError, "cannot be mixed"),
        (lambda: tc.exp(Q), TypeError, "exp: does not take QTensors"),
        (lambda: tc.add([1], 1, out_quant=(1, 0)), TypeError, "out_quant"),
        (lambda: tc.linear(Q, tc.QTensor(Q.values, [1, 2], axis=1)), ValueError, "along axis 1"),
        (lambda: tc.relu(tc.QTensor(Q.values, [1, 2], axis=1)), ValueError, "only a weight"),
        (
            lambda: tc.linear(Q, Q, activation="gelu", out_quant=(1, 0)),
            tc.UnsupportedError,
            "only relu",
        ),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
