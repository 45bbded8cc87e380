"""ONNX Runtime, as the reference for whole ONNX models."""

import numpy as np
import onnxruntime

import tentacl as tc
from checks import assert_agrees


def check(proto, *calls, device="cpu"):
    """Each call is a list of inputs. Returns the model."""
    data = proto.SerializeToString()
    model, session = tc.load(data, device=device), onnxruntime.InferenceSession(data)
    for inputs in calls:
        named = {port.name: np.asarray(x) for port, x in zip(model.inputs, inputs, strict=True)}
        assert_agrees(list(model.run(named).values()), session.run(None, named))
    return model
