"""ONNX's operators, by family. Others may run through their function bodies."""

from tentacl.importers.onnx.operators import (  # noqa: F401
    control,
    elementwise,
    fused,
    indexing,
    layers,
    noise,
    quantized,
    recurrent,
    reductions,
    resize,
    sampling,
    shapes,
    signal,
    spatial,
)
