"""`tentacl verify`."""

from tentacl._core.errors import DeviceError
from tentacl.cli import options
from tentacl.cli.display import note, print_json, print_steps, say, working
from tentacl.cli.images import Colours
from tentacl.cli.inputs import Inputs
from tentacl.cli.models import compile_model, read_model
from tentacl.cli.shapes import Shapes


def verify(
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
    """Check each step on a device against the CPU's kernels. Missing inputs are made up."""
    source = read_model(path, signature)
    model, inputs = compile_model(source, device, precision), Inputs(source.inputs, arguments)
    arrays = inputs.arrays(Shapes(source.inputs, shapes, dims), Colours(mean, std, bgr))
    with working("Verifying"):
        report = model.verify(*arrays)
    if all(step.device.id == "cpu" for step in report.steps):
        note("every step ran on the CPU, so it was only compared with itself")
    if as_json:
        steps = [vars(step) | {"diverges": step.diverges} for step in report.steps]
        first = next((i for i, step in enumerate(report.steps) if step.diverges), None)
        print_json({"agrees": bool(report), "first_divergence": first, "steps": steps})
    else:
        print_steps(
            report.steps,
            {
                "error": lambda step: f"{step.error:.1e}",
                "": lambda step: "DIVERGES" * step.diverges,
            },
        )
    if not report:
        raise DeviceError(report.summary)
    if not as_json:
        say(report.summary)
