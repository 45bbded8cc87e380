"""Opening the model that a command line names."""

from pathlib import Path

from tentacl.cli.display import working
from tentacl.graph.model import Model
from tentacl.graph.passes import Precision
from tentacl.importers import parse
from tentacl.importers.model import model_of
from tentacl.importers.replay import Source


def read_model(path: Path, signature: str | None) -> Source:
    with working("Reading the model"):
        return parse(path, signature)


def compile_model(source: Source, device: str | None, precision: Precision) -> Model:
    with working("Compiling the model"):
        return model_of(
            source, device.split(",") if device and "," in device else device, precision
        )
