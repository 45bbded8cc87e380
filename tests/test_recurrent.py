import itertools
from dataclasses import replace

import numpy as np
import pytest

import tentacl as tc
from cases.recurrent import gru_weights, lstm_weights, quantized_lstm_weights
from checks import as_arrays, assert_agrees, check
from oracles import litert

OPTIONS = ("cifg", "peephole", "norm", "projection", "clip")
COMBINATIONS = [
    pytest.param(chosen, id="+".join(chosen), marks=[pytest.mark.small] * (len(chosen) in (0, 5)))
    for count in range(6)
    for chosen in itertools.combinations(OPTIONS, count)
]


def clips(options):
    return {"cell_clip": 0.4, "projection_clip": 0.3} if "clip" in options else {}


@pytest.mark.parametrize("options", COMBINATIONS)
def test_lstm(options, device, rng):
    x, weights = rng.standard_normal((2, 4, 5), "float32"), lstm_weights(rng, 5, 20, options)
    outputs, _ = check("lstm", x, weights, device=device, **clips(options))
    assert_agrees(outputs, litert.lstm(x, weights, **clips(options))()[0])


def test_lstm_carries_its_state_over_steps_and_calls(device, rng):
    x, weights = rng.standard_normal((3, 5, 4), "float32"), lstm_weights(rng, 4, 9, OPTIONS)
    outputs, last = check("lstm", x, weights, activation="relu", device=device)
    state = None
    for t, signal in enumerate(tc.asarray(x, device=device).swapaxes(0, 1)):
        output, state = tc.lstm(signal, weights, state, activation="relu")
        assert_agrees(output.numpy(), outputs[:, t])
    assert_agrees(as_arrays(state), last)
    assert_agrees(check("lstm", x[:, :0], weights, last, device=device)[1], last)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_lstm_dtypes(dtype, device, rng):
    check(
        "lstm",
        rng.standard_normal((20, 3, 4)).astype(dtype),
        lstm_weights(rng, 4, 7, dtype=dtype),
        device=device,
    )


@pytest.mark.small
@pytest.mark.parametrize("reset_after", [True, False])
def test_gru(reset_after, device, rng):
    x, weights = rng.standard_normal((2, 5, 6), "float32"), gru_weights(rng, 6, 19)
    _, h = check("gru", x, weights, reset_after=reset_after, device=device)
    check(
        "gru",
        x,
        replace(weights, reset_bias=None, recurrent_new_bias=None),
        h,
        reset_after=reset_after,
        device=device,
    )


def test_a_prepared_lstm_starts_each_run_afresh(device, rng):
    x, weights = rng.standard_normal((2, 3, 4), "float32"), lstm_weights(rng, 4, 6)
    given = {"x": x, **{name: value for name, value in vars(weights).items() if value is not None}}
    src = [tc.asarray(value, device=device) for value in given.values()]
    op = tc.Operator("lstm", src, operands=list(given), device=device)
    pack = tc.TensorPack(src, [tc.UniqueTensor(info, device=device) for info in op.outputs])
    op.prepare(pack)
    for _ in range(2):
        op.run(pack)
        assert_agrees(pack.dst[0].numpy(), tc.lstm(x, weights, device="cpu")[0])


@pytest.mark.parametrize(
    ("options", "missing", "message"),
    [
        ((), ["input_to_cell"], "an LSTM needs input_to_cell too"),
        (
            (),
            ["recurrent_to_input", "input_bias"],
            "input gate needs recurrent_to_input, input_bias",
        ),
        (["peephole"], ["cell_to_input"], "a peephole needs cell_to_input"),
        (["norm", "cifg"], ["cell_norm"], "layer norm needs cell_norm"),
        (["projection"], ["projection"], "projection_bias needs projection"),
        (["norm"], ["input_to_input", "recurrent_to_input", "input_bias"], "input_norm needs"),
    ],
)
def test_an_incomplete_group_is_named(options, missing, message, rng):
    weights = replace(lstm_weights(rng, 3, 4, options), **dict.fromkeys(missing))
    with pytest.raises(ValueError, match=f"^lstm: .*{message}"):
        tc.lstm(np.zeros((1, 2, 3), "float32"), weights)


