"""What exporters and optimisers write, and ONNX's node suite does not try."""

import numpy as np
import pytest

import tentacl as tc
from onnx_models import APPENDING, FUSED, ints, model_of, one_node
from oracles.onnx_runtime import check
from samples import RNG, f32


@pytest.mark.parametrize("sizes", ["h, w", "10, 13"])
@pytest.mark.parametrize("scales", [(1.3, 0.7), (1.7, 1.7), (0.5, 0.25)])
@pytest.mark.parametrize(
    ("opset", "attributes"),
    [
        (10, 'mode = "nearest"'),
        (17, 'mode = "nearest"'),
        (17, 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'),
    ],
)
def test_nearest_pixels_at_fractional_scales(sizes, scales, opset, attributes):
    node = f"y = Resize<{attributes}>" + ("(x, s)" if opset == 10 else '(x, "", s)')
    proto = one_node(node, f"float[1, 2, {sizes}] x", opset=opset, s=np.float32([1, 1, *scales]))
    check(proto, [f32(1, 2, 10, 13)])


@pytest.mark.parametrize("start", [-9, -2, 9])
def test_a_backward_slice_starts_inside_its_axis(start):
    weights = {"start": ints(start), "end": ints(-99), "axis": ints(0), "step": ints(-1)}
    proto = one_node("y = Slice(x, start, end, axis, step)", "float[n] x", **weights)
    check(proto, [f32(3)], [f32(1)], [f32(0)], [f32(12)])


def test_a_size_may_choose_the_open_axis_of_a_reshape():
    nodes = "s = Shape(x) m = Greater(s, most) t = Where(m, open, s) y = Reshape(x, t)"
    proto = one_node(nodes, "float[a, b] x", most=ints(9, 1), open=ints(-1))
    check(proto, [f32(2, 3)], [f32(2, 1)])


def test_the_bounds_of_a_clip_add_no_axis():
    check(one_node("y = Clip(x, low)", "float x", low=np.float32([2])), [np.float32(1)])


def test_unbinding_as_pytorch_writes_it():
    nodes = """rows = SplitToSequence<axis = 1, keepdims = 0>(x, one)
        y = SequenceAt(rows, one)"""
    check(one_node(nodes, "float[2, 3, 4] x", one=np.array(1)), [f32(2, 3, 4)])


def test_a_loop_appends_to_a_sequence(backend):
    proto = model_of(APPENDING.format(condition="Identity(on)"), yes=np.array(True))
    check(proto, [f32(3, 2)], [f32(20, 2)], [f32(0, 2)], [f32(3, 2)], device=backend)


def test_data_may_not_end_a_loop_over_a_sequence():
    proto = model_of(APPENDING.format(condition="IsNaN(total)"), yes=np.array(True))
    with pytest.raises(tc.UnsupportedError, match="must not depend on computed data"):
        tc.load(proto.SerializeToString(), device="cpu")(f32(3, 2))


@pytest.mark.parametrize("corners", [0, 1])
def test_an_affine_grid_for_one_image(corners):
    node = f"y = AffineGrid<align_corners = {corners}>(theta, size)"
    proto = one_node(node, "float[n, 2, 3] theta, int64[4] size", opset=20)
    check(proto, [f32(1, 2, 3), ints(1, 3, 4, 5)], [f32(2, 2, 3), ints(2, 1, 3, 2)])


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize(("opset", "mode"), [(11, "avg"), (17, "avg"), (17, "max")])
@pytest.mark.slow
def test_aligned_regions(samples, opset, mode, backend):
    node = f"""y = RoiAlign<mode = "{mode}", output_height = 2, output_width = 3,
        sampling_ratio = {samples}, spatial_scale = 0.5>(x, boxes, images)"""
    proto = one_node(node, "float[2, 3, h, w] x, float[n, 4] boxes, int64[n] images", opset=opset)
    boxes = np.float32([[1, 2, 14.5, 9], [-7, -5.5, 8, 30], [3, 3, 3.5, 3.2], [4, 4, 4, 4]])
    x, images = f32(2, 3, 7, 9), ints(1, 0, 1, 0)
    check(proto, *([x, boxes[:n], images[:n]] for n in (4, 1, 0)), device=backend)


def test_columns_to_an_image_of_any_size(backend):
    node = "y = Col2Im<pads = [1, 0, 1, 2], strides = [2, 1], dilations = [1, 2]>(x, size, block)"
    proto = one_node(node, "float[n, 12, m] x, int64[2] size", opset=18, block=ints(3, 2))
    check(proto, [f32(2, 12, 12), ints(5, 4)], [f32(1, 12, 6), ints(4, 3)], device=backend)


@pytest.mark.parametrize("nodes", FUSED, ids=lambda text: text.split("microsoft.")[1][:24])
def test_onnx_runtimes_fused_operators(nodes, backend):
    weights = {"v": f32(4), "w": f32(4, 12), "b": f32(12), "k": f32(4, 4, 3)}
    weights |= {"q": RNG.integers(0, 99, (4, 12), "uint8"), "zeros": np.arange(12, dtype="uint8")}
    if "Embed" in nodes:
        weights["t"] = f32(5, 4)
    proto = one_node(nodes, "float[n, s, 4] x, int32[n, s] mask", FUSED[nodes], **weights)
    calls = [f32(2, 3, 4), np.int32([[1, 1, 1], [1, 1, 0]])], [f32(1, 1, 4), np.int32([[1]])]
    check(proto, *calls, device=backend)


def test_a_choice_between_quantised_tensors():
    node = "y = com.microsoft.QLinearWhere(c, x, s, z, x, t, z, t, z)"
    weights = {"s": np.array(0.3, "f"), "t": np.array(0.7, "f"), "z": np.array(9, "uint8")}
    proto = one_node(node, "bool[3] c, uint8[3] x", **weights)
    check(proto, [np.array([True, False, True]), np.uint8([0, 70, 255])])


@pytest.mark.parametrize("shape", [(2,), (2, 8)])
def test_a_dynamically_quantised_lstm(shape, backend):
    rng = np.random.default_rng(0)  # A value on the edge of a step could round either way.
    weights = {name: rng.integers(-60, 60, (2, n, 8), "int8") for name, n in [("w", 3), ("r", 2)]}
    weights |= {"s": rng.random(shape, "float32") / 50, "z": np.zeros(shape, "int8")}
    node = """y = com.microsoft.DynamicQuantizeLSTM<hidden_size = 2, direction = "bidirectional">
        (x, w, r, "", "", "", "", "", s, z, s, z)"""
    calls = ([rng.standard_normal((n, 1, 3), "float32")] for n in (4, 1))
    check(one_node(node, "float[t, 1, 3] x", **weights), *calls, device=backend)


def test_data_may_decide_just_some_of_the_sizes_of_a_resize(backend):
    nodes = """outer = Shape<end = 2>(x)
        largest = ReduceMax<axes = [0, 2, 3], keepdims = 0>(x)
        inner = Cast<to = 7>(largest)
        sizes = Concat<axis = 0>(outer, inner)
        y = Resize<mode = "linear">(x, "", "", sizes)"""
    calls = [abs(f32(1, 2, 3, 3)) + 2], [abs(f32(2, 2, 3, 3)) + 5]
    check(one_node(nodes, "float[n, 2, 3, 3] x"), *calls, device=backend)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "name", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
@pytest.mark.parametrize("scale", [0.25, 3])
def test_resizing_a_signal_whose_length_comes_from_data(mode, name, scale, backend):
    nodes = f"""kept = Compress<axis = 3>(x, mask)
        y = Resize<mode = "{mode}", coordinate_transformation_mode = "{name}">(kept, "", s)"""
    proto = one_node(nodes, "float[1, 1, 2, 12] x, bool[12] mask", s=np.float32([1, 1, 1, scale]))
    check(proto, *([f32(1, 1, 2, 12), np.arange(12) < n] for n in (12, 4, 9)), device=backend)
