"""Times the ways in which a device can run a model's kernels, and keeps the best right ones.

A kernel makes one or more choices, each of which has a key that stands for the work, and some
candidates. The model is bound once for each trial, in which every kernel tries its next way.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tentacl._core.errors import DeviceError
from tentacl._core.native import Device, Tensor, set_trial, store_winners, stored_winners, to_tensor
from tentacl.graph import reports, verification
from tentacl.graph.binding import Binding
from tentacl.graph.interface import made_up
from tentacl.graph.stage import Run

# Of one choice's candidates. Those of a family, like "gemm.64x64/2", differ only after the slash.
_MOST_CANDIDATES, _MOST_OF_A_FAMILY = 24, 3
# A winner is timed against the default this often, in turns, and must save this share of its time.
_ROUNDS, _LEAST_GAIN = 5, 0.03
# A driver may refuse a candidate, and a wrong one may upset a later step.
_TRIAL_ERRORS = DeviceError, MemoryError, IndexError, ValueError

# The key and the candidate of each choice that a kernel has made, in order.
type Way = tuple[tuple[str, str], ...]
# A device, and the key of a kernel's first choice.
type Identity = tuple[Device, str]
type Progress = Callable[[float], None]


@dataclass(frozen=True)
class TunedStep(reports.Step):
    """The first step that has some tunable kernel. The times are for all the uses of that."""

    uses: int
    tried: int
    default: str
    default_seconds: float
    winner: str | None  # None if no way agrees with the CPU.
    seconds: float
    rejected: tuple[str, ...]  # The ways that do not.


@dataclass
class _Use:
    """What a plan does for one identity."""

    launches: list[int] = field(default_factory=list)
    parts: list[int] = field(default_factory=list)
    picks: dict[str, str] = field(default_factory=dict)
    candidates: dict[str, list[str]] = field(default_factory=dict)

    @property
    def way(self) -> Way:
        return tuple(self.picks.items())


def _uses(binding: Binding) -> dict[Identity, _Use]:
    uses: dict[Identity, _Use] = defaultdict(_Use)
    launches = zip(binding.plan.launches(), binding.plan.choices(), strict=True)
    for position, ((part, *_), choices) in enumerate(launches):
        if choices:
            use = uses[binding.parts[part].device, choices[0][0]]
            use.launches.append(position)
            use.parts.append(part)
            for key, name, candidates in choices:
                use.picks[key], use.candidates[key] = name, candidates
    return dict(uses)


def _shortlist(candidates: Sequence[str]) -> list[str]:
    """Estimates can be far off, so the first of every family come before the second of any."""
    seen, ranks = Counter[str](), {}
    for name in candidates:
        family = name.partition("/")[0]
        ranks[name] = seen[family]
        seen[family] += 1
    allowed = [name for name in candidates if ranks[name] < _MOST_OF_A_FAMILY]
    return sorted(allowed, key=ranks.__getitem__)[:_MOST_CANDIDATES]


def _label(way: Way) -> str:
    return " ".join(name for _, name in way)


class _Problem:
    """What is known of the ways for one identity."""

    def __init__(self, step: reports.Step, use: _Use) -> None:
        self.step, self.uses, self.default = step, len(use.launches), use.way
        self.untried: list[Way] = [()]  # The first choices of each; the rest are defaults.
        self.seconds: dict[Way, float] = {}
        self.rejected: list[Way] = []
        self.leader: Way | None = None  # The fastest in the trials, once it has been confirmed.

    def branch(self, begun: Way, use: _Use) -> None:
        """Queue the other candidates of the choices that followed `begun`."""
        way = use.way
        if way[: len(begun)] == begun:
            for depth, (key, name) in list(enumerate(way))[len(begun) :]:
                others = [other for other in _shortlist(use.candidates[key]) if other != name]
                self.untried += [(*way[:depth], (key, other)) for other in others]

    @property
    def fastest(self) -> Way | None:
        right = [way for way in self.seconds if way not in self.rejected]
        return min(right, key=self.seconds.__getitem__, default=None)

    @property
    def best(self) -> Way | None:
        ways = self.leader, self.default, self.fastest
        return next((way for way in ways if way and way not in self.rejected), None)

    def report(self) -> TunedStep:
        best = self.best
        return TunedStep(
            **vars(self.step),
            uses=self.uses,
            tried=len(self.seconds),
            default=_label(self.default),
            default_seconds=self.seconds[self.default],
            winner=_label(best) if best else None,
            seconds=self.seconds[best or self.default],
            rejected=tuple(map(_label, self.rejected)),
        )


@contextmanager
def _trial(picks: dict[str, str]) -> Iterator[None]:
    set_trial(picks)
    try:
        yield
    finally:
        set_trial(None)


class _Search:
    def __init__(self, run: Run, again: bool) -> None:
        self._run = run
        self._default = self._bind({})  # While it lives, the other plans share its weights.
        steps = reports.steps_of(self._default)
        self.problems = {
            (device, key): _Problem(steps[use.parts[0]], use)
            for (device, key), use in _uses(self._default).items()
            if again or key not in stored_winners(device)
        }

    def explore(self) -> Iterator[float]:
        """Time and check every way, and yield the share that is done before each trial."""
        self._replace_zeros()
        done = 0
        while left := max(len(problem.untried) for problem in self.problems.values()):
            yield done / (done + left + 1) if done else 0
            picks: dict[str, str] = {}
            begun = {}
            for identity, problem in self.problems.items():
                # Problems that share a key may have to take turns.
                if problem.untried and all(picks.get(k, n) == n for k, n in problem.untried[0]):
                    begun[identity] = problem.untried.pop(0)
                    picks.update(begun[identity])
            if done:
                self._try_all(begun)
            else:  # An error with the defaults is the model's own.
                self._try(picks, begun)
            done += 1

    def settle(self) -> None:
        """Time the leaders again, since the least of many times is a lucky one."""
        leaders = dict(pick for p in self.problems.values() for pick in p.fastest or ())
        bindings = self._default, self._bind(leaders)
        rounds = [[self._time(binding) for binding in bindings] for _ in range(_ROUNDS)]
        for identity, problem in self.problems.items():
            leader = problem.fastest
            if leader is None or leader == problem.default:
                continue
            old, new = ([times[side][identity] for times in rounds] for side in (0, 1))
            before, after = float(np.median(old)), float(np.median(new))
            problem.seconds |= {problem.default: before, leader: after}
            if after < before * (1 - _LEAST_GAIN) and max(new) < before:
                problem.leader = leader
        # In a trial, a wrong step can leave the later ones nothing but NaN to be checked on.
        while True:
            best = {identity: way for identity, p in self.problems.items() if (way := p.best)}
            wrong = self._diverging(self.best_picks(), best)
            if not wrong:
                return
            for identity in wrong:
                self.problems[identity].rejected.append(best[identity])

    def best_picks(self, device: Device | None = None) -> dict[str, str]:
        problems = [p for (own, _), p in self.problems.items() if device in (None, own)]
        # Where they share a key, a default gives way.
        problems.sort(key=lambda problem: problem.best != problem.default)
        return {key: name for problem in problems for key, name in problem.best or ()}

    def _replace_zeros(self) -> None:
        """Most wrong kernels are right on zeros, which are common in a first call."""
        run = self._run._replace(inputs=tuple(map(_unless_zero, self._run.inputs)))
        with suppress(IndexError, ValueError):  # The model refuses the new values.
            run.bind().plan.run(run.inputs)
            self._run = run
            self._default = self._bind({})

    def _try_all(self, begun: Mapping[Identity, Way]) -> None:
        """After an error each is tried alone, so that only the cause of it is rejected."""
        try:
            self._try(dict(pick for way in begun.values() for pick in way), begun)
        except _TRIAL_ERRORS:
            for identity, way in begun.items():
                if len(begun) > 1:
                    self._try_all({identity: way})
                else:
                    self.problems[identity].rejected.append(way)

    def _try(self, picks: dict[str, str], begun: Mapping[Identity, Way]) -> None:
        binding = self._bind(picks)
        uses, seconds, wrong = _uses(binding), self._time(binding), self._diverging(picks, begun)
        for identity, way in begun.items():
            problem, use = self.problems[identity], uses[identity]
            problem.branch(way, use)
            problem.seconds.setdefault(use.way, seconds[identity])
            if identity in wrong and use.way not in problem.rejected:
                problem.rejected.append(use.way)

    def _bind(self, picks: dict[str, str]) -> Binding:
        with _trial(picks):
            return self._run.bind()

    def _time(self, binding: Binding) -> dict[Identity, float]:
        seconds = reports.launch_seconds(binding.plan, self._run.inputs)
        return {key: sum(seconds[i] for i in use.launches) for key, use in _uses(binding).items()}

    def _diverging(self, picks: dict[str, str], identities: Iterable[Identity]) -> set[Identity]:
        parts: dict[Identity, list[int]] = {}

        def select(binding: Binding) -> set[int]:
            uses = _uses(binding)
            parts.update({identity: uses[identity].parts for identity in identities})
            return {part for own in parts.values() for part in own}

        with _trial(picks):
            steps = verification.checked_steps(self._run, select)
        return {key for key, own in parts.items() if any(steps[part].diverges for part in own)}


def _unless_zero(x: Any) -> Any:
    """Return x, or random numbers if it has only zeros. Wide integers may be indices, and stay."""
    array = x.numpy() if isinstance(x, Tensor) else x
    if array.any() or (array.dtype.kind != "f" and array.dtype.itemsize > 1):
        return x
    values = np.empty_like(array)
    values[...] = made_up(np.random.default_rng(0), array.shape, array.dtype)
    return to_tensor(values, None, x.device) if isinstance(x, Tensor) else values


def tune(runs: Sequence[Run], show: Progress, *, again: bool) -> list[TunedStep]:
    """Store the best way for each kernel; with `again`, also where one is stored already."""
    steps = []
    for number, run in enumerate(runs):
        search = _Search(run, again)
        if not search.problems:
            continue
        for fraction in search.explore():
            show((number + fraction) / len(runs))
        search.settle()
        for device in {device for device, _ in search.problems}:
            store_winners(device, search.best_picks(device))
        run.stage.forget_plans()
        steps += [problem.report() for problem in search.problems.values()]
    return steps


def tune_new(runs: Sequence[Run]) -> None:
    """Tune what is not stored yet, with a line of progress if standard error is a terminal."""
    shown = ""

    def show(fraction: float) -> None:
        nonlocal shown
        if sys.stderr and sys.stderr.isatty():
            shown = f"tentacl: tuning {fraction:4.0%}"
            print(shown, end="\r", file=sys.stderr, flush=True)

    try:
        tune(runs, show, again=False)
    finally:
        if shown:
            print(" " * len(shown), end="\r", file=sys.stderr, flush=True)
