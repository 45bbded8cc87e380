"""With all passes on, a network gives what its calls give one by one."""

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees
from random_graphs import Program


def check(program, model, batch):
    inputs = program.inputs(batch)
    kept = [x.copy() for x in inputs]
    results = model(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    assert_agrees(results, tuple(np.asarray(x) for x in program(*kept)))
    np.testing.assert_array_equal(inputs, kept)


def check_dynamic(seed, device):
    program, net = Program(seed), tc.Network()
    inputs = [net.input(name, ("batch", *program.shape[1:])) for name in "ab"]
    for i, value in enumerate(program(*inputs)):
        net.output(f"y{i}", value)
    model = net.compile(device=device)
    for batch in (2, 1, 2):
        check(program, model, batch)


@pytest.mark.parametrize("seed", range(150))
def test_traced_on_the_cpu(seed):
    program = Program(seed)
    check(program, tc.compile(program, device="cpu"), 2)


@pytest.mark.parametrize("seed", range(150, 300))
def test_dynamic_on_the_cpu(seed):
    check_dynamic(seed, "cpu")


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.small), *range(1, 12)])
@pytest.mark.slow
def test_dynamic_on_opencl(seed, opencl):
    check_dynamic(seed, opencl)
