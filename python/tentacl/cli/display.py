"""All that the command prints. Text from files is shown as it is, and never obeyed."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table

from tentacl._core.native import Device
from tentacl.graph.reports import Step
from tentacl.graph.text import printable

_UNLIMITED = 1 << 20


def say(line: str = "") -> None:
    print(printable(line))


def note(line: str) -> None:
    print(f"tentacl: {printable(line)}", file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = [Column(title, overflow="fold") for title in header]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else _UNLIMITED  # One line a row, for grep.
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def print_steps(steps: Sequence[Step], columns: Mapping[str, Callable[[Any], object]]) -> None:
    """Print what every step has, and then the given columns."""
    print_table(
        ["#", "operator", "result", "device", "kernel", *columns],
        (
            [i, s.label, s.shape, s.device, s.kernel, *[cell(s) for cell in columns.values()]]
            for i, s in enumerate(steps)
        ),
    )


def _plain(item: Any) -> Any:
    if isinstance(item, dict):
        return {key: _plain(value) for key, value in item.items()}
    if isinstance(item, np.ndarray | np.generic):
        return _plain(item.tolist())
    if isinstance(item, list | tuple):
        return list(map(_plain, item))
    if isinstance(item, complex):
        return _plain([item.real, item.imag])
    if isinstance(item, float) and not math.isfinite(item):
        return json.dumps(item)  # "NaN" or "Infinity", as a string: JSON has no such numbers.
    return str(item) if isinstance(item, Device | np.dtype) else item


def print_json(report: dict[str, Any]) -> None:
    print(json.dumps(_plain(report), allow_nan=False))


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Show a spinner, if standard error is a terminal."""
    with Console(stderr=True, force_terminal=sys.stderr.isatty()).status(activity):
        yield


@contextmanager
def progress(activity: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that draws a fraction as a bar. No thread does, as that would slow a run."""
    console, is_hidden = Console(stderr=True), not sys.stderr.isatty()
    with Progress(console=console, auto_refresh=False, transient=True, disable=is_hidden) as bar:
        task = bar.add_task(activity, total=1)

        def show(fraction: float) -> None:
            if fraction >= bar.tasks[0].completed + 0.02:
                bar.update(task, completed=fraction, refresh=True)

        yield show