def assert_same_on_the_cpu(function, results, *args, **kwargs):
    outputs, (h, c) = function(*args, device="cpu", **kwargs)
    for ours, mirrored in zip((results[0], *results[1]), (outputs, h, c), strict=True):
        assert_agrees(ours.values, mirrored.values)


@pytest.mark.parametrize("options", COMBINATIONS)
def test_qlstm(options, device, rng):
    x = tc.quantize(rng.uniform(-1, 1, (2, 4, 5)), 1 / 100, -9)
    # LiteRT's integer peephole is right only if there are as many outputs as units.
    weights = lstm_weights(rng, 5, 20, options, narrowing=0 if "peephole" in options else 2)
    integers = quantized_lstm_weights(weights, x.scale, 1 / 128)
    parameters = {
        "out_quant": (1 / 100, 5),
        "gate_scales": [2**-11] * 4,
        "hidden_quant": (1 / 128, 0),
        **clips(options),
    }
    if "projection" not in options:
        del parameters["hidden_quant"]
    results = tc.qlstm(x, integers, device=device, **parameters)
    assert_same_on_the_cpu(tc.qlstm, results, x, integers, **parameters)
    real = tc.lstm(tc.dequantize(x), weights, **clips(options))[0]
    # The projection's clip is on the stored values, so it is off by the zero point.
    offset = 5 * ({"projection", "clip"} <= set(options))
    assert np.abs(tc.dequantize(results[0]) - real).max() < (3 + offset) / 100
    (reference,) = litert.lstm(x, integers, **parameters)()
    assert np.abs(results[0].values.astype(int) - reference).max() <= 1

    first = tc.qlstm(tc.slice(x, (0, 0, 0), (-1, 3, -1)), integers, device=device, **parameters)
    last, _ = tc.qlstm(
        x.with_values(x.values[:, 3]), integers, first[1], device=device, **parameters
    )
    assert_agrees(last.values, results[0].values[:, 3])


@pytest.mark.parametrize("options", [(), ("norm", "projection")])
@pytest.mark.parametrize(
    "bias", [tc.QTensor, lambda steps, scale: tc.QTensor(2 * steps + 3, scale / 2, 3)]
)
def test_qtensor_biases_are_converted_to_steps(options, bias, device, rng):
    x, weights = tc.quantize(rng.uniform(-1, 1, (2, 4, 5)), 0.01), lstm_weights(rng, 5, 8, options)
    parameters = {"gate_scales": [2**-11] * 4, "hidden_quant": (1 / 100, 0), "device": device}
    plain, quantized = (
        tc.qlstm(x, quantized_lstm_weights(weights, x.scale, 1 / 100, **form), **parameters)[0]
        for form in ({}, {"bias": bias})
    )
    assert_agrees(quantized.values, plain.values)


@pytest.mark.small
def test_quantized_lstm(device, rng):
    x, weights = (
        tc.quantize(rng.uniform(-1, 1, (2, 6, 5)), 1 / 128, 128, "uint8"),
        lstm_weights(rng, 5, 12),
    )
    integers = quantized_lstm_weights(weights, x.scale, matrix=(1 / 160, 120, "uint8"))
    results = tc.quantized_lstm(x, integers, device=device)
    assert_same_on_the_cpu(tc.quantized_lstm, results, x, integers)
    outputs, (_, c) = tc.lstm(tc.dequantize(x), weights)
    assert np.abs(tc.dequantize(results[0]) - outputs).max() < 2 / 128
    assert np.abs(tc.dequantize(results[1][1]) - c).max() < 2 / 128
    with pytest.raises(ValueError, match="uint8 QTensor with scale 1/128"):
        tc.quantized_lstm(replace(x, zero_point=0), integers)
    with pytest.raises(ValueError, match="cell_bias"):
        tc.quantized_lstm(x, replace(integers, cell_bias=None))
