"""What a long-running server needs: threads, forks, signals, exits and flat memory."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import tentacl as tc
from onnx_models import RELU, model_of
from processes import LONG_SERVICE, run

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def test_threads_share_a_model_and_get_the_serial_results(backend, rng):
    weight, dense = rng.standard_normal((8, 3, 3, 4), "float32"), rng.standard_normal((5, 8), "f")

    def function(x):
        return tc.linear(tc.mean(tc.conv2d(x, weight, activation="relu"), (1, 2)), dense)

    inputs = [rng.standard_normal((1, 6 + i % 5, 9, 4), "float32") for i in range(80)]
    serial, shared = (tc.compile(function, device=backend) for _ in range(2))
    with ThreadPoolExecutor(8) as pool:
        for x, result in zip(inputs, pool.map(shared, inputs), strict=True):
            np.testing.assert_array_equal(result, serial(x))


def test_a_tensor_may_be_closed_while_it_is_in_use(backend):
    def use(tensor, started):
        started.set()
        with suppress(ValueError):  # It was closed first.
            return tc.matmul(tensor, tensor)
        return None

    results = []
    with ThreadPoolExecutor(1) as pool:
        for _ in range(20):
            tensor, started = tc.UniqueTensor((128, 128), device=backend), threading.Event()
            tensor[...] = 1
            future = pool.submit(use, tensor, started)
            started.wait()
            tensor.close()
            tc.full((128, 128), 7.0, device=backend)  # It would take the same memory.
            results.append(future.result())
    assert {x for y in results if y is not None for x in np.unique(y.numpy())} == {128}


def test_a_child_that_is_forked_in_the_middle_of_calls_works():
    code = """
        import gc, itertools, signal, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        w = np.ones((256, 256), "f")
        model = tc.compile(lambda x: tc.relu(x @ w) + 1, device="cpu")
        op = tc.Operator("matmul", [tc.TensorInfo(w.shape, "f")] * 2, device="cpu")
        t = tc.asarray(w, device="cpu")
        pack = tc.TensorPack(src=[t, t], dst=[t.copy()])
        rows = itertools.cycle(range(1, 257))
        jobs = [lambda: tc.matmul(w, w), lambda: model(w[: next(rows)]), lambda: op.prepare(pack)]

        def repeat(job):
            while True:
                job()

        for job in jobs:
            threading.Thread(target=repeat, args=(job,), daemon=True).start()
        statuses = set()
        for _ in range(60):
            if os.fork() == 0:
                signal.alarm(20)
                op.run(pack)
                right = model(w[::2, ::-1])[0, 0] == 257 and tc.matmul(w, w)[0, 0] == 256
                os._exit(0 if right and pack.dst[0].numpy()[0, 0] == 256 and gc.isenabled() else 1)
            statuses.add(os.wait()[1])
        print(statuses)
    """
    assert run(code) == "{0}"


def test_a_child_that_is_forked_during_the_first_load_works(tmp_path):
    path = tmp_path / "relu.onnx"
    path.write_bytes(model_of(RELU).SerializeToString())
    code = f"""
        import signal, sys, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        thread = threading.Thread(target=lambda: tc.load({str(path)!r}, "cpu"))
        thread.start()
        for module in ("tentacl.graph", "onnx"):
            while module not in sys.modules:
                thread.join(1e-4)
            if os.fork() == 0:
                signal.alarm(20)
                os._exit(int(tc.load({str(path)!r}, "cpu")([-1, 2]).tolist() != [0, 2]))
        print(os.wait()[1], os.wait()[1])
    """
    assert run(code) == "0 0"


@pytest.mark.parametrize("seconds", [0.05, 0.5])
def test_exit_while_daemon_threads_work(seconds, backend):
    code = f"""
        import threading, time
        kept = tc.zeros((300, 300))
        model = tc.compile(lambda x: tc.softmax(x @ x))

        def repeat(x):
            while True:
                model(x), tc.sort(x)

        for x in (kept, kept.numpy()):
            threading.Thread(target=repeat, args=(x,), daemon=True).start()
        time.sleep({seconds})
        print("leaving")
    """
    assert run(code, TENTACL_DEVICE=backend) == "leaving"


def test_exit_while_daemon_threads_verify(opencl):
    code = """
        import threading, time
        model, x = tc.compile(tc.relu), np.ones(1 << 16, np.float32)
        model.verify(x)

        def repeat():
            while True:
                model.verify(x)

        for _ in range(4):
            threading.Thread(target=repeat, daemon=True).start()
        time.sleep(0.3)
        print("leaving")
    """
    assert run(code, TENTACL_DEVICE=opencl) == "leaving"


INTERRUPTED = """
        import signal

        def interrupted(model, *inputs):
            # The handler runs a kernel of its own, and lets the first signal pass.
            def handler(*_):
                assert tc.matmul(*[np.ones((90, 90), "f")] * 2, device="cpu")[0, 0] == 90
                signal.signal(signal.SIGALRM, signal.default_int_handler)

            model.plan(*inputs)
            signal.signal(signal.SIGALRM, handler)
            signal.setitimer(signal.ITIMER_REAL, 0.3, 0.3)
            try:
                model(*inputs)
            except KeyboardInterrupt:
                signal.setitimer(signal.ITIMER_REAL, 0)
                print("interrupted")
