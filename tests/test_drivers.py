"""Drivers that fail, or have small limits; see native/faulty_opencl.cpp."""

import subprocess
import sys
from pathlib import Path

import pytest

from processes import LONG_SERVICE, run

TESTS = Path(__file__).parent
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the library is built for Linux")
PRELUDE = """
        import ctypes, sys
        driver = ctypes.CDLL(os.environ["TENTACL_OPENCL_LIBRARY"])
        driver.fail_after.argtypes = ctypes.c_int64, ctypes.c_int32
        driver.leave_memory.argtypes = ctypes.c_int64, ctypes.c_bool
        driver.fail_after.restype = ctypes.c_bool
        device, rng = os.environ["TENTACL_DEVICE"], np.random.default_rng(0)
"""


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "libfaulty.so"
    source, includes = TESTS / "native" / "faulty_opencl.cpp", TESTS.parent / "csrc"
    subprocess.run(
        ["c++", "-std=c++20", "-shared", "-fPIC", f"-I{includes}", source, "-o", path], check=True
    )
    return path


@pytest.fixture
def behind(library, opencl):
    """Runs code in a new interpreter that reaches OpenCL through the library."""

    def function(code, memory):
        settings = {"TENTACL_DEVICE": opencl, "TENTACL_OPENCL_LIBRARY": library}
        source = f"{PRELUDE}        sys.path.append({str(TESTS)!r})\n{code}"
        return run(source, FAULTY_OPENCL_MEMORY=memory, **settings)

    return function


@pytest.mark.parametrize("memory", ["shared", "discrete"])
def test_any_call_may_fail_once_the_device_is_running(memory, behind):
    code = """
        x = rng.standard_normal((8, 8), "float32")

        def job():
            model = tc.compile(lambda t: t @ x + 1)
            np.testing.assert_allclose(model(tc.asarray(x)).numpy(), x @ x + 1, atol=1e-5)
            model.profile(x)

        def settled():
            for _ in range(4):  # Every staging buffer then has one event.
                job()
            tc.synchronize()
            tc.empty_cache()
            return driver.live_objects(), tc.memory_stats(device)

        settled()
        before, raised = settled(), set()
        for status in (-4, -5, -30):
            for calls in range(10_000):
                tc.empty_cache()
                driver.fail_after(calls, status)
                try:
                    job()
                except (tc.DeviceError, MemoryError) as error:
                    raised.add(type(error).__name__)
                if not driver.fail_after(-1, 0):
                    break
                job()
        print(calls > 30, *sorted(raised), settled() == before)
    """
    assert behind(code, memory) == "True DeviceError MemoryError True"


def test_any_call_may_fail_while_the_device_starts(behind):
    code = """
        def child(calls):
            driver.fail_after(calls, -6 if calls % 2 else -30)
            try:
                assert tc.add([1], [2]) == [3]
            except (tc.DeviceError, MemoryError):
                pass
            has_failed = driver.fail_after(-1, 0)
            # A device that could not describe itself is left out.
            assert tc.add([1], [2], device=device if device in tc.devices() else "cpu") == [3]
            sys.exit(0 if has_failed else 9)

        for calls in [-1, *range(1000)]:  # The first fills the cache.
            if os.fork() == 0:
                child(calls)
            if status := os.waitstatus_to_exitcode(os.wait()[1]):
                break
        print(calls > 30, status)
    """
    assert behind(code, "discrete") == "True 9"


@pytest.mark.parametrize("part", range(3))
@pytest.mark.slow
def test_results_are_right_within_small_limits(part, behind):
    code = f"""
        from cases.variants import FAMILIES
        from checks import assert_agrees, run_on_views

        cases = list({{id(case): case for each in FAMILIES.values() for case in each}}.values())
        for case in cases[{part}::3]:
            arguments = case.arguments()
            assert_agrees(*(run_on_views(case, arguments, each) for each in (device, "cpu")))
        print(len(cases) > 50)
    """
    assert behind(code, "shared" if part else "discrete") == "True"


def test_long_transforms_fit_small_local_memory(behind):
    code = """
        from checks import check

        for shape, axis in [((3, 2048), 1), ((729, 2), 0), ((1031,), 0)]:
            check("rfft", rng.standard_normal(shape, "float32"), axis=axis, device=device)
        print("right")
    """
    assert behind(code, "discrete") == "right"


@pytest.mark.parametrize("memory", ["shared", "discrete"])
def test_a_full_device_is_a_memory_error_and_the_next_call_works(memory, behind):
    code = """
        x = np.ones((1024, 1024), "f")  # Of 4 MiB.
        model = tc.compile(lambda t: (t + t)[::-1] + t)
        jobs = [
            lambda: tc.asarray(x).numpy() * 3,
            lambda: tc.full(x.shape, 3.0).numpy(),
            lambda: tc.add(x, 2),
            lambda: model(x),
            lambda: tc.compile(lambda t: t + x)(2 * x),
        ]

        def outcomes():
            for job in jobs:
                try:
                    yield "right" if (job() == 3).all() else "wrong"
                except MemoryError:
                    yield "full"

        def hoard():
            kept = []
            try:
                while len(kept) < 100:
                    kept.append(tc.full(1 << 18, float(len(kept))))
            except MemoryError:
                return kept

        assert {*outcomes()} == {"right"}
        for is_lazy in (False, True):
            tc.synchronize()
            tc.empty_cache()
            driver.leave_memory(40 << 20, is_lazy)
            kept = hoard()
            print(len(kept), *{*outcomes()}, end=" ")
            del kept[2:]  # To the pool, which has to be emptied for buffers of other sizes.
            print(*{*outcomes()}, *np.unique(kept.pop().numpy()))
            del kept
    """
    assert behind(code, memory).splitlines() == ["40 full right 1.0"] * 2


def test_memory_buffers_and_events_stay_flat(behind):
    code = f"        objects = driver.live_objects{LONG_SERVICE}"
    assert behind(code, "discrete") == "calls shapes loads"


def test_what_is_past_the_limits_is_refused(behind):
    code = """
        for make in (lambda: tc.zeros(9 << 20), lambda: tc.exp(np.ones(3))):
            try:
                make()
            except (MemoryError, tc.UnsupportedError) as error:
                print(type(error).__name__)

        # Its arena spans two buffers.
        model = tc.compile(lambda x: tc.max(tc.cumsum(x, 1)[::-1] - tc.cumsum(-x, 1)))
        print(model(np.ones((5 << 10, 1024), "float32")))
    """
    assert behind(code, "discrete").split() == ["MemoryError", "UnsupportedError", "2048.0"]
