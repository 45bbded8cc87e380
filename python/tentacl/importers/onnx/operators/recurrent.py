"""RNN, GRU and LSTM: by tentacl's operators where those suit, else cell by cell in a loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import tentacl as tc
from tentacl._core.dims import same
from tentacl.graph.value import Value
from tentacl.importers import control
from tentacl.importers.onnx.table import Call, choose, operator, padded

Function = Callable[[Any], Any]
# Each takes x, then alpha and beta if it has defaults for them.
_ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "relu": (tc.relu, ()),
    "tanh": (tc.tanh, ()),
    "sigmoid": (tc.sigmoid, ()),
    "softplus": (tc.softplus, ()),
    "softsign": (lambda x: x / (1 + abs(x)), ()),
    "leakyrelu": (tc.leaky_relu, (0.01,)),
    "elu": (tc.elu, (1.0,)),
    "thresholdedrelu": (lambda x, a: tc.where(x > a, x, 0), (1.0,)),
    "affine": (lambda x, a, b: x * a + b, (1.0, 0.0)),
    "scaledtanh": (lambda x, a, b: tc.tanh(x * b) * a, (1.0, 1.0)),
    "hardsigmoid": (lambda x, a, b: tc.clip(x * a + b, 0, 1), (0.2, 0.5)),
}


@dataclass(frozen=True)
class _Cell:
    """One direction's weights, split by gate."""

    inputs: list[Value]
    recurrent: list[Value]
    input_biases: list[Value]
    recurrent_biases: list[Value]
    peepholes: list[Value] | None
    functions: Sequence[Function]

    def biases(self) -> list[Value]:
        return [a + b for a, b in zip(self.input_biases, self.recurrent_biases, strict=True)]

    def sums(self, x: Value, h: Value) -> list[Any]:
        gates = zip(self.inputs, self.recurrent, self.biases(), strict=True)
        return [tc.linear(x, w, b) + tc.linear(h, r) for w, r, b in gates]


# From a cell, one time's input and the state, to the next state.
Step = Callable[[_Cell, Value, Sequence[Value]], Sequence[Value]]
# The same for a whole (batch, time, features) sequence, with its outputs first.
Whole = Callable[[_Cell, Value, Sequence[Value]], Sequence[Value]]


def _functions(names: Sequence[str], alphas: Any, betas: Any) -> list[Function]:
    given = iter(alphas), iter(betas)

    def function_for(name: str) -> Function:
        choose("activations", name, *_ACTIVATIONS)
        function, defaults = _ACTIVATIONS[name]
        parameters = list(map(next, given, defaults))
        return lambda x: function(x, *parameters)

    return list(map(function_for, names))


def _in_steps(
    call: Call,
    step: Callable[..., Any],
    x: Value,
    state: Sequence[Value],
    lengths: Any,
    backwards: bool,
) -> Any:
    def body(trip: Value, carried: Sequence[Value]) -> list[Value]:
        time = x.shape[1] - 1 - trip if backwards else trip
        following = list(step(tc.take(x, time, 1), carried))
        output = following[0]
        if lengths is not None:
            is_live = (time < lengths)[:, None]
            output = tc.where(is_live, output, 0)
            following = [tc.where(is_live, *pair) for pair in zip(following, carried, strict=True)]
        kept = [new.reshape(old.shape) for new, old in zip(following, carried, strict=True)]
        return [call.replay.constant(True), *kept, output]

    limit = call.replay.graph.value_for(x.shape[1], "int64")
    results: Any = control.loop(call.replay, limit, call.replay.constant(True), state, body)
    outputs = results[-1].reshape(x.shape[1], *state[0].shape).swapaxes(0, 1)
    return outputs[:, ::-1] if backwards else outputs, *results[:-1]


