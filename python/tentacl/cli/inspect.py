"""`tentacl inspect`."""

from tentacl._core.errors import UnsupportedError
from tentacl.cli import options
from tentacl.cli.display import print_json, print_steps, print_table, say, working
from tentacl.cli.images import Colours
from tentacl.cli.inputs import Inputs
from tentacl.cli.models import compile_model, read_model
from tentacl.cli.shapes import Shapes, UnknownSize, shape_text
from tentacl.graph.reports import PlanReport
from tentacl.importers.replay import Source


def inspect(
    path: options.ModelPath,
    arguments: options.Inputs = None,
    as_json: options.Json = False,
    device: options.Device = None,
    precision: options.Precision = "float32",
    signature: options.Signature = None,
    shapes: options.Shapes = None,
    dims: options.Dims = None,
) -> None:
    """Show a model's inputs, outputs and operators, anything unsupported, and its plan."""
    source = read_model(path, signature)
    inputs, sizes = Inputs(source.inputs, arguments), Shapes(source.inputs, shapes, dims)
    plan, why_no_plan, unsupported = None, None, []
    try:
        model = compile_model(source, device, precision)
        with working("Planning"):
            plan = model.plan(*inputs.arrays(sizes, Colours()))
    except UnsupportedError as error:
        first, *rest = map(str.strip, str(error).split("\n"))
        why_no_plan, unsupported = "the model has unsupported parts", rest or [first]
    except UnknownSize as error:
        why_no_plan = str(error)
    if not as_json:
        _print(source, unsupported, plan, why_no_plan)
        return
    print_json(
        {
            "inputs": [port._asdict() for port in source.inputs],
            "outputs": [port._asdict() for port in source.outputs],
            "operators": dict(source.operators().most_common()),
            "unsupported": unsupported,
            "plan": plan and vars(plan) | {"steps": list(map(vars, plan.steps))},
            "why_no_plan": why_no_plan,
        }
    )


def _print(
    source: Source, unsupported: list[str], plan: PlanReport | None, why_no_plan: str | None
) -> None:
    for role, ports in (("input", source.inputs), ("output", source.outputs)):
        print_table(
            [role, "dtype", "shape"], [(p.name, p.dtype, shape_text(p.shape)) for p in ports]
        )
        say()
    print_table(["operator", "count"], source.operators().most_common())
    say()
    if unsupported:
        print_table(["unsupported"], zip(unsupported))
        say()
    if plan is None:
        say(f"There is no plan: {why_no_plan}.")
        return
    print_steps(plan.steps, {"why there": lambda step: step.reason})
    say(plan.summary)
