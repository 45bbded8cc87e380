"""Calls of operators whose operands are optional."""

from collections.abc import Mapping
from typing import Any

from tentacl._core.native import call
from tentacl._core.types import DeviceLike, Operand, Out, Result


def call_named(
    name: str,
    operands: Mapping[str, Operand | None],
    out: Out,
    device: DeviceLike,
    parameters: dict[str, Any],
) -> Result:
    """Pass the operands that are not None, with their names."""
    given = {key: value for key, value in operands.items() if value is not None}
    parameters["operands"] = tuple(given)
    return call(name, tuple(given.values()), out, device, parameters)
