"""`tentacl bench`."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

import tentacl as tc
from tentacl.cli import options
from tentacl.cli.display import print_json, print_steps, print_table, progress, say, working
from tentacl.cli.files import check_target
from tentacl.cli.images import Colours
from tentacl.cli.inputs import Inputs
from tentacl.cli.models import compile_model, read_model
from tentacl.cli.shapes import Shapes
from tentacl.graph.reports import Profile

_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}
_FEWEST_RUNS = 5


def bench(
    path: options.ModelPath,
    arguments: options.Inputs = None,
    seconds: Annotated[float, Option(min=0, help="Time runs for this long.")] = 2,
    runs: Annotated[int | None, Option(min=1, help="Time this many runs instead.")] = None,
    warmup: Annotated[int, Option(min=0, help="Untimed runs after the first.")] = 3,
    threads: Annotated[int | None, Option(min=1, help="The CPU's threads.")] = None,
    profile: Annotated[bool, Option("--profile", help="Time each step too.")] = False,
    trace: Annotated[
        Path | None, Option(help="Write the profile to this .json file, as a Chrome trace.")
    ] = None,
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
    """Time a model from arrays to arrays, transfers included. Missing inputs are made up."""
    if threads:
        tc.set_num_threads(threads)
    start = time.perf_counter()
    source = read_model(path, signature)
    model = compile_model(source, device, precision)
    load_ms, inputs = (time.perf_counter() - start) * 1e3, Inputs(source.inputs, arguments)
    if trace:
        check_target("--trace", trace, ".json", [path, *inputs.paths])
    arrays = inputs.arrays(Shapes(source.inputs, shapes, dims), Colours(mean, std, bgr))
    call = partial(model, *arrays)
    with working("Warming up"):
        first_ms, *_ = [_milliseconds(call) for _ in range(1 + warmup)]
    times = _timed(call, runs, seconds)
    with working("Looking at the steps"):
        steps = model.profile(*arrays) if profile or trace else None
        used = dict.fromkeys(step.device for step in (steps or model.plan(*arrays)).steps)
    if steps and trace:
        steps.save(trace)
    latency = {name: np.percentile(times, rank) for name, rank in _PERCENTILES.items()}
    report: dict[str, Any] = {
        "devices": [{"id": each.id, "name": each.name} for each in used],
        "threads": tc.get_num_threads(),
        "precision": precision,
        "shapes": {port.name: x.shape for port, x in zip(source.inputs, arrays, strict=True)},
        "load_ms": load_ms,
        "first_run_ms": first_ms,
        "runs": len(times),
        "latency_ms": latency | {"mean": np.mean(times)},
    }
    if as_json:
        timed = steps and [vars(s) | {"gflops": s.gflops, "gbps": s.gbps} for s in steps.steps]
        print_json(report | {"profile": timed})
        return
    if steps and profile:
        _print_profile(steps)
    _print(report)


def _milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def _timed(call: Callable[[], object], runs: int | None, seconds: float) -> list[float]:
    times, start, done = list[float](), time.perf_counter(), 0.0
    with progress("Timing") as show:
        while done < 1:
            times.append(_milliseconds(call))
            done = len(times) / (runs or _FEWEST_RUNS)
            if seconds and not runs:
                done = min(done, (time.perf_counter() - start) / seconds)
            show(done)
    return times


def _print_profile(profile: Profile) -> None:
    print_steps(
        profile.steps,
        {
            "us": lambda step: f"{step.seconds * 1e6:9.1f}",
            "GFLOP/s": lambda step: f"{step.gflops:7.1f}",
            "GB/s": lambda step: f"{step.gbps:6.1f}",
        },
    )
    say(profile.summary)
    say()


def _print(report: dict[str, Any]) -> None:
    for device in report["devices"]:
        threads = f", threads: {report['threads']}" if device["id"] == "cpu" else ""
        say(f"{device['id']}: {device['name']}{threads}")
    for name, shape in report["shapes"].items():
        say(f"{name}: {shape}")
    say(
        "Loading took {load_ms:.1f} ms, and the first run {first_run_ms:.1f} ms.".format_map(report)
    )
    say()
    latency = report["latency_ms"]
    print_table(["runs", *latency], [[report["runs"], *(f"{x:.3f} ms" for x in latency.values())]])