def _recur(
    call: Call,
    usual: list[str],
    step: Step,
    whole: Whole | None,
    operands: Sequence[Any],
    *,
    activation_alpha: Any = (),
    activation_beta: Any = (),
    activations: Any = None,
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> Any:
    choose("direction", direction, "forward", "reverse", "bidirectional")
    (x, w, r), (b, lengths, h, c, peepholes) = operands[:3], padded(operands[3:], 5)
    directions, units = 1 + (direction == "bidirectional"), r.shape[2]
    gates = {1: 1, 2: 3, 3: 4}[len(usual)]
    x = x if layout else x.swapaxes(0, 1)
    if b is None:
        b = call.replay.full((directions, 2 * gates * units), 0, x.dtype)
    known = None if lengths is None else call.replay.graph.items_of(lengths)
    if known is not None and all(same(length, x.shape[1]) for length in known.flat):
        lengths = None
    names = [name.lower() for name in activations or usual * directions]
    functions = _functions(names, activation_alpha, activation_beta)

    def clipped(function: Function) -> Function:
        return function if clip is None else lambda x: function(tc.clip(x, -clip, clip))

    zeros = call.replay.full((x.shape[0], units), 0, x.dtype)
    results: list[Any] = []
    for d in range(directions):
        own = slice(d * len(usual), (d + 1) * len(usual))
        biases = tc.split(b[d], 2 * gates)
        cell = _Cell(
            *(tc.split(w[d], gates), tc.split(r[d], gates), biases[:gates], biases[gates:]),
            None if peepholes is None else tc.split(peepholes[d], 3),
            # As in ONNX Runtime, the gates' sums are clipped, but not an LSTM's cell.
            [*map(clipped, functions[own][:2]), *functions[own][2:]],
        )
        given = (h, c)[: 1 + (gates == 4)]
        state = [zeros if s is None else s[:, d] if layout else s[d] for s in given]
        backwards = d == 1 or direction == "reverse"
        if whole and names[own] == usual and clip is None and lengths is None:
            order = (slice(None), slice(None, None, -1 if backwards else 1))
            outputs, *last = whole(cell, x[order], state)
            results.append((outputs[order], *last))
        else:
            results.append(_in_steps(call, partial(step, cell), x, state, lengths, backwards))
    ys, *states = zip(*results, strict=True)
    joined = tc.stack(ys, 2) if layout else tc.stack([y.swapaxes(0, 1) for y in ys], 1)
    return joined, *(tc.stack(each, layout) for each in states)


@operator("RNN", attributes=_recur)
def rnn(call: Call, *operands: Any, **attributes: Any) -> Any:
    def step(cell: _Cell, x: Value, state: Sequence[Value]) -> list[Value]:
        return [cell.functions[0](cell.sums(x, state[0])[0])]

    return _recur(call, ["tanh"], step, None, operands, **attributes)


@operator("GRU", attributes=_recur)
def gru(call: Call, *operands: Any, linear_before_reset: int = 0, **attributes: Any) -> Any:
    def step(cell: _Cell, x: Value, state: Sequence[Value]) -> list[Value]:
        (h,), (f, g) = state, cell.functions
        update, reset = map(f, cell.sums(x, h)[:2])
        recurrent = partial(tc.linear, weight=cell.recurrent[2], bias=cell.recurrent_biases[2])
        past = reset * recurrent(h) if linear_before_reset else recurrent(reset * h)
        new = g(tc.linear(x, cell.inputs[2], cell.input_biases[2]) + past)
        return [(1 - update) * new + update * h]

    def whole(cell: _Cell, x: Value, state: Sequence[Value]) -> Sequence[Value]:
        gates = ("update", "reset", "new")
        weights = _by_gate(cell, gates) | {"new_bias": cell.input_biases[2]}
        given = tc.GRUWeights(**weights, recurrent_new_bias=cell.recurrent_biases[2])
        return tc.gru(x, given, state[0], reset_after=bool(linear_before_reset))

    return _recur(call, ["sigmoid", "tanh"], step, whole, operands, **attributes)


@operator("LSTM", attributes=_recur)
def lstm(call: Call, *operands: Any, input_forget: int = 0, **attributes: Any) -> Any:
    return lstm_with(call, operands, None, input_forget, **attributes)


def lstm_with(
    call: Call,
    operands: Sequence[Any],
    rounded: Function | None,
    input_forget: int = 0,
    **attributes: Any,
) -> Any:
    """The gates read the last output through `rounded`, if that is given."""

    def step(cell: _Cell, x: Value, state: Sequence[Value]) -> list[Value]:
        (h, c), (f, g, squash) = state, cell.functions
        i, o, forget, new = cell.sums(x, rounded(h) if rounded else h)
        peepholes: Any = cell.peepholes or [0, 0, 0]
        i = f(i + peepholes[0] * c)
        c = (1 - i if input_forget else f(forget + peepholes[2] * c)) * c + i * g(new)
        return [f(o + peepholes[1] * c) * squash(c), c]

    def whole(cell: _Cell, x: Value, state: Sequence[Value]) -> Sequence[Value]:
        gates = ("input", "output", "forget", "cell")
        weights = _by_gate(cell, gates)
        weights |= {
            f"cell_to_{gate}": p for gate, p in zip(gates, cell.peepholes or [], strict=False)
        }
        outputs, last = tc.lstm(x, tc.LSTMWeights(**weights), (state[0], state[1]))
        return outputs, *last

    usual = ["sigmoid", "tanh", "tanh"]
    return _recur(
        call, usual, step, None if input_forget or rounded else whole, operands, **attributes
    )


def _by_gate(cell: _Cell, gates: Sequence[str]) -> dict[str, Value]:
    forms = {
        "input_to_{}": cell.inputs,
        "recurrent_to_{}": cell.recurrent,
        "{}_bias": cell.biases(),
    }
    return {
        form.format(gate): tensor
        for form, tensors in forms.items()
        for gate, tensor in zip(gates, tensors, strict=True)
    }
