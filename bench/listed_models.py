"""The models that a folder's inputs.json lists, with random inputs."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np


def listed_models(folder: Path | None) -> Iterator[tuple[Path, dict[str, np.ndarray]]]:
    rng = np.random.default_rng(0)

    def example(port: dict[str, Any]) -> np.ndarray:
        noise = rng.random(port["shape"]) * (99 if "int" in port["dtype"] else 1)
        return np.asarray(port.get("value", noise), port["dtype"])

    if folder:
        for entry in json.loads((folder / "inputs.json").read_bytes()):
            yield folder / entry["file"], {port["name"]: example(port) for port in entry["inputs"]}
