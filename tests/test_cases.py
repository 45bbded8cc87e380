from functools import partial

import pytest

import tentacl as tc
from cases import CASES, parameters
from checks import as_arrays, as_device_view, assert_agrees, check, expected_of, guarded


@pytest.mark.parametrize("case", parameters(CASES))
def test_arrays(case, device):
    check(case.name, *case.arguments(), device=device, **case.parameters)


@pytest.mark.parametrize("case", parameters(CASES))
@pytest.mark.slow
def test_tensor_views_into_a_guarded_sub_tensor(case, device):
    arguments = case.arguments()
    expected = expected_of(case.name, *arguments, **case.parameters)
    call = partial(getattr(tc, case.name), *as_device_view(arguments, device), **case.parameters)
    if isinstance(expected, tuple | list):
        assert_agrees(as_arrays(call()), expected)
        return
    out, assert_border_intact = guarded(expected.shape, expected.dtype, device)
    result = call(out=out)
    assert result is out
    assert_agrees(out.numpy(), expected)
    assert_border_intact()
