"""The top classes of a classifier, by name."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tentacl.cli.files import Arrays


class Match(NamedTuple):
    item: int  # Of the batch.
    position: int  # In the output.
    label: str
    score: float


def read_labels(path: Path) -> list[str]:
    """Return one label for each line. An empty line between others is a class with no name."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: see byte {error.start}") from None
    if not text.strip():
        raise ValueError(f"{path} is empty, but must have a line for each class")
    return [line.strip() for line in text.rstrip().split("\n")]


def _labels_for(labels: list[str], classes: int) -> list[str] | None:
    """ImageNet's models and label files each come with and without a first class for "none"."""
    if (len(labels), classes) == (1001, 1000):
        return labels[1:]
    if (len(labels), classes) == (1000, 1001):
        return ["background", *labels]
    return labels if len(labels) == classes else None


def _rows(output: NDArray[Any]) -> NDArray[Any] | None:
    """As (batch, classes), if it has no other axis with several elements."""
    rows = np.atleast_2d(output)
    is_flat = rows.size and rows[0].size == max(rows.shape[1:])
    return rows.reshape(len(rows), -1) if is_flat else None


def top_classes(outputs: Arrays, labels: list[str], count: int) -> list[Match]:
    """Return the best of each batch item, from the first output that has a score for each label."""
    for rows in map(_rows, outputs.values()):
        if rows is not None and (names := _labels_for(labels, rows.shape[1])):
            ranking = np.argsort(-rows.astype(float), kind="stable")[:, :count].tolist()
            return [
                Match(item, position, names[position], rows[item, position].item())
                for item, positions in enumerate(ranking)
                for position in positions
            ]
    shapes = ", ".join(f"{name!r}: {output.shape}" for name, output in outputs.items())
    raise ValueError(
        f"--labels has {len(labels)} lines, one for each class, but no output has that many "
        f"scores; they are {shapes}"
    )
