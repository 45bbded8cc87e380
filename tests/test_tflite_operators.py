"""Each TFLite operator as a model of its own, against LiteRT's reference kernels."""

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees
from oracles import litert
from tentacl.importers.tflite.interpreter import OPERATORS
from tflite_cases import CASES, built


def name_of(case):
    x = case.inputs[case.data[0]]
    return f"{case.name}-{'q' * isinstance(x, tc.QTensor)}{x.dtype}"


def check(case, device="cpu", fed=None, is_dynamic=False):
    graph, inputs = built(case, case.data)
    expected = litert.invoke(
        litert.interpreter_of(litert.packed(graph.model), case.kernels), inputs
    )
    graph, inputs = built(case, case.data if fed is None else fed)
    for index in graph.record.inputs if is_dynamic else ():
        tensor = graph.record.tensors[index]
        tensor.shapeSignature = [-1] * len(tensor.shape)
    results = tc.load(litert.packed(graph.model), device)(*inputs)
    results = results if isinstance(results, tuple) else [results]
    for result, wanted, kind in zip(results, expected, case.outputs, strict=True):
        if isinstance(kind, tc.QTensor):
            assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
            assert np.abs(result.astype(int) - wanted).max() <= 1
        else:
            assert_agrees(result, wanted)


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_operator(case):
    check(case)


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_every_size_is_dynamic(case):
    check(case, is_dynamic=True)


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_every_operand_is_an_input(case):
    check(case, fed=[n for n, x in enumerate(case.inputs) if x is not None])


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_every_operand_is_constant(case):
    check(case, fed=())


# The last case of some operators that are composed here from several others.
SAMPLE = {
    case.name: case
    for case in CASES
    if case.name
    in "BATCH_TO_SPACE_ND CUMSUM DYNAMIC_UPDATE_SLICE GATHER ONE_HOT PRELU RFFT2D TRANSPOSE_CONV "
    "WHERE".split()
}


@pytest.mark.parametrize("case", SAMPLE.values(), ids=name_of)
def test_operator_on_opencl(case, opencl):
    check(case, opencl)


def test_every_operator_has_a_case():
    in_models = "ASSIGN_VARIABLE CALL_ONCE DENSIFY IF LSTM READ_VARIABLE STABLEHLO_COMPOSITE "
    in_models += "UNIDIRECTIONAL_SEQUENCE_LSTM VAR_HANDLE WHILE"
    assert OPERATORS.keys() - {case.name for case in CASES} == set(in_models.split())
