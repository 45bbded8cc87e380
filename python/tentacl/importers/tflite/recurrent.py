"""The LSTM operators. They leave their last state in the tensors that it came from."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tentacl._core.errors import UnsupportedError
from tentacl.importers.tflite.node import Node, Table
from tentacl.importers.tflite.quantization import stored
from tentacl.ops import movement
from tentacl.ops.joining import concatenate
from tentacl.ops.linalg import linear
from tentacl.ops.quantized import QTensor
from tentacl.ops.recurrent import LSTMWeights, lstm, qlstm, quantized_lstm

_GATES = ("input", "forget", "cell", "output")
_H, _C = 18, 19
# LSTMWeights' field for each of the operator's inputs.
_WEIGHTS = {
    **{1 + i: f"input_to_{gate}" for i, gate in enumerate(_GATES)},
    **{5 + i: f"recurrent_to_{gate}" for i, gate in enumerate(_GATES)},
    **{9 + i: f"cell_to_{gate}" for i, gate in enumerate(("input", "forget", "output"))},
    **{12 + i: f"{gate}_bias" for i, gate in enumerate(_GATES)},
    16: "projection",
    17: "projection_bias",
    **{20 + i: f"{gate}_norm" for i, gate in enumerate(_GATES)},
}
_BASIC_KERNEL = 1
_BASIC_GATES = ("input", "cell", "forget", "output")


def _update(node: Node, i: int, result: Any) -> None:
    tensor = node.tensor(i)
    if tensor.is_variable:
        value = stored(result, tensor).reshape(node.raw(i).shape)
        node.interpreter.variables.current[tensor] = value


def _weights(node: Node, read: Callable[[int], Any]) -> LSTMWeights:
    return LSTMWeights(**{name: read(i) for i, name in _WEIGHTS.items() if node.has(i)})


def _integer_parameters(node: Node) -> dict[str, Any]:
    """The scales of the four gates' sums, and of the hidden state, are in tensors of their own."""
    if len(node.operator.intermediates) != 5:
        raise UnsupportedError("an int8 LSTM must have int16 gates, with five intermediate tensors")
    if node.activation != "tanh":
        raise UnsupportedError("an int8 LSTM's activation must be tanh")
    *gates, hidden = (x.quantization for x in node.operator.intermediates)
    parameters: dict[str, Any] = {"hidden_quant": hidden and hidden[:2]}
    if node.has(21):  # Only a layer norm reads them. A coupled input gate has none.
        parameters["gate_scales"] = [gate.scale if gate else 1.0 for gate in gates]
    return parameters


def _full_lstm(node: Node, is_time_major: bool) -> Any:
    if len(node.inputs) not in (20, 24):
        raise UnsupportedError("the form without state inputs is not implemented")
    is_integer = node.tensor(0).dtype == "int8"
    read: Callable[[int], Any] = node.quantized if is_integer else node.scaled
    units, outputs = node.raw(6).shape
    sizes: dict[int, Any] = {_H: (-1, outputs), _C: (-1, units)}
    h, c = (movement.reshape(read(i), shape) for i, shape in sizes.items())
    x = read(0)
    order = (1, 0, 2) if is_time_major and x.ndim == 3 else range(x.ndim)
    x = movement.transpose(x, order)
    clips = {"cell_clip": node.option("cell_clip"), "projection_clip": node.option("proj_clip")}
    if is_integer:
        weights = _weights(node, lambda i: node.raw(i) if "bias" in _WEIGHTS[i] else read(i))
        y, (h, c) = qlstm(x, weights, (h, c), **clips, **_integer_parameters(node))
        y = y.values
    else:
        activation = node.activation or "identity"
        y, (h, c) = lstm(x, _weights(node, node.weight), (h, c), activation=activation, **clips)
    _update(node, _H, h)
    _update(node, _C, c)
    return movement.transpose(y, order)


def _basic_lstm(node: Node) -> Any:
    """One matrix has all the gates' weights, for x and h side by side."""
    if node.activation != "tanh":
        raise UnsupportedError("a basic LSTM's activation must be tanh")
    is_integer = node.tensor(0).is_quantized
    read: Callable[[int], Any] = node.quantized if is_integer else node.raw
    x, h, matrix, c = map(read, (0, 1, 2, 4))
    fields = {}
    rows, biases = movement.split(matrix, 4), movement.split(node.raw(3), 4)
    for gate, part, bias in zip(_BASIC_GATES, rows, biases, strict=True):
        from_input, from_state = movement.split(part, [x.shape[-1]], axis=1)
        fields[f"input_to_{gate}"], fields[f"recurrent_to_{gate}"] = from_input, from_state
        fields[f"{gate}_bias"] = bias
    if isinstance(x, QTensor):
        # The kernel has these quantisations built in, and files state them only roughly.
        x, h = (replace(each, scale=1 / 128, zero_point=128) for each in (x, h))
        state = (h, replace(c, scale=2**-11))
        h, c = (part.values for part in quantized_lstm(x, LSTMWeights(**fields), state)[1])
    else:
        _, (h, c) = lstm(x, LSTMWeights(**fields), (h, c))
    _update(node, 1, h)
    _update(node, 4, c)
    # The last two outputs are the kernel's scratch space.
    joined = concatenate([node.real(0), node.real(1)], -1)
    return [h, c, joined, linear(joined, node.real(2), node.scaled(3))]


def _lstm(node: Node) -> Any:
    if node.option("kernel_type") == _BASIC_KERNEL:
        return _basic_lstm(node)
    return _full_lstm(node, is_time_major=True)


OPERATORS: Table = {
    "LSTM": _lstm,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda node: _full_lstm(node, node.option("time_major")),
}
