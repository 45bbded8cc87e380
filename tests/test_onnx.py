"""ONNX files as a whole, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnxruntime import quantization

import tentacl as tc
from checks import assert_agrees
from onnx_models import RELU, model_of
from oracles.onnx_runtime import check
from samples import f32
from tentacl.importers.onnx import backend as onnx_backend


def test_shape_arithmetic_costs_no_step_and_no_new_graph(backend):
    model = check(
        model_of(
            """g (float[n, length, 6] x) => (float[n, 2, length, 3] y) {
                shape = Shape(x)
                outer = Slice(shape, zero, two)
                length = Gather(shape, one)
                target = Concat<axis = 0>(outer, two, open)
                heads = Reshape(x, target)
                moved = Transpose<perm = [0, 2, 1, 3]>(heads)
                rows = Slice(table, zero, length)
                y = Add(moved, rows)
            }""",
            table=f32(9, 3),
            **{
                name: np.array([n])
                for name, n in [("zero", 0), ("one", 1), ("two", 2), ("open", -1)]
            },
        ),
        [f32(2, 5, 6)],
        [f32(1, 9, 6)],
        device=backend,
    )
    assert model.inputs == [("x", (None, None, 6), "float32")]
    ops = [step.op for step in model.plan(f32(2, 5, 6)).steps]
    assert [op for op in ops if op not in ("upload", "download", "transpose")] == ["add"]


def test_written_out_norms_and_attention_are_single_steps(backend):
    proto = model_of(
        """g (float[n, 2, s, 4] x, float[n, 1, 1, s] mask) => (float[n, 2, s, 4] y) {
            mean = ReduceMean<axes = [-1]>(x)
            centred = Sub(x, mean)
            squares = Pow(centred, two)
            variance = ReduceMean<axes = [-1]>(squares)
            safe = Add(variance, eps)
            deviation = Sqrt(safe)
            unit = Div(centred, deviation)
            scaled = Mul(unit, weight)
            q = Add(scaled, bias)
            k = Transpose<perm = [0, 1, 3, 2]>(x)
            products = MatMul(q, k)
            scores = Div(products, two)
            masked = Add(scores, mask)
            p = Softmax(masked)
            y = MatMul(p, x)
        }""",
        two=np.array(2, "f"),
        eps=np.array(1e-5, "f"),
        weight=f32(4),
        bias=f32(4),
    )
    hidden = np.full((1, 1, 1, 3), -np.inf, "f")
    model = check(proto, [f32(2, 2, 5, 4), f32(2, 1, 1, 5)], device=backend)
    ops = [step.op for step in model.plan(f32(1, 2, 3, 4), hidden).steps if "load" not in step.op]
    assert ops == ["layer_norm", "scaled_dot_product_attention"]
    assert np.isnan(model(f32(1, 2, 3, 4), hidden)).all()


def test_sizes_from_inputs_and_from_data(backend):
    proto = model_of(
        """g (float[n] x, int64[2] shape) => (float[a, b] y, float[c] kept) {
            y = Reshape(x, shape)
            large = Greater(x, zero)
            positions = NonZero(large)
            flat = Reshape(positions, open)
            picked = Gather(x, flat)
            kept = Sqrt(picked)
        }""",
        zero=np.array(0, "f"),
        open=np.array([-1]),
    )
    calls = [f32(6), [2, -1]], [f32(6), [0, 1]], [-np.ones(4, "f"), [2, 2]]
    model = check(proto, *calls, device=backend)
    assert model.verify(*calls[0])
    assert "sqrt" in [step.op for step in model.profile(np.ones(6, "f"), [6, 1]).steps]
    y, _ = model(tc.asarray(calls[0][0], device=backend), [3, 2])
    assert (y.device, y.shape) == (backend, (3, 2))


def test_an_input_or_a_size_may_decide_a_rank_or_a_branch():
    proto = model_of(
        """g (float[n, m] x, int64[1] axes, int64 step) => (float[] y) {
            is_first = Equal(step, zero)
            sums = ReduceSum<keepdims = 0>(x, axes)
            size = Size(sums)
            is_single = Equal(size, one)
            either = Or(is_first, is_single)
            y = If(either) <
                then_branch = a () => (float[] p) { p = Unsqueeze(sums, axes_0) },
                else_branch = b () => (float[] q) { q = Neg(sums) }
            >
        }""",
        zero=np.array(0),
        one=np.array(1),
        axes_0=np.array([0]),
    )
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    calls = [[f32(n, 3), [axis], step] for n in (1, 2, 4) for axis in (0, 1) for step in range(3)]
    assert len(check(proto, *calls)._variants) == 4


def test_a_branch_and_a_loop_on_computed_data(backend):
    proto = model_of(
        """g (float[n] x, int64 most) => (float[m] y, float[k] totals) {
            y, totals = Loop(most, yes, x) <body = b (int64 i, bool on, float[p] v)
                => (bool more, float[q] next, float total) {
                total = ReduceSum<keepdims = 0>(v)
                is_small = Less(total, ten)
                next = If(is_small) <
                    then_branch = c () => (float[r] joined) { joined = Concat<axis = 0>(v, x) },
                    else_branch = d () => (float[s] scaled) {
                        count = Cast<to = 1>(i)
                        scaled = Mul(v, count)
                    }
                >
                more = Less(total, thousand)
            }>
        }""",
        yes=np.array(True),
        ten=np.array(10, "f"),
        thousand=np.array(1000, "f"),
    )
    x = np.float32([1, 2])
    check(proto, [x, 100], [x, 2], [x, 0], [x[:1] * 4, 5], device=backend)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("more", ["", ", clip = 0.5"])
def test_recurrent_layers_with_lengths(op, gates, more):
    def proto(lengths):
        return model_of(
            f"""g (float[t, n, 3] x, int32[n] lengths) => (float[t, 2, n, 4] y, float[2, n, 4] h) {{
                y, h = {op}<hidden_size = 4, direction = "bidirectional"{more}>(x, w, r, b{lengths})
            }}""",
            w=f32(2, gates * 4, 3),
            r=f32(2, gates * 4, 4) / 2,
            b=f32(2, gates * 8),
        )

    calls = [f32(5, 2, 3), np.int32([5, 3])], [f32(2, 1, 3), np.int32([1])]
    check(proto(", lengths"), *calls)
    check(proto(""), *calls)


@pytest.mark.parametrize(
    "attributes",
    [
        'mode = "nearest"',
        'mode = "nearest", coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"',
        'mode = "linear"',
        'mode = "linear", coordinate_transformation_mode = "align_corners"',
        'mode = "cubic", coordinate_transformation_mode = "pytorch_half_pixel"',
    ],
)
@pytest.mark.parametrize("scales", [(1, 1, 2, 3), (1, 1, 0.5, 1.5)])
def test_resizing_dynamic_images(attributes, scales):
    text = (
        f'g (float[1, 2, h, w] x) => (float[1, 2, a, b] y) {{ y = Resize<{attributes}>(x, "", s) }}'
    )
    check(model_of(text, s=np.float32(scales)), [f32(1, 2, 6, 4)], [f32(1, 2, 8, 10)])


@pytest.mark.parametrize("padding", ["SAME_UPPER", "SAME_LOWER"])
def test_automatic_padding_of_dynamic_images(padding):
    proto = model_of(
        f"""g (float[1, 2, h, w] x) => (float[1, 2, a, b] y) {{
            c = Conv<auto_pad = "{padding}", strides = [2, 1]>(x, w)
            p = MaxPool<auto_pad = "{padding}", kernel_shape = [2, 3], strides = [1, 2]>(c)
            y = ConvTranspose<auto_pad = "{padding}", strides = [2, 2]>(p, w)
        }}""",
        w=f32(2, 2, 3, 2),
    )
    check(proto, [f32(1, 2, 7, 6)], [f32(1, 2, 8, 5)])


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_quantised_models_run_on_the_integer_kernels(form, backend, tmp_path):
    proto = model_of(
        """g (float[1, 4, 6, 6] x) => (float[1, 5] y) {
            c = Conv<pads = [1, 1, 1, 1]>(x, w, b)
            r = Relu(c)
            s = Add(r, x)
            m = GlobalAveragePool(s)
            f = Flatten(m)
            h = MatMul(f, v)
            y = Gemm(h, u, d)
        }""",
        **{"w": f32(4, 4, 3, 3), "b": f32(4), "v": f32(4, 8), "u": f32(8, 5), "d": f32(5)},
    )
    del proto.opset_import[1:]
    x, path = f32(1, 4, 6, 6), tmp_path / "model.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(proto, path, op_types_to_quantize=["MatMul", "Gemm"])
    else:
        feeds = iter([{"x": x}, None])
        reader = type("Reader", (), {"get_next": lambda _: next(feeds)})()
        quantization.quantize_static(
            proto, path, reader, quantization.QuantFormat[form], per_channel=True
        )
    options = onnxruntime.SessionOptions()
    if form != "QOperator":  # Without VNNI, its usual products of uint8 and int8 saturate.
        options.add_session_config_entry("session.x64quantprecision", "1")
    (expected,) = onnxruntime.InferenceSession(path, options).run(None, {"x": x})
    model = tc.load(path, device=backend)
    step = np.ptp([*expected.flat, 0]) / 255
    np.testing.assert_allclose(model(x), expected, atol=2.01 * step)
    ops = [step.op for step in model.plan(x).steps]
    assert not {"dequantize", "astype"} & set(
        ops[: ops.index("linear" if form != "dynamic" else "conv2d")]
    )


def test_local_functions_unsorted_nodes_and_weights_as_inputs():
    proto = model_of(
        """g (float[2] x, float[2] w) => (float[2] y) {
            y = local.twice<slope = 0.5>(z)
            z = Mul(x, w)
        }
        <domain: "local", opset_import: ["" : 17]>
        twice <slope> (a) => (c) {
            b = LeakyRelu<alpha: float = @slope>(a)
            c = LeakyRelu<alpha: float = @slope>(b)
        }""",
        w=np.float32([1, -4]),
    )
    assert [port.name for port in check(proto, [np.ones(2, "f")]).inputs] == ["x"]


def test_sizes_that_share_a_name_may_differ_and_a_rank_may_be_missing():
    proto = model_of("g (float[n, n] x) => (float[n, n] y) { y = Softmax(x) }")
    check(proto, [f32(2, 2)], [f32(2, 3)], [f32(4, 4)])
    for port in (proto.graph.input[0], proto.graph.output[0]):
        port.type.tensor_type.ClearField("shape")
    model = check(proto, [f32(2, 2)], [f32(3)])
    assert model.inputs[0].shape is None
    with pytest.raises(TypeError, match="input 'x' is int64"):
        model(np.arange(3))


def test_noise_is_normal_and_changes_with_each_run(backend):
    text = "g (float[n] x) => (float[n] y) { y = RandomNormalLike<seed = 1.0, scale = 2.0>(x) }"
    model = tc.load(model_of(text).SerializeToString(), device=backend)
    first, second = (model(np.zeros(40000, "f")) for _ in range(2))
    assert (first.mean(), first.std()) == pytest.approx((0, 2), abs=0.04)
    assert np.mean(np.abs(first) > 4) == pytest.approx(0.0455, abs=0.004)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02


def test_one_error_lists_all_that_is_unsupported():
    proto = model_of(
        """g (float[2, 2] x) => (float y) {
            a = Det(x)
            b = Det(a)
            c = Softmax<temperature = 2.0>(x)
            d = Cast<to = 17>(x)
            y = local.Mine(b, c, d)
        }"""
    )
    with pytest.raises(tc.UnsupportedError) as caught:
        tc.load(proto.SerializeToString())
    assert str(caught.value).splitlines()[1:] == [
        "  Cast (1 node): the data type FLOAT8E4M3FN is not supported",
        "  Det (2 nodes): not implemented",
        "  Softmax (1 node): the attribute 'temperature' is not implemented",
        "  local.Mine (1 node): not implemented",
    ]


def test_a_broken_file_is_named_as_such():
    proto = model_of("g (float[2] x) => (float[2] y) { y = Add(x, w) }", w=f32(2))
    data = proto.SerializeToString()
    for size in range(len(data) - 40):
        with pytest.raises(tc.ModelError):
            tc.load(data[:size])
    proto.graph.initializer[0].dims[0] = 3
    for broken, message in [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"<html>Not found</html>", "neither ONNX nor TFLite"),
        (proto, "tensor 'w' does not fit"),
        (data.replace(b"Add", b"A\xffd"), "name of an operator is not text"),
        (model_of("g (float[2] x) => (float[2] y) { y = Add(x, z) }"), "nothing gives.*'z'"),
        (model_of("g (float[2] x) => (float[2] y) { y = Add(x, y) }"), "cycle"),
        (model_of("g (float[2] x) => (float[2] y) { y = Add(x, w) }", w=f32(3)), "broadcast"),
    ]:
        with pytest.raises(tc.ModelError, match=message):
            tc.load(broken if isinstance(broken, bytes) else broken.SerializeToString())


def test_external_data_stays_in_the_models_folder(tmp_path):
    weight, folder = f32(600), tmp_path / "model"
    folder.mkdir()
    path = folder / "model.onnx"
    proto = model_of("g (float[600] x) => (float[600] y) { y = Add(x, w) }", w=weight)
    onnx.save(proto, path, save_as_external_data=True, location="weights")
    model = tc.load(path, device="cpu")
    with pytest.raises(tc.ModelError, match="loaded by its path"):
        tc.load(path.read_bytes())
    (folder / "weights").rename(tmp_path / "weights")
    (folder / "link").symlink_to(tmp_path / "weights")
    (folder / "short").write_bytes(b"1234")
    (folder / "pointer").write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    assert_agrees(model(weight), weight * 2)
    for location, message in [
        ("weights", "missing"),
        ("short", "does not hold 2400 bytes"),
        ("pointer", "Git LFS pointer"),
        ("../weights", "outside"),
        ("link", "outside"),
        (str(tmp_path / "weights"), "outside"),
    ]:
        (tensor,) = proto.graph.initializer
        assert tensor.data_location == TensorProto.EXTERNAL
        tensor.external_data[0].value = location
        path.write_bytes(proto.SerializeToString())
        with pytest.raises(tc.ModelError, match=message):
            tc.load(path)


def test_the_backend_interface(opencl):
    x = np.float32([-1, 2])
    assert onnx_backend.prepare(model_of(RELU), opencl).run([x])["y"].tolist() == [0, 2]
    assert onnx_backend.run_node(helper.make_node("Neg", ["a"], ["b"]), [x])[0].tolist() == [1, -2]
    assert [onnx_backend.supports_device(name) for name in ("CPU", "CUDA")] == [True, False]
    assert not onnx_backend.is_compatible(model_of(RELU.replace("Relu", "Det")))
