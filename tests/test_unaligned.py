"""Products read quantised bytes four at a time, wherever a caller's array starts."""

import dataclasses

import numpy as np
import pytest

import tentacl as tc
from cases.quantized import CASES
from checks import assert_agrees

PRODUCTS = [case for case in CASES if case.name.startswith(("conv", "linear", "matmul"))]


def at_an_odd_address(x):
    if not isinstance(x, tc.QTensor):
        return x
    memory = np.empty(x.values.nbytes + 1, "uint8")
    values = memory[1:].view(x.dtype).reshape(x.shape)
    values[...] = x.values
    return dataclasses.replace(x, values=values)


@pytest.mark.parametrize("case", PRODUCTS, ids=repr)
def test_products_of_bytes_at_an_odd_address(case, device):
    def run(arguments):
        result = getattr(tc, case.name)(*arguments, device=device, **case.parameters)
        return result.values if isinstance(result, tc.QTensor) else result

    assert_agrees(run(map(at_an_odd_address, case.arguments())), run(case.arguments()))
