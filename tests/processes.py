"""Code that runs in an interpreter of its own."""

import os
import subprocess
import sys
import textwrap


def run(code, **environment):
    """Run code in a new interpreter, and return what it printed."""
    source = f"import os, numpy as np, tentacl as tc\n{textwrap.dedent(code)}"
    environment = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    done = subprocess.run(
        [sys.executable, "-c", source], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


# It needs `objects()`, which counts what the driver holds. A server never calls empty_cache.
LONG_SERVICE = """
        import ctypes, gc, itertools
        from onnx import numpy_helper, parser
        from tentacl.graph import stage

        w, x = np.ones((64, 64), "f"), tc.zeros(64)
        shared = tc.compile(lambda x: tc.relu(x @ w))
        proto = parser.parse_model(
            '<ir_version: 8, opset_import: ["" : 17]> g (float[64] x) => (y) { y = MatMul(x, w) }'
        )
        proto.graph.initializer.append(numpy_helper.from_array(np.ones((64, 2048), "f"), "w"))
        file, serials = proto.SerializeToString(), itertools.count()
        stage._PLAN_BYTES = 64 << 10  # So that plans come and go, as with endless shapes.

        def calls():
            for _ in range(500):
                (x + x + x + x + x + x + x + x + x + x + x).numpy()

        def shapes():
            for rows in [*range(1, 251), *range(250, 0, -1)]:
                shared(np.ones((rows, 64), "f"))

        def loads():
            for _ in range(10):  # Each has other weights, so that no cache can share them.
                weight = np.float32(next(serials))
                data = file.replace(w[0].tobytes(), weight.tobytes() * 64)
                assert tc.load(data)(w[0])[0] == 64 * weight

        def state():
            gc.collect()
            tc.synchronize()
            ctypes.CDLL(None).malloc_trim(0)  # What glibc keeps of freed memory comes and goes.
            pages = int(open("/proc/self/statm").read().split()[1])
            return pages * os.sysconf("SC_PAGE_SIZE"), tc.memory_stats(), objects()

        for job in (calls, shapes, loads):
            for _ in range(3):
                job()
            before = state()
            for _ in range(20):
                job()
            after = state()
            assert after[0] - before[0] < 2 << 20 and after[1:] == before[1:], (job, before, after)
            print(job.__name__, end=" ")
"""
