import pytest

import tentacl as tc
from cases import CASES, parameters
from checks import as_device_view, assert_agrees, check, expected_of, guarded


@pytest.mark.parametrize("case", parameters(CASES))
def test_arrays(case, device):
    check(case.name, *case.arguments(), device=device, **case.parameters)


@pytest.mark.parametrize("case", parameters(CASES))
def test_tensor_views_into_a_guarded_sub_tensor(case, device):
    arguments = case.arguments()
    expected = expected_of(case.name, *arguments, **case.parameters)
    out, assert_border_intact = guarded(expected.shape, expected.dtype, device)
    result = getattr(tc, case.name)(*as_device_view(arguments, device), out=out, **case.parameters)
    assert result is out
    assert_agrees(out.numpy(), expected)
    assert_border_intact()
