import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import samples
import tentacl as tc
from tentacl._core import native

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# PoCL would compile each kernel a second time, for its group size.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
TESTS = Path(__file__).parent
OPENCL = os.environ.get("TENTACL_TEST_DEVICE", "opencl")
# The CPU is tested once per instruction set.
TARGETS = [*(f"cpu-{isa}" for isa in native.cpu_isas()), "opencl"]


def pytest_report_header(config):
    if config.getoption("markexpr").endswith("not opencl"):
        return f"instruction sets: {', '.join(native.cpu_isas())}"
    return [repr(device) for device in tc.devices()]


def pytest_collection_modifyitems(items):
    for item in items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        target = given.get("device", given.get("backend"))
        if target == "opencl" or (target is None and "opencl" in item.fixturenames):
            item.add_marker("opencl")


@pytest.fixture(scope="session")
def opencl():
    """The OpenCL device under test. Without one, its tests fail; they are never skipped."""
    return native.get_device(OPENCL).id


@pytest.fixture(params=TARGETS)
def device(request):
    if request.param == "opencl":
        yield request.getfixturevalue("opencl")
        return
    previous = native.set_cpu_isa(request.param.removeprefix("cpu-"))
    yield "cpu"
    native.set_cpu_isa(previous)


@pytest.fixture(params=["cpu", "opencl"])
def backend(request):
    """As `device`, for what is the same on every instruction set."""
    return "cpu" if request.param == "cpu" else request.getfixturevalue("opencl")


@pytest.fixture
def force():
    """Forces kernel variants for the rest of the test."""
    yield lambda *variants: native.force_variants(list(variants))
    native.force_variants([])


@pytest.fixture
def tiles(opencl, force):
    """Returns a function that forces variants, with tensor cores on."""
    if "gemm.tensor64x32" not in native.kernel_variants(opencl):
        real, emulated = TESTS.parent / "cl" / "ptx.cl", TESTS / "native" / "ptx_emulation.cl"
        native.plant_fault(real.read_text(), emulated.read_text())
    force("device.tensor_cores")
    yield lambda *variants: force("device.tensor_cores", *variants)
    native.plant_fault("", "")


@pytest.fixture
def launches():
    """Returns the variants launched since it was last called."""
    native.record_launches(True)
    yield lambda: native.record_launches(True)
    native.record_launches(False)


@pytest.fixture
def set_threads():
    """Sets the CPU's threads for the rest of the test."""
    previous = tc.get_num_threads()
    yield tc.set_num_threads
    tc.set_num_threads(previous)


@pytest.fixture(autouse=True)
def _same_samples_in_any_order():
    samples.RNG.bit_generator.state = samples.START


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=bool(os.environ.get("TENTACL_TEST_FAIL_ON_STDERR")))
def _no_driver_reports(capfd):
    """Oclgrind reports a bad access or a race on standard error, and carries on."""
    yield
    tc.synchronize()
    assert capfd.readouterr().err == ""
