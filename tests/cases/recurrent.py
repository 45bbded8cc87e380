"""Weights for recurrent layers, and inputs for detection."""

import numpy as np

import tentacl as tc


def lstm_weights(rng, features, units, options=(), dtype="float32", narrowing=2):
    """`options` are among "cifg", "peephole", "norm" and "projection"."""
    outputs = units - narrowing if "projection" in options else units
    shapes = {}
    for gate in ("input", "forget", "cell", "output")["cifg" in options :]:
        shapes |= {
            f"input_to_{gate}": (units, features),
            f"recurrent_to_{gate}": (units, outputs),
            f"{gate}_bias": (units,),
        }
        if "peephole" in options and gate != "cell":
            shapes[f"cell_to_{gate}"] = (units,)
        if "norm" in options:
            shapes[f"{gate}_norm"] = (units,)
    if "projection" in options:
        shapes |= {"projection": (outputs, units), "projection_bias": (outputs,)}
    values = {
        name: rng.uniform(-1, 1, shape) * (shape[-1] ** -0.5 * 1.5 if shape[1:] else 0.5)
        for name, shape in shapes.items()
    }
    return tc.LSTMWeights(**{name: value.astype(dtype) for name, value in values.items()})


def gru_weights(rng, features, units):
    shapes = {"recurrent_new_bias": (units,)}
    for gate in ("reset", "update", "new"):
        shapes |= {
            f"input_to_{gate}": (units, features),
            f"recurrent_to_{gate}": (units, units),
            f"{gate}_bias": (units,),
        }
    return tc.GRUWeights(
        **{
            name: rng.standard_normal(shape, "float32") * units**-0.5
            for name, shape in shapes.items()
        }
    )


def quantized_lstm_weights(
    weights, input_scale, hidden_scale=None, matrix=None, bias=lambda steps, scale: steps
):
    """In qlstm's scheme, unless `matrix` gives every matrix's (scale, zero point, dtype)."""
    given = {name: value for name, value in vars(weights).items() if value is not None}
    result = {}
    for name, value in given.items():
        if not name.endswith("_bias"):
            symmetric = (
                (np.abs(value).max() / 127, 0, "int8")
                if value.ndim == 2
                else (2.0**-15, 0, "int16")
            )
            result[name] = tc.quantize(value, *(matrix or symmetric), device="cpu")
    for name in given.keys() - result.keys():
        gate = name.removesuffix("_bias")
        if gate == "projection":
            scale = result[gate].scale * hidden_scale
        elif f"{gate}_norm" in result:
            scale = result[f"{gate}_norm"].scale / 1024
        else:
            scale = result[f"input_to_{gate}"].scale * input_scale
        result[name] = bias(np.round(given[name] / scale).astype("int32"), scale)
    return tc.LSTMWeights(**result)


def detection_inputs(rng, boxes, classes):
    anchors = np.hstack([rng.uniform(0.1, 0.9, (boxes, 2)), rng.uniform(0.1, 0.4, (boxes, 2))])
    scores = rng.random((boxes, classes + 1), "float32") ** 8
    return rng.standard_normal((boxes, 4), "float32"), scores, anchors.astype("float32")
