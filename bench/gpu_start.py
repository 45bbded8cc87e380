"""How long a new process takes to give ResNet-50's first result."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch_zoo

PROGRAM = """
import sys, numpy as np, tentacl as tc
tc.load(sys.argv[1], device="gpu")(np.ones((1, 3, 224, 224), "float32"))
print("done", flush=True)
"""


def measure() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file, x = Path(folder, "model.onnx"), torch_zoo.sample("ResNet-50", 1)
        file.write_bytes(torch_zoo.exported(torch_zoo.build("ResNet-50"), x))
        # The second is the driver's own cache.
        caches = {"TENTACL_CACHE_DIR": f"{folder}/ours", "CUDA_CACHE_PATH": f"{folder}/driver"}
        for state in ("cold", "warm", "warm"):
            start, command = time.perf_counter(), [sys.executable, "-c", PROGRAM, str(file)]
            with subprocess.Popen(
                command, env=os.environ | caches, stdout=subprocess.PIPE
            ) as child:
                if not (child.stdout and child.stdout.readline()):
                    raise SystemExit("the model did not run")
                print(f"ResNet-50's first result, {state}: {time.perf_counter() - start:.2f} s")
