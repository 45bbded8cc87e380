"""The kernel for NVIDIA's tensor cores. Other devices run it with its instructions emulated."""

import numpy as np
import pytest

import tentacl as tc
from cases.quantized import LITERT_CASES
from cases.spatial import conv
from cases.spec import Array, Case, f32
from checks import assert_agrees, check
from tentacl._core import native

pytestmark = pytest.mark.opencl
SMALL = "gemm.tensor64x32"


def f16(*shape, **options):
    return Array(shape, "float16", **options)


def assert_right(case, device, launches, *variants):
    launches()
    check(case.name, *case.arguments(), device=device, **case.parameters)
    assert set(variants) <= set(launches())


@pytest.mark.parametrize("array", [f32, f16])
@pytest.mark.slow
def test_each_tile(array, tiles, opencl, launches):
    names = [name for name in native.kernel_variants(opencl) if name.startswith("gemm.tensor")]
    launched = set()
    for name in names:
        tiles(name)
        case = Case("linear", array(131, 264), array(140, 264), array(140), activation="relu")
        check(case.name, *case.arguments(), device=opencl, **case.parameters)
        launched |= set(launches())
    assert SMALL in launched
    assert array is f32 or launched >= set(names)


@pytest.mark.parametrize(
    "case",
    [
        *(
            case
            for array in (f32, f16)
            for case in (
                Case("matmul", array(2, 72, 80, view=".mT"), array(72, 40)),
                Case("matmul", array(65, 67), array(67, 33)),
            )
        ),
        conv("NHWC", (2, 7, 9, 8), 12, (3, 3), padding=1, activation="relu"),
        conv("NHWC", (1, 9, 8, 6), 10, (7, 5), stride=2, padding="same", groups=2),
        conv("NCHW", (3, 6, 6, 8), 9, (3, 3), padding=1, activation="relu"),
    ],
    ids=str,
)
@pytest.mark.parametrize("split", [[], ["gemm.split"]], ids=str)
@pytest.mark.slow
def test_each_way_of_reading(case, split, tiles, opencl, launches):
    tiles(SMALL, *split)
    assert_right(case, opencl, launches, SMALL, *split)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_residual_is_added_once_to_a_split_convolution(dtype, tiles, opencl, rng):
    tiles(SMALL, "gemm.split")
    x, weight = (rng.standard_normal(s).astype(dtype) for s in ((1, 6, 7, 16), (16, 3, 3, 16)))

    def function(x):
        return tc.relu(tc.conv2d(x, weight, padding=1) + x)

    model = tc.compile(function, device=opencl)
    assert any(SMALL in step.kernel and "split" in step.kernel for step in model.plan(x).steps)
    assert_agrees(model(x), tc.compile(function, device="cpu")(x))


def test_bytes_are_exact(tiles, opencl, launches):
    tiles(SMALL)
    for case in (LITERT_CASES[0], LITERT_CASES[8]):
        run, arguments = getattr(tc, case.name), case.arguments()
        ours, mirror = (run(*arguments, device=d, **case.parameters) for d in (opencl, "cpu"))
        np.testing.assert_array_equal(ours.values, mirror.values)
        assert SMALL in launches()


def test_split_floats_are_as_accurate_as_float32(tiles, opencl, rng):
    tiles(SMALL)
    for draw in (rng.standard_normal, rng.random):
        a, b = draw((32, 4096), "float32"), draw((4096, 32), "float32")
        exact = a.astype("float64") @ b
        assert np.linalg.norm(tc.matmul(a, b, device=opencl) - exact) < 1e-6 * np.linalg.norm(exact)


def test_infinite_and_huge_numbers(tiles, opencl, rng):
    tiles(SMALL)
    a, b = rng.standard_normal((40, 72), "float32"), rng.integers(-2, 3, (72, 36)) / np.float32(8)
    b = b.astype("float32")
    a[1, 3], a[9, 70], a[20, 11], a[33, 40], b[50, 7] = np.inf, -np.inf, np.nan, 3e38, np.inf
    with np.errstate(invalid="ignore"):
        expected = (a[:, :, None].astype("float64") * b).sum(axis=1)
    np.testing.assert_allclose(tc.matmul(a, b, device=opencl), expected, rtol=1e-5, atol=1e-5)
