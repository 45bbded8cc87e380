"""What a model does for some inputs, step by step, and how long each step takes."""

import json
import os
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tentacl._core.native import Device, Plan
from tentacl.graph.binding import Binding
from tentacl.graph.stage import Run

_PROFILE_RUNS = 5


@dataclass(frozen=True)
class Step:
    """One operator of a plan, with all that was fused into it, or one copy."""

    op: str
    device: Device
    kernel: str  # The variant of each kernel that it launches.
    shape: tuple[int, ...]  # Of its first result.
    fused: tuple[str, ...]
    reason: str  # Why it runs on this device.
    launches: int
    flops: float
    bytes: int  # Read and written.

    @property
    def label(self) -> str:
        return f"{self.op} ({', '.join(self.fused)})" if self.fused else self.op


def table(header: Sequence[str], rows: Iterable[Sequence[object]], footer: str) -> str:
    """Number the rows, and align the columns."""
    cells = [["#", *header], *([str(i), *map(str, row)] for i, row in enumerate(rows))]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([*lines, footer])


def steps_of(binding: Binding) -> dict[int, Step]:
    """Return the parts that launch anything, by number."""
    launches = defaultdict(list)
    for number, variant, moved in binding.plan.launches():
        launches[number].append((variant, moved))
    steps = {}
    for number, part in binding.parts.items():
        if number in launches:
            variants, sizes = zip(*launches[number], strict=True)
            steps[number] = Step(
                part.op,
                part.device,
                " + ".join(dict.fromkeys(filter(None, variants))) or "transfer",
                part.shape,
                part.fused,
                part.reason,
                len(variants),
                part.definition.flops if part.definition else 0,
                sum(sizes),
            )
    return steps


@dataclass(frozen=True, repr=False)
class PlanReport:
    """The steps of a run. It prints as a table."""

    steps: list[Step]
    arena_bytes: int  # The memory of all intermediate values.
    peak_live_bytes: int  # The most that is in use at one time, which no arena can beat.

    @property
    def summary(self) -> str:
        return f"{len(self.steps)} steps; an arena of {self.arena_bytes:,} bytes"

    def __repr__(self) -> str:
        return table(
            ["operator", "result", "device", "kernel", "why there"],
            ([s.label, s.shape, s.device, s.kernel, s.reason] for s in self.steps),
            self.summary,
        )


def describe(runs: Sequence[Run]) -> PlanReport:
    bindings = [run.bind() for run in runs]
    return PlanReport(
        [step for binding in bindings for step in steps_of(binding).values()],
        sum(binding.plan.arena_bytes for binding in bindings),
        sum(binding.plan.live_bytes for binding in bindings),
    )


@dataclass(frozen=True)
class TimedStep(Step):
    seconds: float

    @property
    def gflops(self) -> float:
        """Billions of operations a second."""
        return self.flops / self.seconds / 1e9 if self.seconds else 0

    @property
    def gbps(self) -> float:
        """Billions of bytes a second."""
        return self.bytes / self.seconds / 1e9 if self.seconds else 0


@dataclass(frozen=True, repr=False)
class Profile:
    """The median time of each step, run alone. It prints as a table."""

    steps: list[TimedStep]

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.steps)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Chrome trace, with the steps end to end. Perfetto opens it."""
        tracks = {device: i for i, device in enumerate(dict.fromkeys(s.device for s in self.steps))}
        events: list[dict[str, Any]] = []
        start = 0.0
        for step in self.steps:
            figures = {"GFLOP/s": step.gflops, "GB/s": step.gbps}
            events.append(
                {"name": step.label, "ph": "X", "ts": start, "dur": step.seconds * 1e6}
                | {"pid": 0, "tid": tracks[step.device]}
                | {"args": {"kernel": step.kernel, "shape": step.shape, **figures}}
            )
            start += step.seconds * 1e6
        events += [
            {"name": "thread_name", "ph": "M", "pid": 0, "tid": i, "args": {"name": device.name}}
            for device, i in tracks.items()
        ]
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": events}, file)

    @property
    def summary(self) -> str:
        return f"{len(self.steps)} steps in {self.seconds * 1e3:.3f} ms"

    def __repr__(self) -> str:
        return table(
            ["operator", "result", "device", "kernel", "us", "GFLOP/s", "GB/s"],
            (
                [s.label, s.shape, s.device, s.kernel]
                + [f"{figure:8.1f}" for figure in (s.seconds * 1e6, s.gflops, s.gbps)]
                for s in self.steps
            ),
            self.summary,
        )


def profile(runs: Sequence[Run]) -> Profile:
    return Profile([step for run in runs for step in _timed_steps(run.bind(), run.inputs)])


def launch_seconds(plan: Plan, inputs: tuple[Any, ...]) -> list[float]:
    """Return the median time of each kernel, after one run to warm up."""
    plan.run(inputs)
    runs = [plan.profile(inputs) for _ in range(_PROFILE_RUNS)]
    return list(map(statistics.median, zip(*runs, strict=True)))


def _timed_steps(binding: Binding, inputs: tuple[Any, ...]) -> list[TimedStep]:
    seconds: dict[int, float] = defaultdict(float)
    times = launch_seconds(binding.plan, inputs)
    for (number, *_), time in zip(binding.plan.launches(), times, strict=True):
        seconds[number] += time
    steps = steps_of(binding).items()
    return [TimedStep(**vars(step), seconds=seconds[number]) for number, step in steps]
