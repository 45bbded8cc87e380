"""all-MiniLM-L6-v2 against ONNX Runtime, at changing batch and length.

It is downloaded from Hugging Face, and so runs only with the other real models.
"""

import os

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

import tentacl as tc

__test__ = bool(os.environ.get("TENTACL_TEST_MODELS"))
SHAPES = [(1, 7), (3, 20), (1, 1), (2, 65), (1, 7)]


def download(file):
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}")


def sentences(rng, batch, length):
    lengths = np.array([length, *rng.integers(1, length + 1, batch - 1)])
    return {
        "input_ids": rng.integers(1000, 30000, (batch, length)),
        "attention_mask": (np.arange(length) < lengths[:, None]).astype("int64"),
        "token_type_ids": np.zeros((batch, length), "int64"),
    }


@pytest.mark.slow
def test_float(backend, rng):
    path = download("model.onnx")
    model, session = tc.load(path, backend), onnxruntime.InferenceSession(path)
    for shape in SHAPES:
        inputs = sentences(rng, *shape)
        (result,), (expected,) = model.run(inputs).values(), session.run(None, inputs)
        np.testing.assert_allclose(result, expected, atol=1e-4, rtol=0, strict=True)


@pytest.mark.slow
def test_quantized(backend, rng):
    """One value that rounds the other way moves every later layer's range.

    ONNX Runtime's own plain and optimised runs part in that way, by up to what quantising costs.
    So that cost is the bound, and we must be as near to the float model as ONNX Runtime is.
    """
    path = download("model_quantized.onnx")
    model, session = tc.load(path, backend), onnxruntime.InferenceSession(path)
    unquantized = onnxruntime.InferenceSession(download("model.onnx"))
    for shape in SHAPES:
        inputs = sentences(rng, *shape)
        (result,), (expected,) = model.run(inputs).values(), session.run(None, inputs)
        (exact,) = unquantized.run(None, inputs)
        cost = np.linalg.norm(expected - exact)
        assert np.linalg.norm(result - expected) < cost
        assert np.linalg.norm(result - exact) < 1.1 * cost
