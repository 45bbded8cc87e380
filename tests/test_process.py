"""What depends on the whole process: its environment, threads, children, caches and exit."""

import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tentacl as tc
from checks import check
from processes import run
from tentacl._core import native


@pytest.mark.parametrize("variable", ["TENTACL_OPENCL_LIBRARY", "OCL_ICD_VENDORS"])
def test_the_cpu_works_without_opencl(variable, tmp_path):
    code = """
        print(*tc.devices(), tc.asarray([1.0]).device, tc.add([1], 2))
        try:
            tc.add([1], 2, device="opencl")
        except tc.DeviceError as error:
            print(error)
    """
    found, refusal = run(code, OCL_ICD_FILENAMES="", **{variable: tmp_path}).splitlines()
    assert found == "cpu cpu [3]"
    assert refusal.startswith('there is no device "opencl": ')


def test_the_portable_switch_leaves_tensor_cores_out(opencl):
    code = f"""
        x = np.ones((256, 256), "float16")
        print(*(step.kernel for step in tc.compile(tc.matmul, device="{opencl}").plan(x, x).steps))
    """
    kernels = run(code, TENTACL_OPENCL_PORTABLE=1)
    assert "gemm." in kernels
    assert "tensor" not in kernels


def test_import_and_auto_calls_load_nothing_slow():
    code = """
        import sys
        tc.matmul(np.ones((500, 500), "f"), np.ones((500, 500), "f"))
        maps = open("/proc/self/maps").read() if sys.platform == "linux" else ""
        slow = {"numpy.random", "platformdirs", "pyopencl", "tentacl.graph"}
        print("libOpenCL" in maps, slow & set(sys.modules))
    """
    assert run(code) == "False set()"


def test_the_environment_picks_the_instruction_set():
    isa = native.cpu_isas()[0]
    assert run("print(tc.Scheduler.get('cpu').device.name)", TENTACL_CPU_ISA=isa).endswith(
        f"({isa})"
    )
    with pytest.raises(AssertionError, match='DeviceError: add: TENTACL_CPU_ISA is "mmx"'):
        run("tc.add(1, 1, device='cpu')", TENTACL_CPU_ISA="mmx")


def test_the_environment_picks_the_device(opencl, monkeypatch, launches):
    monkeypatch.setenv("TENTACL_DEVICE", opencl)
    assert tc.zeros(1).device == opencl
    launches()
    tc.add([1], 1)
    assert any(name.startswith("transfer") for name in launches())


@pytest.mark.skipif(sys.platform != "linux", reason="affinity masks are Linux's")
def test_threads_respect_affinity_and_omp_num_threads():
    assert run("print(tc.get_num_threads())", OMP_NUM_THREADS="1,4") == "1"
    pin = "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}); print(tc.get_num_threads())"
    assert run(pin, OMP_NUM_THREADS=8) == "1"


@pytest.mark.parametrize(
    ("membership", "files", "limited"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, True),
        ("0::/hidden", {"cpu.max": "100000 100000"}, True),
        ("0::/", {"cpu.max": "max 100000"}, False),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/a",
            {"cpu,cpuacct/a/cpu.cfs_quota_us": "100", "cpu,cpuacct/a/cpu.cfs_period_us": "100"},
            True,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, False),
    ],
)
def test_threads_respect_cgroup_quotas(membership, files, limited, tmp_path):
    unlimited = native.default_thread_count(str(tmp_path))
    tree = {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}
    for name, content in tree.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert native.default_thread_count(str(tmp_path)) == (1 if limited else unlimited)


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_any_thread_count_gives_the_result(threads, set_threads, rng):
    set_threads(threads)
    x = rng.standard_normal((2, 40, 40, 24), "float32")
    check("conv2d", x, rng.standard_normal((70, 3, 3, 24), "float32"), device="cpu")
    check("max_pool2d", x, 3, stride=1, device="cpu")
    check("add", x.T, x.T, device="cpu")


def test_calls_from_many_threads(device):
    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(10):
            check("matmul", *rng.standard_normal((2, 96, 96), "float32"), device=device)
        return seed

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == list(range(8))


def test_the_gil_is_released_during_work():
    x = np.ones((600, 600), "float32")
    tc.matmul(x, x, device="cpu")
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So the other thread runs only if a call lets it.
    try:
        go.set()
        deadline = time.monotonic() + 30
        while not ran and time.monotonic() < deadline:
            tc.matmul(x, x, device="cpu")
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_forked_child_has_the_cpu_but_not_opencl(opencl):
    code = f"""
        x = np.ones((300, 300), "f")
        tensor = tc.asarray(tc.matmul(x, x, device="cpu"), device="{opencl}")
        if os.fork() == 0:
            print(tc.matmul(x, x)[0, 0], tc.asarray(x).device)
            try:
                tensor.numpy()
            except tc.DeviceError as error:
                print("spawn" in str(error))
        else:
            print(os.wait()[1], tensor.numpy()[0, 0])
    """
    assert run(code).splitlines() == ["300.0 cpu", "True", "0 300.0"]


def test_exit_with_queued_work(opencl):
    assert (
        run(f"t = tc.zeros((400, 400), device='{opencl}'); u = t @ t @ t; print('queued')")
        == "queued"
    )


def test_threadpoolctl_sees_and_limits_the_pool():
    code = """
        import threadpoolctl
        tc.set_num_threads(3)
        (pool,) = [x for x in threadpoolctl.threadpool_info() if x["user_api"] == "tentacl"]
        with threadpoolctl.threadpool_limits(1):
            limited = tc.get_num_threads()
        print(pool["num_threads"], pool["version"] == tc.__version__, limited, tc.get_num_threads())
    """
    assert run(code) == "3 True 1 3"


def test_debug_logs_each_kernel_with_its_device_and_time(backend):
    code = """
        os.dup2(1, 2)
        x = tc.asarray(np.ones((8, 8), "f"))
        x + x, tc.compile(lambda x: x @ x)(x)
    """
    assert run(code, TENTACL_DEVICE=backend) == ""
    shown = run(code, TENTACL_DEVICE=backend, TENTACL_DEBUG=1)
    for kernel in ("add: elementwise", "matmul: gemm"):
        assert re.search(rf"^tentacl: {kernel}\S* on {backend}\b.*, [\d.]+ us$", shown, re.M)


def test_the_application_decides_where_logs_go(opencl, tmp_path):
    code = """
        import logging, sys
        logging.basicConfig(stream=sys.stdout, level="DEBUG", format="%(levelname)s %(message)s")
        tc.add([1], [2])
    """
    lines = run(code, TENTACL_DEVICE=opencl, TENTACL_CACHE_DIR=tmp_path).splitlines()
    assert [line[:15] for line in lines] == ["INFO started Op", "INFO compiled a"]
