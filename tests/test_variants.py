"""Every kernel variant is forced in turn, and compared with the other back end."""

import pytest

import tentacl as tc
from cases.variants import FAMILIES, PRODUCTS
from checks import assert_agrees, check, run_on_views
from tentacl._core import native


def run_variants(family, device, mirror, force, launches):
    variants = [name for name in native.kernel_variants(device) if name.split(".")[0] == family]
    cases = [(case, case.arguments()) for case in FAMILIES[family]]
    mirrored = [run_on_views(case, arguments, mirror) for case, arguments in cases]
    for variant in variants:
        force(variant)
        launches()
        for (case, arguments), expected in zip(cases, mirrored, strict=True):
            assert_agrees(run_on_views(case, arguments, device), expected)
        launched = set(launches())
        assert variant in launched, f"no case launches {variant}"
        # Lookup tables are made on the host.
        assert launched <= {*native.kernel_variants(device), *native.kernel_variants("cpu")}
    return variants


@pytest.fixture
def quick_builds(family, device):
    """PoCL takes minutes to optimise the large tiles, which it never chooses itself."""
    described = native.get_device(device)
    is_pocl = described.kind == "cpu" and device != "cpu" and "Oclgrind" not in described.name
    if is_pocl and family in ("gemm", "attend"):
        native.plant_fault("#define INLINE", "#pragma clang optimize off\n#define INLINE")
    yield
    native.plant_fault("", "")


@pytest.mark.small
@pytest.mark.opencl
@pytest.mark.usefixtures("quick_builds")
@pytest.mark.parametrize(
    "family",
    [pytest.param(x, marks=[pytest.mark.slow] * (x in ("gemm", "index"))) for x in FAMILIES],
)
def test_variants_agree_with_their_mirror(family, device, opencl, force, launches):
    variants = run_variants(family, device, opencl if device == "cpu" else "cpu", force, launches)
    assert variants or family in (("transfer", "index") if device == "cpu" else ("store",))


def test_every_variant_has_a_family_of_cases(device):
    families = {name.split(".")[0] for name in native.kernel_variants(device)}
    assert families <= {*FAMILIES, "block"}  # Only networks have that; see test_blocks.py.


@pytest.mark.small
@pytest.mark.parametrize("tile", ["gemm.32x32", "gemm.private"])
@pytest.mark.slow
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
