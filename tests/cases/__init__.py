"""The one table of cases. Each runs on every instruction set and on OpenCL."""

import pytest

from cases import elementwise, movement, products, reduction, spatial

CASES = [
    case
    for family in (elementwise, movement, products, reduction, spatial)
    for case in family.CASES
]


def parameters(cases):
    return [pytest.param(c, id=repr(c), marks=[pytest.mark.small] * c.small) for c in cases]
