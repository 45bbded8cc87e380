"""Checks each step of a plan against its CPU mirror, on the data that the step really got."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tentacl._core.native import Definition, PlanBuilder, Resources, get_device
from tentacl.graph.binding import Binding, Part
from tentacl.graph.reports import Step, steps_of, table
from tentacl.graph.stage import Run

# Ten times the error that either back end may have; a few roundings for 16-bit floats. Integers
# must agree exactly.
_TOLERANCES = {
    **dict.fromkeys(["float32", "complex64"], 1e-4),
    **dict.fromkeys(["float64", "complex128"], 1e-12),
    **{"float16": 4e-3, "bfloat16": 3e-2},
}


@dataclass(frozen=True)
class CheckedStep(Step):
    error: float  # Relative L2; infinite if NaN and infinity are not in the same places.
    tolerance: float

    @property
    def diverges(self) -> bool:
        return self.error > self.tolerance


@dataclass(frozen=True, repr=False)
class Verification:
    """The error of each step. It prints as a table, and is true if no step diverges."""

    steps: list[CheckedStep]

    @property
    def first_divergence(self) -> CheckedStep | None:
        return next((step for step in self.steps if step.diverges), None)

    def __bool__(self) -> bool:
        return self.first_divergence is None

    @property
    def summary(self) -> str:
        first = self.first_divergence
        if first is None:
            return f"all {len(self.steps)} steps agree with the CPU"
        return (
            f"the first to diverge is step {self.steps.index(first)}, {first.label}, "
            f"in {first.kernel} on {first.device.name}"
        )

    def __repr__(self) -> str:
        return table(
            ["operator", "result", "device", "kernel", "error", ""],
            (
                [s.label, s.shape, s.device, s.kernel, f"{s.error:.1e}", "DIVERGES" * s.diverges]
                for s in self.steps
            ),
            self.summary,
        )


def _mirror(definition: Definition, sources: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], ...]:
    builder = PlanBuilder(tuple(sources), len(definition.results), Resources())
    results = [builder.result(shape, dtype, None) for shape, dtype in definition.results]
    places = map(builder.source, range(len(sources)))
    builder.begin("verify", get_device("cpu"))
    builder.add(
        definition, [None if weak else next(places) for weak in definition.are_scalars], results
    )
    return builder.finish().run(tuple(sources))


def _error(result: NDArray[Any], expected: NDArray[Any]) -> float:
    if np.array_equal(result, expected):
        return 0
    wide = complex if result.dtype.kind == "c" else float
    result, expected = result.astype(wide), expected.astype(wide)
    finite = np.isfinite(expected)
    if not np.array_equal(result[~finite], expected[~finite], equal_nan=True):
        return math.inf
    result, expected = result[finite], expected[finite]
    # A device may flush subnormal numbers to zero, which must not count beside tiny results.
    scale = max(float(np.abs(expected).max(initial=0)), 1e-33)
    with np.errstate(all="ignore"):
        error = np.linalg.norm((result - expected) / scale) / max(
            float(np.linalg.norm(expected / scale)), 1
        )
    return float(error) if np.isfinite(error) else math.inf


def verify(runs: Sequence[Run]) -> Verification:
    return Verification([step for run in runs for step in checked_steps(run).values()])


def checked_steps(
    run: Run, select: Callable[[Binding], Iterable[int]] = lambda binding: binding.parts
) -> dict[int, CheckedStep]:
    """Return the steps of the parts that `select` names, by number."""
    selected: set[int] = set()
    findings: dict[int, tuple[float, float]] = {}

    def compare(
        number: int, part: Part, sources: list[NDArray[Any]], results: list[NDArray[Any]]
    ) -> None:
        if number not in selected:
            return
        if part.definition is None:
            with np.errstate(all="ignore"):
                expected: Sequence[NDArray[Any]] = [sources[0].astype(results[0].dtype)]
        else:
            expected = _mirror(part.definition, sources)
        pairs = [
            (_error(result, wanted), _TOLERANCES.get(wanted.dtype.name, 0))
            for result, wanted in zip(results, expected, strict=True)
        ]
        findings[number] = max(pairs, key=lambda pair: (pair[0] > pair[1], pair[0]))

    binding = run.bind(compare)
    selected.update(select(binding))
    binding.plan.run(run.inputs)
    return {
        number: CheckedStep(**vars(step), error=findings[number][0], tolerance=findings[number][1])
        for number, step in steps_of(binding).items()
        if number in selected
    }
