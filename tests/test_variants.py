"""Every kernel variant is forced in turn, and compared with the other back end."""

import pytest

import tentacl as tc
from cases import Case, conv, depthwise, f32, pool
from checks import as_device_view, assert_agrees, check
from tentacl._core import native

ELEMENTWISE = [
    Case("add", f32(1031), f32(1031)),
    Case("multiply", f32(6, 20), f32(6, 1)),
    Case("subtract", f32(33, 65, view=".T"), f32(65, 33)),
    Case("astype", f32(31, 2, 32, view=".T"), "float16"),
]
CONVOLUTIONS = [
    conv("NHWC", (2, 7, 9, 8), 12, (3, 3), padding=1, activation="relu"),
    conv("NHWC", (1, 9, 8, 6), 10, (3, 2), stride=2, padding="same", groups=2),
    conv("NCHW", (3, 6, 6, 4), 9, (3, 3), padding=1, activation="relu"),
]
PRODUCTS = [
    Case("matmul", f32(132, 20), f32(20, 132)),
    Case("matmul", f32(19, 129, view=".T"), f32(63, 19, view=".T")),
    Case("matmul", f32(2, 24, 8, view=".mT"), f32(2, 24, 7)),
    Case("linear", f32(5, 72), f32(36, 72), f32(36), activation="sigmoid"),
    *CONVOLUTIONS,
]
WINDOWS = [
    case
    for layout in ("NHWC", "NCHW")
    for case in (
        depthwise(layout, (2, 7, 19, 20), 20, (3, 3), padding=1, activation="relu"),
        depthwise(layout, (1, 9, 35, 4), 4, (2, 5), stride=2, dilation=(2, 1), padding="same"),
        pool("max_pool2d", layout, (1, 9, 9, 8), 3, stride=2, padding=1, view=".specials"),
        pool("avg_pool2d", layout, (1, 8, 20, 4), 3, stride=3, padding=1, ceil_mode=True),
    )
]
FAMILIES = {
    "elementwise": ELEMENTWISE,
    "gemm": PRODUCTS,
    "conv": CONVOLUTIONS,
    "window": WINDOWS,
    "transfer": ELEMENTWISE[:1],
    "index": [*ELEMENTWISE, *PRODUCTS[:1], *CONVOLUTIONS, *WINDOWS[:1]],
}


def run_variants(family, device, mirror, force, launches):
    variants = [name for name in native.kernel_variants(device) if name.split(".")[0] == family]
    cases = [(case, case.arguments()) for case in FAMILIES[family]]
    mirrored = [check(c.name, *arguments, device=mirror, **c.parameters) for c, arguments in cases]
    for variant in variants:
        force(variant)
        launches()
        for (case, arguments), expected in zip(cases, mirrored, strict=True):
            tensors = as_device_view(arguments, device)
            assert_agrees(getattr(tc, case.name)(*tensors, **case.parameters).numpy(), expected)
        launched = set(launches())
        assert variant in launched, f"no case launches {variant}"
        assert launched <= set(native.kernel_variants(device))
    return variants


@pytest.mark.small
@pytest.mark.opencl
@pytest.mark.parametrize("family", FAMILIES)
def test_variants_agree_with_their_mirror(family, device, opencl, force, launches):
    variants = run_variants(family, device, opencl if device == "cpu" else "cpu", force, launches)
    assert variants or (device == "cpu" and family in ("transfer", "index"))


def test_every_variant_has_a_family_of_cases(device):
    assert {name.split(".")[0] for name in native.kernel_variants(device)} <= FAMILIES.keys()


@pytest.mark.small
@pytest.mark.parametrize("tile", ["gemm.32x32", "gemm.private"])
def test_split_depth_with_tiles(tile, opencl, force, launches):
    force(tile, "gemm.split")
    for case in PRODUCTS:
        check(case.name, *case.arguments(), device=opencl, **case.parameters)
        assert {tile, "gemm.split"} <= set(launches())


@pytest.mark.parametrize("variant", ["transfer.staged", "transfer.mapped"])
def test_transfers_larger_than_the_staging_ring(variant, opencl, force, rng):
    force(variant)
    x = rng.integers(0, 256, 21_000_003, "uint8")
    assert_agrees(tc.asarray(x, device=opencl).numpy(), x)
