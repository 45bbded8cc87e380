"""ONNX's own node cases. Each gives its expected values, or is refused as unsupported."""

import copy
import re
import warnings
import zlib
from functools import cache

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

import tentacl as tc
from tentacl.importers.onnx import backend

# Their expected values contradict the specification; docs/models.md says how.
CONTRADICTORY = {
    "test_attention_4d_causal_fp16_expanded",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "test_dft_inverse",
    "test_dft_inverse_opset19",
}


@cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in load_model_tests(kind="node") if case.name not in CONTRADICTORY]


def as_array(x):
    return numpy_helper.to_array(x) if isinstance(x, TensorProto) else x


def assert_close(result, expected, case):
    expected = np.asarray(expected)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(result, expected)
        return
    # As ONNX's own runner does.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    wide = "float32" if expected.dtype.name == "bfloat16" else expected.dtype
    np.testing.assert_allclose(result.astype(wide), expected.astype(wide), rtol, case.atol)


def with_dynamic_sizes(model, inputs):
    for each in model.graph.input:
        for size in each.type.tensor_type.shape.dim:
            size.Clear()
    return inputs


def with_constant_inputs(model, inputs):
    if not all(isinstance(x, np.ndarray | np.generic) for x in inputs):
        return inputs
    for each, x in zip(model.graph.input, inputs, strict=True):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(x), each.name))
    return []


def passes(case, device, edit=lambda model, inputs: inputs):
    """False if it is refused."""
    try:
        for inputs, outputs in case.data_sets:
            model = copy.deepcopy(case.model)
            inputs = edit(model, list(map(as_array, inputs)))
            results = backend.run_model(model, inputs, device)
            for result, expected in zip(results, outputs, strict=True):
                assert_close(result, as_array(expected), case)
    except tc.UnsupportedError:
        return False
    except Exception as error:
        raise AssertionError(f"{case.name} fails") from error
    return True


def test_every_case_on_the_cpu():
    assert sum(passes(case, "CPU") for case in cases()) >= 1650


@pytest.mark.parametrize(
    ("edit", "unsuited"),
    [
        # Both are about rounding, and pass only through a fused form.
        (with_dynamic_sizes, "attention_4d_causal_fp16"),
        (with_constant_inputs, "logsoftmax_small_log_probability.*expanded"),
    ],
)
def test_every_case_in_another_form(edit, unsuited):
    suited = [case for case in cases() if not re.search(unsuited, case.name)]
    assert sum(passes(case, "CPU", edit) for case in suited) >= 1650


@pytest.mark.parametrize("share", range(4))
@pytest.mark.slow
def test_a_tenth_on_opencl(opencl, share):
    for case in cases():
        if zlib.crc32(case.name.encode()) % 40 == share:
            assert passes(case, opencl) == passes(case, "CPU"), case.name