"""


def test_ctrl_c_ends_a_long_run(backend):
    """Left alone, the run would outlast the test's limit."""
    is_gpu = tc.Scheduler.get(backend).device.kind == "gpu"
    side = 8192 if is_gpu else 2048 if backend == "cpu" else 768
    code = f"""
        side = {side}

        @tc.compile
        def model(x):
            y = x
            for _ in range(15_000):
                y = y @ x
            return y

        interrupted(model, np.eye(side, dtype="f"))
        print(model(np.eye(2, dtype="f")).tolist())
    """
    assert (
        run(INTERRUPTED + code, TENTACL_DEVICE=backend) == "interrupted\n[[1.0, 0.0], [0.0, 1.0]]"
    )


def test_ctrl_c_ends_one_long_kernel_on_the_cpu():
    code = """
        model = tc.compile(tc.matmul, device="cpu")
        x = np.ones((512, 1 << 15), "f")
        interrupted(model, np.broadcast_to(x, (4000, *x.shape)), x[:256].T)
        print(model(np.ones(2, "f"), np.ones(2, "f")))
    """
    assert run(INTERRUPTED + code) == "interrupted\n2.0"


@linux_only
def test_memory_stays_flat_on_the_cpu():
    """Over 100,000 calls, 10,000 runs and 200 loads. test_drivers.py has the same for OpenCL."""
    code = f"        objects = int{LONG_SERVICE}"
    assert run(code, TENTACL_DEVICE="cpu") == "calls shapes loads"


def test_empty_cache_frees_what_a_model_keeps(backend):
    weight, x = np.ones((512, 512), "float32"), np.ones((512, 512), "float32")
    model = tc.compile(lambda x: x @ weight @ weight, device=backend)
    model(x), model(x)
    held = tc.memory_stats(backend).live_bytes
    tc.empty_cache()
    assert tc.memory_stats(backend).live_bytes <= held - 2 * weight.nbytes
    assert model(x)[0, 0] == 512**2


@linux_only
def test_exhaustion_is_a_memory_error():
    code = """
        import resource
        x = np.ones(1 << 24, "f")
        model = tc.compile(lambda x: tc.sum(tc.cumsum(x[:, None] * x[:64], 1)))
        tc.add(x, x)
        used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (used + (512 << 20),) * 2)
        jobs = lambda: tc.zeros(1 << 30), lambda: tc.add(x[:, None], x[:64]), lambda: model(x)
        for job in jobs:
            try:
                job()
            except MemoryError:
                print(tc.add(x, x)[0], model(x[:64]))
    """
    assert run(code, TENTACL_DEVICE="cpu").splitlines() == ["2.0 133120.0"] * 3
