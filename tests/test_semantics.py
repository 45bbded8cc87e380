"""Values that libraries of this kind get wrong, and the rules of promotion."""

import itertools

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees, check, expected_of
from oracles import elementwise

DTYPES = ["bool", *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u"))]
DTYPES += ["float16", "float32", "float64"]


def ones(*shape):
    return np.ones(shape, "float32")


def test_matmul_ignores_what_out_holds(device):
    out = np.full((9, 70), np.nan, "float32")
    tc.matmul(ones(9, 600), ones(600, 70), out=out, device=device)
    assert (out == 600).all()


def test_dilated_depthwise_corner_and_centre(device):
    y = tc.depthwise_conv2d(
        ones(1, 4, 5, 5), ones(4, 1, 3, 3), dilation=2, padding=2, layout="NCHW", device=device
    )
    assert (y[0, :, 0, 0] == 4).all()
    assert (y[0, :, 2, 2] == 9).all()


def test_strided_pointwise_convolution_with_same_padding(device):
    x = np.arange(16, dtype="float32").reshape(1, 1, 4, 4)
    y = tc.conv2d(x, ones(1, 1, 1, 1), stride=2, padding="same", layout="NCHW", device=device)
    assert y.ravel().tolist() == [0, 2, 8, 10]


def test_ceil_mode_average_counts_only_real_padding(device):
    y = tc.avg_pool2d(
        ones(1, 1, 4, 4), 3, stride=2, padding=1, ceil_mode=True, layout="NCHW", device=device
    )
    assert y.shape == (1, 1, 3, 3)
    assert y[0, 0, 2, 2] == pytest.approx(0.25)


@pytest.mark.parametrize("values", [[1, np.nan], [np.nan, 1]])
def test_max_pool_keeps_nan(values, device):
    assert np.isnan(tc.max_pool2d(np.float32(values).reshape(1, 1, 2, 1), (1, 2), device=device))


def test_float16_accumulates_in_float32(device):
    x = np.full((1, 232, 304, 1), 1.5, "float16")
    assert tc.avg_pool2d(x, (232, 304), device=device) == 1.5
    assert tc.matmul(np.ones(4096, "float16"), np.ones(4096, "float16"), device=device) == 4096


def test_long_sums_of_positive_terms_stay_accurate(device, rng):
    check(
        "matmul",
        rng.random((8, 300_000), "float32"),
        rng.random((300_000, 8), "float32"),
        device=device,
    )
    check("avg_pool2d", rng.random((1, 1000, 1000, 1), "float32"), 1000, device=device)


def test_long_sums_of_equal_terms_stay_accurate(device):
    """Their rounding errors add up instead of cancelling."""

    def tenths(*shape):
        return np.full(shape, 0.1, "float32")

    check("conv2d", ones(1, 6, 6, 512), tenths(64, 3, 3, 512), device=device)
    check("matmul", tenths(256, 4096), ones(4096, 256), device=device)
    check("matmul", tenths(1, 32768), ones(32768, 256), device=device)
    check("avg_pool2d", tenths(1, 1, 16001, 4), (1, 16000), stride=1, device=device)
    check("depthwise_conv2d", ones(1, 53, 53, 2), tenths(1, 51, 51, 2), device=device)
    for name in ("sum", "cumsum"):
        check(name, tenths(3_000_000), device=device)
        check(name, tenths(30_000, 20), 0, device=device)


def test_flat_rows_standardise_to_zero(device):
    assert not tc.layer_norm(np.full((1, 1000), 10000.1, "float32"), 1000, device=device).any()
    for layout in ("NCHW", "NHWC"):
        image = np.full((1, 20, 224, 224), 200.7, "float32")
        assert not tc.instance_norm(image, layout=layout, device=device).any()


def test_reductions_that_others_get_wrong(device):
    assert (tc.sum(ones(1, 23, 512), -1, device=device) == 512).all()
    assert tc.mean(np.full((232, 304), 1.5, "float16"), device=device) == 1.5
    assert all(np.isnan(tc.max(x, device=device)) for x in ([1, np.nan], [np.nan, 1]))
    view = tc.asarray(np.arange(20, dtype="float32").reshape(4, 5), device=device)[1:3, 1:4]
    assert (tc.max(view).item(), tc.sum(view).item()) == (13, 57)


def test_normalisation_of_values_far_from_zero(device, rng):
    x = rng.standard_normal((4, 300), "float32") + 50
    check("layer_norm", x, 300, device=device)
    check("softmax", x * 100, device=device)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_large_groups_with_outliers_at_their_ends(layout, device, rng):
    x = rng.standard_normal((1, 16, 3000, 16), "float32") + 50
    x.reshape(-1)[:16] = x.reshape(-1)[-16:] = 3000
    check("group_norm", x, 1, layout=layout, device=device)


@pytest.mark.parametrize("name", ["equal", "less", "greater_equal"])
@pytest.mark.slow
def test_integers_compare_exactly_with_floats(name, device, force):
    edges = np.array([0, 1, 2**24, 2**31, 2**32, 2**40])
    whole = np.add.outer(np.concatenate([edges, -edges]), [-1, 0, 1]).ravel()
    reals = [np.append(whole, [np.nan, np.inf]).astype("float32")[:, None], 2.0**24 + 1, 1 + 1e-9]
    for variants in ((), ("compare.pairs",)):  # The second is for devices without float64.
        force(*variants)
        for x in map(whole.astype, ("int8", "int32", "uint32", "int64")):
            for pair in (order for y in reals for order in ((x, y), (y, x))):
                assert_agrees(getattr(tc, name)(*pair, device=device), getattr(np, name)(*pair))


def test_integers_round_exactly_to_powers_of_ten(device):
    values = [2**62 + 1, -(2**62) - 1, 10**18 + 50, 10**18 + 150, -(10**18) - 51]
    assert tc.round(values, -2, device=device).tolist() == [round(x, -2) for x in values]


def test_nearest_interpolation_with_aligned_corners(device):
    y = tc.interpolate(
        np.float32([[[[0, 3, 6, 9]]]]), (1, 10), align_corners=True, layout="NCHW", device=device
    )
    assert y.ravel().tolist() == [0, 0, 3, 3, 3, 6, 6, 6, 9, 9]


def test_scaled_integer_products_round_as_asked(device):
    def product(a, scale, rounding):
        return tc.multiply(np.int16([a]), 1, scale=scale, rounding=rounding, device=device)[0]

    policies = ("zero", "half_away", "half_even")
    assert [product(-3, 1 / 2, rounding) for rounding in policies] == [-1, -2, -2]
    assert [product(-255, 1 / 255, rounding) for rounding in policies] == [-1, -1, -1]


@pytest.mark.parametrize("dtype", DTYPES[1:9])
@pytest.mark.slow
def test_integer_edges_never_trap(dtype, device):
    values = np.concatenate([edge_values(dtype)[:7], np.array([-1, -3, 2]).astype(dtype)])
    a, b = values[:, None], values
    for name in ("floor_divide", "remainder"):
        check(name, a, b, device=device)
    for name in ("add", "subtract", "multiply"):
        check(name, a, b, overflow="saturate", device=device)
    check("multiply", a, b, scale=1 / 255, overflow="saturate", device=device)


def test_any_byte_but_zero_is_true(device):
    """Pillow's one-bit images become such arrays."""
    a, b = np.uint8([0, 255, 2, 0] * 20).view(bool), np.uint8([0, 1, 1, 4] * 20).view(bool)
    for name in ("logical_and", "logical_xor", "bitwise_and", "equal", "less_equal"):
        assert_agrees(
            getattr(tc, name)(a, b, device=device),
            getattr(np, name)(a.astype(int) > 0, b.astype(int) > 0),
        )
    assert tc.sum(a, device=device) == 40


def test_float_edges_match_numpy(device):
    values = np.float32([0, -0.0, 1, -1, 0.5, -2.5, 3, -4, 1e30, 7e-20, np.inf, -np.inf, np.nan])
    for name in ("power", "floor_divide", "remainder", "divide"):
        result, expected = (
            f(name, values[:, None], values)
            for f in (lambda n, *x: getattr(tc, n)(*x, device=device), expected_of)
        )
        np.testing.assert_allclose(result, expected, 3e-7, 1e-38)


def test_strided_slice_equals_numpys_index(device):
    x = np.arange(120, dtype="float32").reshape(2, 3, 4, 5)
    for arguments, masks, index in [
        (([1, 3], [2, 0], [1, -2]), {}, np.s_[1:2, 3:0:-2]),
        (([2, 0], [9, 1]), {}, np.s_[2:9, 0:1]),
        (
            ([1, 1, 1], [0, 2, 0], [-1, 1, 2]),
            {"begin_mask": 2, "end_mask": 5},
            np.s_[1::-1, :2, 1::2],
        ),
        (
            ([-1, 0, 0, 2], [0] * 4),
            {"shrink_axis_mask": 9, "ellipsis_mask": 2, "new_axis_mask": 4},
            np.s_[-1, ..., None, 2],
        ),
    ]:
        assert_agrees(tc.strided_slice(x, *arguments, device=device, **masks), x[index])


def test_many_small_inputs_are_joined_in_few_launches(opencl, launches):
    pieces = [np.full((2, 3), i, "float32") for i in range(200)]
    for inputs in (pieces, [tc.asarray(piece, device=opencl) for piece in pieces]):
        launches()
        assert_agrees(
            np.asarray(tc.concatenate(inputs, 1, device=opencl)), np.concatenate(pieces, 1)
        )
        # The host packs small arrays for one transfer.
        assert sum(name != "elementwise.direct" for name in launches()) <= 4


def test_weights_changed_in_place_give_the_new_result(device, rng):
    x, w = rng.standard_normal((1, 6, 6, 8), "float32"), ones(8, 3, 3, 8)
    first = check("conv2d", x, w, device=device)
    w *= -2
    assert_agrees(check("conv2d", x, w, device=device), first * -2)


def test_scalars_change_between_calls(device):
    assert [tc.multiply(ones(1), value, device=device)[0] for value in (2, 0.5, -3)] == [2, 0.5, -3]


def edge_values(dtype):
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        return np.array(
            [limits.min, limits.min + 1, 0, 1, 100, limits.max - 1, limits.max] * 11, dtype
        )
    powers = [
        sign * 2.0**n + d
        for n in (7, 8, 15, 16, 31, 32, 63, 64)
        for sign in (1, -1)
        for d in (-1, 0)
    ]
    # The last two would round differently by way of float32.
    values = [
        np.nan,
        np.inf,
        -np.inf,
        0,
        -0.0,
        0.9,
        -0.9,
        2.5,
        65519,
        65520,
        3e-8,
        1e-6,
        *powers,
        1 + 2**-11 + 2**-40,
        1 + 3 * 2**-11 - 2**-40,
    ]
    with np.errstate(over="ignore"):
        return np.array(values).astype(dtype)


@pytest.mark.parametrize("source", DTYPES)
@pytest.mark.slow
def test_casts_are_exact(source, device):
    x = edge_values(source)
    for target in DTYPES:
        expected = expected_of("astype", x, target)
        np.testing.assert_array_equal(tc.astype(x, target, device=device), expected, strict=True)


def test_every_float16_survives_a_round_trip(device):
    x = np.arange(2**16, dtype="uint16").view("float16")
    wide = tc.astype(x, "float32", device=device)
    np.testing.assert_array_equal(wide, x.astype("float32"))
    halfway = (wide[:0x7BFF] + wide[1:0x7C00]) / 2
    for values in (wide, halfway, np.nextafter(halfway, 0)):
        np.testing.assert_array_equal(
            tc.astype(values, "float16", device=device), values.astype("float16")
        )


def test_promotion_is_numpys_without_new_float64():
    for a, b in itertools.product(DTYPES, [*DTYPES, True, 1, 1.0]):
        operands = np.ones(1, a), np.ones(1, b) if isinstance(b, str) else b
        assert tc.add(*operands).dtype == elementwise.promoted(*operands), (a, b)


def test_scalars_are_weak():
    assert tc.multiply(ones(2), np.float64(2)).dtype == "float32"
    assert tc.add(np.int8([1]), np.int64(2)).dtype == "int8"
    assert tc.add(1, 2.0).dtype == "float32"
    assert tc.add(np.ones(1), 0.1)[0] == 1.1
    assert tc.add(np.uint64([0]), 2**64 - 1)[0] == 2**64 - 1
    assert tc.divide(np.int8([100]), 400)[0] == 0.25
    with pytest.raises(OverflowError, match="add: Python integer 300 out of bounds for int8"):
        tc.add(np.int8([1]), 300)


ACTIVATIONS = [
    *elementwise.ACTIVATIONS,
    tc.Activation("clip", low=-0.5, high=2),
    tc.Activation("leaky_relu", slope=0.3),
    tc.Activation("elu", alpha=100),
    tc.Activation("affine", a=-2, b=0.25),
    tc.Activation("tanh", a=1.7, b=0.6),
    tc.Activation("silu", beta=1.702),
    tc.Activation("gelu", approximate="tanh"),
]


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_activations_within_1e_6(activation, device):
    sizes = np.concatenate([np.linspace(0, 12, 2000), np.geomspace(1e-30, 1e12, 500)])
    x = np.concatenate([sizes, -sizes, [np.nan, np.inf]]).astype("float32")
    result, expected = (
        tc.activate(x, activation, device=device),
        expected_of("activate", x, activation),
    )
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(result[~finite], expected[~finite], strict=True)
    result, expected = result[finite], expected[finite]
    assert (np.abs(result - expected) <= 1e-6 * np.maximum(1, np.abs(expected))).all()


def test_layer_norm_of_two_values_far_from_its_pivot(device):
    x = np.full((1, 2048), 0.6137371, "float32")
    x[0, :412] = x[0, [1024, -1]] = 0
    wide = x.astype("float64")
    exact = (wide - wide.mean()) / np.sqrt(wide.var() + 1e-5)
    error = np.linalg.norm(tc.layer_norm(x, 2048, device=device) - exact)
    assert error < 4e-6 * np.linalg.norm(exact)
