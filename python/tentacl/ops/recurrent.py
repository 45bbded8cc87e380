"""Recurrent layers. x is (batch, time, features), or (batch, features) for one step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tentacl._core.types import DeviceLike, Operand, Result
from tentacl.ops import arithmetic, unary
from tentacl.ops.activation import ActivationLike
from tentacl.ops.operands import call_named
from tentacl.ops.quantized import QTensor, dequantize

type Weight = Operand | None
type QuantizedState = tuple[QTensor, QTensor]


@dataclass(frozen=True, eq=False, kw_only=True)
class LSTMWeights:
    """The tensors of an LSTM, named by what they connect. An option is on if its tensors are.

    The input gate's two matrices and bias are all given, or none (CIFG: input = 1 - forget). The
    peepholes go together, as do the layer norms, each with the input gate's if it has the others.
    """

    input_to_input: Weight = None  # (units, features)
    input_to_forget: Weight = None
    input_to_cell: Weight = None
    input_to_output: Weight = None
    recurrent_to_input: Weight = None  # (units, outputs)
    recurrent_to_forget: Weight = None
    recurrent_to_cell: Weight = None
    recurrent_to_output: Weight = None
    input_bias: Weight = None  # (units,), added after a layer norm.
    forget_bias: Weight = None
    cell_bias: Weight = None
    output_bias: Weight = None
    cell_to_input: Weight = None  # (units,): the peepholes.
    cell_to_forget: Weight = None
    cell_to_output: Weight = None
    input_norm: Weight = None  # (units,): the layer norms' weights.
    forget_norm: Weight = None
    cell_norm: Weight = None
    output_norm: Weight = None
    projection: Weight = None  # (outputs, units)
    projection_bias: Weight = None


@dataclass(frozen=True, eq=False, kw_only=True)
class GRUWeights:
    """The tensors of a GRU. Only the new gate has a use for a separate recurrent bias."""

    input_to_reset: Operand  # (units, features)
    input_to_update: Operand
    input_to_new: Operand
    recurrent_to_reset: Operand  # (units, units)
    recurrent_to_update: Operand
    recurrent_to_new: Operand
    reset_bias: Weight = None
    update_bias: Weight = None
    new_bias: Weight = None
    recurrent_new_bias: Weight = None


def _lstm_operands(
    name: str, x: Operand, weights: LSTMWeights, state: Sequence[Operand] | None
) -> dict[str, Any]:
    if not isinstance(weights, LSTMWeights):
        raise TypeError(
            f"{name}: weights is a {type(weights).__name__}, but must be an LSTMWeights"
        )
    if state is not None and (not isinstance(state, tuple | list) or len(state) != 2):
        raise TypeError(f"{name}: state must be the pair (h, c)")
    h, c = state or (None, None)
    return {"x": x, "h": h, "c": c, **vars(weights)}


def lstm(
    x: Operand,
    weights: LSTMWeights,
    state: tuple[Operand, Operand] | None = None,
    *,
    activation: ActivationLike = "tanh",
    cell_clip: float = 0,
    projection_clip: float = 0,
    device: DeviceLike = None,
) -> tuple[Result, tuple[Result, Result]]:
    """Return the outputs at all times, and the last state (h, c). The state starts as zeros.

    A clip of 0 is off.

    >>> gates = ("input", "forget", "cell", "output")
    >>> w = {f"{part}_to_{gate}": np.eye(4) for part in ("input", "recurrent") for gate in gates}
    >>> w |= {f"{gate}_bias": np.zeros(4) for gate in gates}
    >>> outputs, (h, c) = tc.lstm(np.ones((2, 7, 4)), tc.LSTMWeights(**w))
    >>> outputs.shape, h.shape
    ((2, 7, 4), (2, 4))
    """
    parameters = {
        "activation": activation,
        "cell_clip": cell_clip,
        "projection_clip": projection_clip,
    }
    outputs, h, c = call_named(
        "lstm", _lstm_operands("lstm", x, weights, state), None, device, parameters
    )
    return outputs, (h, c)


def gru(
    x: Operand,
    weights: GRUWeights,
    state: Operand | None = None,
    *,
    reset_after: bool = True,
    device: DeviceLike = None,
) -> tuple[Result, Result]:
    """Return the outputs at all times, and the last state. The state starts as zeros.

    The reset gate scales the recurrent product, as in PyTorch; with reset_after=False it scales the
    state before that product, as in ONNX by default.

    >>> names = [f"{a}_to_{b}" for a in ("input", "recurrent") for b in ("reset", "update", "new")]
    >>> outputs, h = tc.gru(np.ones((2, 7, 4)), tc.GRUWeights(**dict.fromkeys(names, np.eye(4))))
    >>> outputs.shape, h.shape
    ((2, 7, 4), (2, 4))
    """
    if not isinstance(weights, GRUWeights):
        raise TypeError(f"gru: weights is a {type(weights).__name__}, but must be a GRUWeights")
    operands = {"x": x, "h": state, **vars(weights)}
    outputs, h = call_named("gru", operands, None, device, {"reset_after": reset_after})
    return outputs, h


def _integer_lstm(
    name: str,
    operands: dict[str, Any],
    hidden: tuple[float, int],
    cell_scale: float,
    device: DeviceLike,
    parameters: dict[str, Any],
) -> tuple[QTensor, QuantizedState]:
    """The scales go to the operator as numbers, since its tables depend on them."""
    values, quantizations = {}, []
    for key, operand in operands.items():
        if operand is None:
            continue
        if key.endswith("_bias"):
            values[key] = operand
            quantizations.append((1.0, 0))
        elif isinstance(operand, QTensor) and not operand.is_per_channel:
            values[key] = operand.values
            quantizations.append(_kind(operand)[1:])
        else:
            raise TypeError(f"{name}: {key} must be a QTensor with one scale")
    x = operands["x"]
    if x is None:
        raise TypeError(f"{name}: x must be a QTensor with one scale")
    if not isinstance(hidden, tuple | list) or len(hidden) != 2:
        raise TypeError(f"{name}: out_quant is {hidden!r}, but must be (scale, zero_point)")
    h = QTensor(np.empty(0, x.dtype), *hidden)
    c = QTensor(np.empty(0, "int16"), cell_scale)
    for key, model in (("h", h), ("c", c)):
        given = operands[key]
        if given is not None and _kind(given) != _kind(model):
            raise ValueError(
                f"{name}: the dtype, scale and zero point of {key} are {_kind(given)}, "
                f"but must be {_kind(model)}"
            )
    for key, bias in values.items():
        if isinstance(bias, QTensor):
            step = _bias_step(key.removesuffix("_bias"), operands, parameters.get("hidden_quant"))
            values[key] = _in_steps(bias, step, device)
    scales, zero_points = zip(*quantizations, _kind(h)[1:], strict=True)
    parameters |= {"scales": scales, "zero_points": zero_points, "cell_scale": cell_scale}
    outputs, last, cell = call_named(name, values, None, device, parameters)
    return h.with_values(outputs), (h.with_values(last), c.with_values(cell))


def _bias_step(gate: str, operands: dict[str, Any], hidden_quant: Any) -> float:
    """What one step of an integer bias stands for. The operator reports what is missing."""

    def scale(key: str) -> float:
        return float(getattr(operands[key], "scale", 1))

    if gate == "projection":
        return scale(gate) * float(np.ravel(hidden_quant or 1)[0])
    if operands[f"{gate}_norm"] is not None:
        return scale(f"{gate}_norm") / 1024
    return scale(f"input_to_{gate}") * scale("x")


def _in_steps(bias: QTensor, step: float, device: DeviceLike) -> Any:
    if bias.counts_steps_of(step):
        return bias.values
    steps = arithmetic.divide(dequantize(bias, device=device), step, device=device)
    return unary.astype(unary.round(steps, device=device), "int32", device=device)


def _kind(x: QTensor) -> tuple[str, float, int]:
    return x.dtype.name, float(x.scale), int(x.zero_point)


def qlstm(
    x: QTensor,
    weights: LSTMWeights,
    state: QuantizedState | None = None,
    *,
    out_quant: tuple[float, int] | None = None,
    cell_scale: float | None = None,
    gate_scales: Sequence[float] | None = None,
    hidden_quant: tuple[float, int] | None = None,
    cell_clip: float = 0,
    projection_clip: float = 0,
    device: DeviceLike = None,
) -> tuple[QTensor, QuantizedState]:
    """Run an LSTM on integers, with all the options of `lstm`.

    x and h are int8, and c is int16 with a scale that is a power of two from 2**-15 to 2**-9.
    `out_quant` and `cell_scale` default to the state's, or else to (1/128, 0) and 2**-11.

    Matrices are symmetric int8, peepholes and norms int16, and biases int32 in steps of their input
    product's scale; after a layer norm, in 1024ths of its weight's. A QTensor bias is converted.
    Layer norm needs `gate_scales`, those of the (input, forget, cell, output) sums before it. A
    projection needs `hidden_quant`, the (scale, zero point) of its input. As in LiteRT, its clip
    ignores the output's zero point.

    >>> matrix = tc.quantize(np.eye(4), 1 / 64)
    >>> gates = ("input", "forget", "cell", "output")
    >>> w = {f"{part}_to_{gate}": matrix for part in ("input", "recurrent") for gate in gates}
    >>> w |= {f"{gate}_bias": np.zeros(4, "int32") for gate in gates}
    >>> outputs, (h, c) = tc.qlstm(tc.quantize(np.ones((1, 7, 4)), 1 / 64), tc.LSTMWeights(**w))
    >>> outputs.dtype.name, c.dtype.name
    ('int8', 'int16')
    """
    operands = _lstm_operands("qlstm", x, weights, state)
    h, c = operands["h"], operands["c"]
    hidden = out_quant or (_kind(h)[1:] if isinstance(h, QTensor) else (1 / 128, 0))
    cell_scale = cell_scale or (_kind(c)[1] if isinstance(c, QTensor) else 2**-11)
    parameters = {
        "gate_scales": gate_scales,
        "hidden_quant": hidden_quant,
        "cell_clip": cell_clip,
        "projection_clip": projection_clip,
    }
    return _integer_lstm("qlstm", operands, hidden, cell_scale, device, parameters)


def quantized_lstm(
    x: QTensor,
    weights: LSTMWeights,
    state: QuantizedState | None = None,
    *,
    device: DeviceLike = None,
) -> tuple[QTensor, QuantizedState]:
    """Run the basic uint8 LSTM of NNAPI, which has no options.

    x and h are uint8 with scale 1/128 and zero point 128, and c is int16 with scale 2**-11. The
    eight matrices are uint8 with one scale and zero point, and the biases int32 in steps of that
    scale / 128.

    >>> matrix = tc.quantize(np.eye(4), 1 / 64, 100, "uint8")
    >>> gates = ("input", "forget", "cell", "output")
    >>> w = {f"{part}_to_{gate}": matrix for part in ("input", "recurrent") for gate in gates}
    >>> w |= {f"{gate}_bias": np.zeros(4, "int32") for gate in gates}
    >>> x = tc.quantize(np.zeros((1, 4)), 1 / 128, 128, "uint8")
    >>> tc.quantized_lstm(x, tc.LSTMWeights(**w))[0].values
    array([[128, 128, 128, 128]], dtype=uint8)
    """
    name = "quantized_lstm"
    operands = _lstm_operands(name, x, weights, state)
    if not isinstance(x, QTensor) or _kind(x) != ("uint8", 1 / 128, 128):
        raise ValueError(f"{name}: x must be a uint8 QTensor with scale 1/128 and zero point 128")
    given = {key: value for key, value in vars(weights).items() if value is not None}
    basic = list(vars(weights))[:12]
    if wrong := sorted(given.keys() ^ basic):
        raise ValueError(
            f"{name}: takes just eight matrices and four biases; check {', '.join(wrong)}"
        )
    kinds = {_kind(matrix) for matrix in map(given.get, basic[:8]) if isinstance(matrix, QTensor)}
    if len(kinds) > 1 or any(kind[0] != "uint8" for kind in kinds):
        raise ValueError(f"{name}: the eight matrices must be uint8, with one scale and zero point")
    return _integer_lstm(name, operands, (1 / 128, 128), 2**-11, device, {})
