"""`tentacl tune`."""

from collections.abc import Sequence

from tentacl._core.errors import DeviceError
from tentacl.cli import options
from tentacl.cli.display import note, print_json, print_table, progress, say
from tentacl.cli.images import Colours
from tentacl.cli.inputs import Inputs
from tentacl.cli.models import compile_model, read_model
from tentacl.cli.shapes import Shapes
from tentacl.graph import tuning
from tentacl.graph.model import runs_of


def tune(
    path: options.ModelPath,
    arguments: options.Inputs = None,
    as_json: options.Json = False,
    device: options.Device = "opencl",
    precision: options.Precision = "float32",
    signature: options.Signature = None,
    shapes: options.Shapes = None,
    dims: options.Dims = None,
    mean: options.Mean = None,
    std: options.Std = None,
    bgr: options.Bgr = False,
) -> None:
    """Find a device's fastest kernels for a model, and keep them. Missing inputs are made up."""
    source = read_model(path, signature)
    model, inputs = compile_model(source, device, precision), Inputs(source.inputs, arguments)
    arrays = inputs.arrays(Shapes(source.inputs, shapes, dims), Colours(mean, std, bgr))
    with progress("Tuning") as show:
        steps = tuning.tune(runs_of(model, arrays, {}), show, again=True)
    if as_json:
        print_json({"steps": [vars(step) for step in steps]})
    elif steps:
        _print(steps)
    else:
        note("no step has a kernel that can be tuned; only those on OpenCL can")
    if wrong := next((step for step in steps if step.winner is None), None):
        raise DeviceError(f"no kernel for {wrong.label} on {wrong.device.name} agrees with the CPU")


def _row(step: tuning.TunedStep) -> list[object]:
    before, after = (f"{seconds * 1e6:9.1f}" for seconds in (step.default_seconds, step.seconds))
    outcome = step.winner or "none", after, ", ".join(step.rejected)
    return [step.label, step.shape, step.uses, step.tried, step.default, before, *outcome]


def _print(steps: Sequence[tuning.TunedStep]) -> None:
    print_table(
        ["operator", "result", "uses", "tried", "default", "us", "winner", "us", "rejected"],
        map(_row, steps),
    )
    changed = sum(step.winner not in (None, step.default) for step in steps)
    before, after = sum(s.default_seconds for s in steps), sum(s.seconds for s in steps)
    say(
        f"{changed} of {len(steps)} kernels changed; "
        f"together they took {before * 1e3:.3f} ms, and now {after * 1e3:.3f} ms"
    )
