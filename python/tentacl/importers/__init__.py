"""Running the model files that people already have."""

import os
from pathlib import Path

from tentacl._core.errors import ModelError
from tentacl._core.imports import importing
from tentacl.graph.model import Model
from tentacl.graph.passes import Precision
from tentacl.graph.placement import DevicesLike
from tentacl.importers.model import model_of
from tentacl.importers.replay import IS_LFS_POINTER, LFS_POINTER, Source

ModelFile = str | os.PathLike[str] | bytes | bytearray | memoryview


def parse(file: ModelFile, signature: str | None = None) -> Source:
    """Read a file of either format, which its content tells."""
    if isinstance(file, bytes | bytearray | memoryview):
        data, path, name = bytes(file), None, "the data"
    else:
        path = Path(file)
        data, name = path.read_bytes(), repr(str(path))
    try:
        if not data:
            raise ModelError("it is empty")
        if data.startswith(LFS_POINTER):
            raise ModelError(f"it {IS_LFS_POINTER}")
        if data[4:8] == b"TFL3":
            with importing:
                from tentacl.importers.tflite import TFLiteSource

            return TFLiteSource(data, signature)
        if signature is not None:
            raise ValueError(f"signature is {signature!r}, but only TFLite models have signatures")
        with importing:
            from tentacl.importers.onnx.source import OnnxSource, decode

        model = decode(data)
        del data  # Or the weights would be in memory three times.
        return OnnxSource(model, path)
    except ModelError as error:
        raise ModelError(f"{name} is not a valid model: {error}") from error.__cause__


def load(
    file: ModelFile,
    /,
    device: DevicesLike = None,
    precision: Precision = "float32",
    *,
    signature: str | None = None,
    tune: bool = False,
) -> Model:
    """Return an ONNX or TFLite model, from a path or from bytes. It no longer needs its file.

    A broken file raises ModelError. One UnsupportedError lists all operators that cannot run.
    `signature` picks one of a TFLite model's entry points. `tune` is as in `Network.compile`.

    >>> import onnx.parser
    >>> text = '<opset_import: ["" : 17]> g (float[n] x) => (float[n] y) { y = Relu(x) }'
    >>> model = tc.load(onnx.parser.parse_model(text).SerializeToString(), "cpu")
    >>> model(np.float32([-1, 2]))
    array([0., 2.], dtype=float32)
    """
    return model_of(parse(file, signature), device, precision, tune)
