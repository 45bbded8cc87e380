"""Recurrent layers, step by step in float64."""

import numpy as np

from oracles.elementwise import ACTIVATIONS, logistic
from oracles.reduction import standardized


def clipped(x, limit):
    return np.clip(x, -limit, limit) if limit else x


def lstm(x, weights, state=None, activation="tanh", cell_clip=0, projection_clip=0):
    w, act = vars(weights), ACTIVATIONS[activation]
    units, width = w["recurrent_to_forget"].shape
    h, c = state or (np.zeros((len(x), width)), np.zeros((len(x), units)))

    def gate(name, signal, h, c):
        total = signal @ w[f"input_to_{name}"].T + h @ w[f"recurrent_to_{name}"].T
        if w.get(f"cell_to_{name}") is not None:
            total = total + c * w[f"cell_to_{name}"]
        if w[f"{name}_norm"] is not None:
            total = standardized(total, -1, 1e-8) * w[f"{name}_norm"]
        return total + w[f"{name}_bias"]

    outputs = np.zeros((*x.shape[:2], width), x.dtype)
    for t, signal in enumerate(x.astype(float).swapaxes(0, 1)):
        forget = logistic(gate("forget", signal, h, c))
        admit = 1 - forget if w["input_bias"] is None else logistic(gate("input", signal, h, c))
        c = clipped(forget * c + admit * act(gate("cell", signal, h, c)), cell_clip)
        h = logistic(gate("output", signal, h, c)) * act(c)
        if w["projection"] is not None:
            bias = 0 if w["projection_bias"] is None else w["projection_bias"]
            h = clipped(h @ w["projection"].T + bias, projection_clip)
        outputs[:, t] = h
    return outputs, (h.astype(x.dtype), c.astype(x.dtype))


def gru(x, weights, state=None, reset_after=True):
    w = {name: 0 if value is None else value for name, value in vars(weights).items()}
    h = np.zeros((len(x), len(w["input_to_new"]))) if state is None else state
    outputs = np.zeros((*x.shape[:2], h.shape[1]), x.dtype)
    for t, signal in enumerate(x.astype(float).swapaxes(0, 1)):
        given = {
            g: signal @ w[f"input_to_{g}"].T + w[f"{g}_bias"] for g in ("reset", "update", "new")
        }
        reset, update = (
            logistic(given[g] + h @ w[f"recurrent_to_{g}"].T) for g in ("reset", "update")
        )
        recurrent = (h if reset_after else reset * h) @ w["recurrent_to_new"].T + w[
            "recurrent_new_bias"
        ]
        fresh = np.tanh(given["new"] + (reset * recurrent if reset_after else recurrent))
        outputs[:, t] = h = (1 - update) * fresh + update * h
    return outputs, h.astype(x.dtype)


ORACLES = {"lstm": lstm, "gru": gru}
