"""The `tentacl` command."""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import tentacl as tc
from tentacl.cli import bench, devices, inspect, run, tune, verify
from tentacl.cli.display import note

_EXPECTED = (ValueError, TypeError, IndexError, OSError, tc.DeviceError, tc.UnsupportedError)

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
for command in (devices.devices, inspect.inspect, run.run, bench.bench, verify.verify, tune.tune):
    app.command()(command)


def _print_version(is_asked_for: bool) -> None:
    if is_asked_for:
        print(f"tentacl {tc.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Run ONNX and TFLite models on an OpenCL device or on the CPU."""


def _message(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) if isinstance(error, _EXPECTED) else f"{type(error).__name__}: {error}"


def main(arguments: Sequence[str] | None = None) -> int:
    """Return the exit status: 1 after a failure, and 2 after a mistake in the arguments."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names may have letters that the locale lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    given = list(sys.argv[1:] if arguments is None else arguments)
    try:
        return app(given or ["--help"], prog_name="tentacl", standalone_mode=False) or 0
    except Exception as error:
        first, *rest = _message(error).split("\n")
        note(f"error: {first} {'; '.join(map(str.strip, rest))}".rstrip())
        return error.exit_code if isinstance(error, typer.TyperException) else 1
