"""The shapes and dtypes of an operator's results, where its operands' sizes may be dynamic.

The core holds the only copy of each operator's rules, and knows nothing of Dims. So it is asked
about sample sizes: one set that it accepts, and then that set with each Dim changed in turn. A
result's size that never moves is fixed, and one that follows a single Dim is that Dim. Any other
becomes a new Dim that asks the core again. Binding checks each conclusion against the real sizes.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tentacl._core.dims import Dim, Size, Sizes, derive, dims_in
from tentacl._core.native import Definition, find_custom

# Each operand is a (shape, dtype) pair, or a scalar.
type Operands = tuple[Any, ...]
type Parameters = tuple[tuple[str, Any], ...]
type Results = list[tuple[tuple[Size, ...], np.dtype[Any]]]

# Larger than any usual kernel, with many divisors, and no usual size.
_SAMPLE = 756
_MAX_TRIALS = 4000


def _define(op: str, operands: Operands, parameters: Parameters) -> Definition:
    return Definition(op, operands, dict(parameters))


def _results(op: str, operands: Operands, parameters: Parameters) -> Results:
    return list(_define(op, operands, parameters).results)


def _pick(results: Results, index: int, axis: int) -> Size:
    return results[index][0][axis]


def _integers_in(structure: object) -> Iterator[int]:
    if type(structure) is int:
        yield structure
    elif isinstance(structure, tuple):
        for item in structure:
            yield from _integers_in(item)


def _samples(
    operands: Operands, parameters: Parameters, dims: list[Dim], usual: int
) -> Iterator[Sizes]:
    """Sizes to try, likeliest first. A Dim may have to match a fixed size, as channels do."""
    shapes = [x[0] for x in operands if isinstance(x, tuple)]
    sizes = list(dict.fromkeys(dims_in((*shapes, parameters))))
    free = {dim: 1 if dim.integral else 1.0 for dim in dims}
    free |= {dim: usual for dim in sizes if dim.integral}
    yield Sizes(free)
    yield Sizes(free | dict.fromkeys(set(sizes).difference(dims_in(tuple(shapes))), 1))
    fixed, factors = set(_integers_in(tuple(shapes))), set(_integers_in(parameters))
    products = {size * factor for size in fixed | {1} for factor in factors | {1}}
    candidates = sorted((size for size in products if size > 1), key=lambda size: size not in fixed)
    candidates += [usual * 32, 1, 0]
    for count in range(1, len(sizes) + 1):
        for chosen in itertools.combinations(sizes, count):
            for values in itertools.product(candidates, repeat=count):
                yield Sizes(free | dict(zip(chosen, values, strict=True)))
        if count == 1:  # Many at once, as they would broadcast.
            aligned = Sizes(free)
            for axis in itertools.zip_longest(*map(reversed, shapes)):
                known = [size for size in axis if isinstance(size, int) and size != 1]
                aligned |= {size: known[0] for size in axis if isinstance(size, Dim) and known}
            yield aligned


def infer(op: str, operands: Operands, parameters: Parameters) -> Results:
    """Return the results of a call that has Dims, or raise if no sizes seem to suit it."""
    dims = list(dict.fromkeys(dims_in((operands, parameters))))
    errors: list[Exception] = []
    most = max((len(list(dims_in(x))) for x in operands), default=0)
    usual = _SAMPLE if most <= 5 else 1 << 50 // most  # No shape may overflow.

    def ask(sizes: Sizes) -> Results | None:
        try:
            return _results(op, sizes.resolve(operands), sizes.resolve(parameters))
        except (ValueError, OverflowError) as error:
            errors.append(error)
            return None

    for sample in itertools.islice(_samples(operands, parameters, dims, usual), _MAX_TRIALS):
        if (base := ask(sample)) is not None:
            break
    else:
        raise type(errors[0])(f"{errors[0]} (with {usual} for each dynamic size)") from None

    # Each is the Dims that were changed, what the first of them became, and the results.
    trials: list[tuple[list[Dim], int, Results]] = []

    def vary(group: list[Dim]) -> bool:
        # Far enough to outweigh any stride, if that does not overflow; else a smaller change.
        old = sample[group[0]]
        for size in (old + usual * 64 + 2, old * 2, old // 2):
            if size != old and (results := ask(Sizes(sample | dict.fromkeys(group, size)))):
                trials.append((group, size, results))
                return True
        return False

    # Dims that cannot change alone are tied to each other, or to a fixed size.
    stuck = [dim for dim in dims if not vary([dim])]
    tied = [dim for dim in stuck if sample[dim] in (usual, usual * 32)]
    for dim in stuck:  # One that has to match a fixed size may still broadcast to it.
        if sample[dim] not in (1, usual, usual * 32) and (results := ask(Sizes(sample | {dim: 1}))):
            trials.append(([dim], 1, results))
    if len(tied) > 1 and not vary(tied):
        for pair in itertools.islice(itertools.combinations(tied, 2), _MAX_TRIALS):
            vary(list(pair))

    if any([len(x[0]) for x in trial[2]] != [len(x[0]) for x in base] for trial in trials):
        raise ValueError(f"{op}: the rank of the result depends on a dynamic size")

    def derived(index: int, axis: int) -> Any:
        whole = derive(_results, op, operands, parameters, integral=False)
        return derive(_pick, whole, index, axis)

    def size_of(index: int, axis: int) -> Any:
        if op.startswith("custom:") and find_custom(op.removeprefix("custom:")).has_shape_rule:
            return derived(index, axis)  # A user's rule may be anything.
        before = _pick(base, index, axis)
        moved = [trial for trial in trials if _pick(trial[2], index, axis) != before]
        if not moved:
            return before
        (dim, *others), after, results = moved[0]
        if (
            len(moved) == 1
            and not others
            and (before, _pick(results, index, axis)) == (sample[dim], after)
        ):
            least = 2 - sample[dim] % 2  # In case the rule is the larger of it and a fixed size.
            small = ask(Sizes(sample | {dim: least}))
            if small is None or _pick(small, index, axis) == least:
                return dim
        return derived(index, axis)

    return [
        (tuple(size_of(index, axis) for axis in range(len(shape))), dtype)
        for index, (shape, dtype) in enumerate(base)
    ]
