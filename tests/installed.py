"""A user's first job, with an installed wheel and only its own dependencies.

Usage: python installed.py DEVICE...
"""

import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
import onnx.parser

import tentacl as tc

MODEL = """
    <ir_version: 10, opset_import: ["": 21]>
    layer (float[2, 2] x) => (float[2, 2] y) <float[2, 2] w = {1, -2, 3, -4}> {
        product = MatMul(x, w)
        y = Relu(product)
    }
"""
X, Y = np.array([[1, 2], [-3, 1]], "float32"), [[7, 0], [0, 2]]


def use(device, folder):
    np.testing.assert_array_equal(tc.matmul(X, X, device=device), X @ X)

    model, inputs, outputs = folder / "layer.onnx", folder / "x.npy", folder / "y.npz"
    onnx.save(onnx.parser.parse_model(MODEL), model)
    np.testing.assert_array_equal(tc.load(model, device=device)(X), Y)

    np.save(inputs, X)
    command = Path(sysconfig.get_path("scripts"), "tentacl")
    subprocess.run([command, "run", model, inputs, "--device", device, "-o", outputs], check=True)
    np.testing.assert_array_equal(np.load(outputs)["y"], Y)


if __name__ == "__main__":
    assert Path(tc.__file__).is_relative_to(sysconfig.get_path("platlib")), tc.__file__
    assert sys.argv[1:], __doc__
    for device in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            use(device, Path(folder))
        print(f"tentacl {tc.__version__} works on {device}")
