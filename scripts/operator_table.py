"""Print the table in docs/operators.md, by calling each operator with each dtype."""

import inspect
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

import tentacl as tc

COLUMNS: dict[str, list[Any]] = {
    "bool": [bool],
    "integers": [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)],
    "floats": ["float16", "float32", "float64", ml_dtypes.bfloat16],
    "complex64": ["complex64"],
    "QTensor": [tc.QTensor],
}
NOT_OPERATORS = {
    "asarray",
    "compile",
    "load",
    "devices",
    "empty",
    "empty_cache",
    "from_dlpack",
    "full",
    "get_num_threads",
    "memory_stats",
    "register_operator",
    "set_num_threads",
    "synchronize",
    "zeros",
}
GATES = ("input", "forget", "cell", "output")
Make = Callable[..., Any]


def lstm_weights(matrix: Any, bias: Any) -> tc.LSTMWeights:
    matrices = {f"{part}_to_{gate}": matrix for part in ("input", "recurrent") for gate in GATES}
    return tc.LSTMWeights(**matrices, **{f"{gate}_bias": bias for gate in GATES})


def integer_lstm(make: Make, dtype: str, zero_point: int) -> list[Any]:
    x = make(1, 1)
    x = tc.QTensor(x.values.astype(dtype), 1 / 128, zero_point) if isinstance(x, tc.QTensor) else x
    return [x, lstm_weights(x, np.zeros(1, "int32"))]


def gru(make: Make) -> list[Any]:
    names = [f"{a}_to_{b}" for a in ("input", "recurrent") for b in ("reset", "update", "new")]
    return [make(1, 1), tc.GRUWeights(**{name: make(1, 1) for name in names})]


# Operators whose required arguments cannot be told from their names.
ARGUMENTS: dict[str, Callable[[Make], list[Any]]] = {
    "batch_norm": lambda make: [make(1, 1), make(1), make(1)],
    "conv1d": lambda make: [make(1, 1, 1)] * 2,
    "conv3d": lambda make: [make(1, 1, 1, 1, 1)] * 2,
    "detection_postprocess": lambda make: [make(1, 4)] * 3,
    "einsum": lambda make: ["i,i", make(1), make(1)],
    "gru": gru,
    "interpolate": lambda make: [make(1, 1, 1, 1), 2, None, "bilinear"],
    "linear": lambda make: [make(1, 1)] * 2,
    "lstm": lambda make: [make(1, 1), lstm_weights(make(1, 1), make(1))],
    "qlstm": lambda make: integer_lstm(make, "int8", 0),
    "quantized_lstm": lambda make: integer_lstm(make, "uint8", 128),
}
BY_NAME: dict[str, Any] = {
    **dict.fromkeys(["begin", "end", "size", "shape"], (1, 1, 1, 1)),
    **dict.fromkeys(["block_size", "indices_or_sections", "k", "kernel", "normalized_shape"], 1),
    **dict.fromkeys(["num_groups", "pad_width", "reps", "scale"], 1),
    "activation": "relu",
    "begin": (0, 0, 0, 0),
    "condition": True,
    "dtype": "complex64",
    "indices": np.zeros((1, 1, 1, 1), int),
}


def result_dtype(name: str, dtype: Any) -> str | None:
    """None if it is refused."""

    def make(*shape: int) -> Any:
        return (
            tc.QTensor(np.ones(shape, "int8"), 1.0)
            if dtype is tc.QTensor
            else np.ones(shape, dtype)
        )

    function, image = getattr(tc, name), make(1, 1, 1, 1)
    given = {**BY_NAME, "arrays": [image], "tensors": [image]}
    parameters = inspect.signature(function).parameters.values()
    required = [given.get(p.name, image) for p in parameters if p.default is p.empty]
    try:
        result = function(*(ARGUMENTS[name](make) if name in ARGUMENTS else required), device="cpu")
    except (TypeError, ValueError):
        return None
    return str((result[0] if isinstance(result, tuple | list) else result).dtype)


def cell(name: str, column: str) -> str:
    results = {result_dtype(name, dtype) for dtype in COLUMNS[column]}
    if None in results:
        return "" if results == {None} else "some"
    return "as float32" if results == {"float32"} and column in ("bool", "integers") else "yes"


def main() -> None:
    rows: dict[tuple[str, ...], list[str]] = {}
    for name in tc.__all__:
        if inspect.isfunction(getattr(tc, name)) and name not in NOT_OPERATORS:
            family = getattr(tc, name).__module__.rpartition(".")[2]
            rows.setdefault((family, *(cell(name, column) for column in COLUMNS)), []).append(
                f"`{name}`"
            )
    print(f"| Family | Functions | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 2)}")
    for (family, *cells), names in sorted(rows.items()):
        print(f"| {family} | {', '.join(names)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
