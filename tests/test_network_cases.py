"""Every operator's cases, as networks."""

import numpy as np
import pytest

import tentacl as tc
from cases import CASES, parameters
from checks import assert_agrees, expected_of


def declare(net, operand, feeds, dynamic):
    """The operand with an input in place of each array."""
    if isinstance(operand, list):
        return [declare(net, x, feeds, dynamic) for x in operand]
    if isinstance(operand, tc.QTensor):
        values = declare(net, operand.values, feeds, dynamic)
        return tc.QTensor(values, operand.scale, operand.zero_point, operand.axis)
    if not isinstance(operand, np.ndarray):
        return operand
    name = f"x{len(feeds)}"
    feeds[name] = operand
    return net.input(name, [None] * operand.ndim if dynamic else operand.shape, operand.dtype)


def values_of(result):
    if isinstance(result, tuple | list):
        return (list if isinstance(result, list) else tuple)(map(values_of, result))
    return result.values if isinstance(result, tc.QTensor) else result


def like(structure, leaves):
    if isinstance(structure, tuple | list):
        return type(structure)(like(part, leaves) for part in structure)
    return next(leaves)


def leaves_of(structure):
    if isinstance(structure, tuple | list):
        return [leaf for part in structure for leaf in leaves_of(part)]
    return [structure]


def check_network(case, device, inputs, dynamic):
    arguments, net, feeds = case.arguments(), tc.Network(), {}
    expected = expected_of(case.name, *arguments, **case.parameters)
    operands = list(arguments)
    for i, operand in enumerate(arguments):
        if inputs == "all" or not feeds:
            operands[i] = declare(net, operand, feeds, dynamic and not feeds)
    result = values_of(getattr(tc, case.name)(*operands, **case.parameters))
    for i, leaf in enumerate(leaves_of(result)):
        net.output(f"y{i}", leaf)
    outputs = net.compile(device=device).run(feeds)
    assert_agrees(like(result, iter(outputs.values())), expected)


@pytest.mark.parametrize("case", parameters(CASES))
@pytest.mark.slow
def test_with_constant_weights(case, backend):
    check_network(case, backend, "first", dynamic=False)


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_with_every_size_of_the_first_input_dynamic(case):
    check_network(case, "cpu", "all", dynamic=True)
