"""`tentacl run`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from typer import Option

from tentacl.cli import options
from tentacl.cli.display import print_json, print_table, say, working
from tentacl.cli.files import Arrays, check_target, write_npz
from tentacl.cli.images import Colours
from tentacl.cli.inputs import Inputs
from tentacl.cli.labels import Match, read_labels, top_classes
from tentacl.cli.models import compile_model, read_model
from tentacl.cli.shapes import Shapes

_PREVIEWED = 6


def run(
    path: options.ModelPath,
    arguments: options.Inputs = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the outputs to this .npz file.")
    ] = None,
    labels: Annotated[
        Path | None, Option(help="Show the top classes, named by the lines of this file.")
    ] = None,
    top: Annotated[int, Option(min=1, help="How many classes to show.")] = 5,
    as_json: options.Json = False,
    device: options.Device = None,
    precision: options.Precision = "float32",
    signature: options.Signature = None,
    shapes: options.Shapes = None,
    dims: options.Dims = None,
    mean: options.Mean = None,
    std: options.Std = None,
    bgr: options.Bgr = False,
) -> None:
    """Run a model on arrays or images. An image is stretched and laid out to suit its input."""
    source = read_model(path, signature)
    model, inputs = compile_model(source, device, precision), Inputs(source.inputs, arguments)
    inputs.require_all()
    names = read_labels(labels) if labels else None
    if output:
        check_target("--output", output, ".npz", filter(None, [path, labels, *inputs.paths]))
    arrays = inputs.arrays(Shapes(source.inputs, shapes, dims), Colours(mean, std, bgr))
    with working("Running"):
        results = model.run({port.name: x for port, x in zip(source.inputs, arrays, strict=True)})
    outputs = {name: _standard(array) for name, array in results.items()}
    matches = None if names is None else top_classes(outputs, names, top)
    if output:
        write_npz(output, outputs)
    if as_json:
        print_json(_report(outputs, matches, has_values=not (output or labels)))
        return
    if matches is None:
        rows = [(name, y.dtype, y.shape, _preview(y)) for name, y in outputs.items()]
        print_table(["output", "dtype", "shape", "values"], rows)
    else:
        first = 0 if matches[-1].item else 1  # A batch of one needs no column.
        cells = [[m.item, m.position, f"{m.score:.5g}", m.label][first:] for m in matches]
        print_table(["item", "class", "score", "label"][first:], cells)
    if output:
        say(f"Wrote {output}")


def _standard(array: NDArray[Any]) -> NDArray[Any]:
    """A .npy file cannot say that it holds bfloat16."""
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _preview(array: NDArray[Any]) -> str:
    shown = [f"{x:.5g}" if array.dtype.kind in "fc" else str(x) for x in array.flat[:_PREVIEWED]]
    return " ".join(shown) + " ..." * (array.size > _PREVIEWED)


def _report(outputs: Arrays, matches: list[Match] | None, has_values: bool) -> dict[str, Any]:
    report: dict[str, Any] = {
        "outputs": [
            {"name": name, "shape": y.shape, "dtype": y.dtype}
            | ({"values": y} if has_values else {})
            for name, y in outputs.items()
        ]
    }
    if matches is not None:
        report["top"] = [
            {"item": m.item, "class": m.position, "label": m.label, "score": m.score}
            for m in matches
        ]
    return report
