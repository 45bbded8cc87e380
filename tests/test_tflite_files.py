"""How a TFLite file stores things, and what becomes of one that is unsupported or broken."""

import gc
import io
import pickle
import sys
import zipfile

import flatbuffers
import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees
from oracles import litert
from oracles.litert import Subgraph, packed, record, schema
from tentacl.importers import parse
from tflite_models import ROWS, WEIGHT, dense_layer, sparse_layer, with_signatures


def load(graph, **how):
    return tc.load(packed(graph.model), "cpu", **how)


def check(graph, *inputs):
    (expected,) = litert.invoke(litert.interpreter_of(packed(graph.model)), inputs)
    assert_agrees(load(graph)(*inputs), expected)


def test_float16_weights_become_constants():
    graph = dense_layer(WEIGHT.astype("float16"), "DEQUANTIZE")
    check(graph, ROWS)
    assert [step.op for step in load(graph).plan().steps] == ["linear"]


@pytest.mark.parametrize("scale", [0.01, [0.01, 0.02, 0.03, 0.04]])
def test_dynamic_range_weights_keep_their_real_values(scale):
    weight = tc.quantize(WEIGHT, scale, axis=0, device="cpu")
    assert_agrees(load(dense_layer(weight))(ROWS), ROWS @ tc.dequantize(weight, device="cpu").T)


def test_old_dynamic_range_weights_are_int8_labelled_uint8():
    weight = tc.quantize(WEIGHT, 0.01, device="cpu")
    # LiteRT quantises the input as it goes, which loses nothing of this one.
    x = np.float32([[127, -3, 50, 8, -90, 1, 0, 77]] * 2)
    check(dense_layer(weight, type=schema.TensorType.UINT8), x)


def test_an_operand_without_a_scale_is_refused():
    x = tc.quantize(ROWS, 0.1, device="cpu")
    with pytest.raises(tc.UnsupportedError, match="its inputs must have one"):
        load(litert.one_operator("ADD", [x, x.values], [x]))


def test_a_channel_may_have_the_scale_zero():
    graph = dense_layer(tc.QTensor(np.ones((4, 8), "int8"), [1, 2, 3, 4], axis=0))
    graph.record.tensors[1].quantization.scale[2] = 0
    assert_agrees(load(graph)(ROWS), ROWS.sum(1, keepdims=True) * np.float32([1, 2, 0, 4]))


def test_int4_weights(rng):
    pairs = tc.QTensor(rng.integers(-128, 128, 16, "int8"), 0.1)
    check(dense_layer(pairs, "DEQUANTIZE", type=schema.TensorType.INT4, shape=(4, 8)), ROWS)


@pytest.mark.parametrize("layout", ["rows", "columns", "blocks"])
def test_sparse_weights(layout):
    graph, weight = sparse_layer(layout)
    check(graph, ROWS)
    assert_agrees(load(graph)(ROWS), ROWS @ weight.T)


def with_weights_at_the_end(graph):
    """As in a file of more than 2 GB. The offset is odd, so the data is not aligned."""
    buffer = graph.model.buffers[1]
    data, buffer.data, buffer.size, buffer.offset = buffer.data, None, buffer.data.size, 1001
    return packed(graph.model).ljust(buffer.offset, b"\0") + data.tobytes()


def test_buffers_after_the_flatbuffer():
    content = with_weights_at_the_end(dense_layer())
    assert_agrees(tc.load(content, "cpu")(ROWS), ROWS @ WEIGHT.T)
    with pytest.raises(tc.ModelError, match="truncated"):
        tc.load(content[:-1])


def test_appended_metadata():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("labels.txt", "cat\ndog\n")
    assert_agrees(
        tc.load(packed(dense_layer().model) + archive.getvalue(), "cpu")(ROWS), ROWS @ WEIGHT.T
    )


@pytest.mark.parametrize("unset", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_field_names_the_operator(unset):
    graph = dense_layer()
    setattr(graph.model.operatorCodes[0], unset, 0)
    check(graph, ROWS)


def test_a_source_keeps_nothing_of_the_file():
    content = packed(dense_layer().model)
    before = sys.getrefcount(content)
    source = parse(content)
    gc.collect()
    assert sys.getrefcount(content) == before
    assert pickle.loads(pickle.dumps(source)).operators() == {"FULLY_CONNECTED": 1}


def test_dynamic_sizes_share_one_graph(backend):
    graph = dense_layer()
    graph.record.tensors[0].shapeSignature = [-1, 8]
    model = tc.load(packed(graph.model), backend)
    assert type(model) is tc.Model
    assert [port.shape for port in (*model.inputs, *model.outputs)] == [(None, 8), (None, 4)]
    for x in (ROWS, ROWS[:1], np.tile(ROWS, (3, 1))):
        assert_agrees(model(x), x @ WEIGHT.T)


def test_shape_arithmetic_needs_no_step():
    graph, vector = Subgraph(), np.zeros(2, "int32")
    x = graph.input(ROWS, shapeSignature=[-1, -1])
    shape = graph.operator("SHAPE", [x], [vector], record("ShapeOptions", outType=2))
    sizes = graph.operator("UNPACK", shape, [vector[0]] * 2, record("UnpackOptions", num=2))
    turned = graph.operator("PACK", sizes[::-1], [vector], record("PackOptions", valuesCount=2))
    graph.finish(*graph.operator("NEG", graph.operator("RESHAPE", [x, *turned], [ROWS]), [ROWS]))
    check(graph, ROWS[:, :5])
    model = load(graph)
    assert type(model) is tc.Model
    assert len(model.plan(ROWS).steps) == 1


def test_an_input_of_unknown_rank():
    graph = Subgraph()
    graph.finish(
        *graph.operator("ADD", [graph.input(ROWS[0, 0]), graph.input(ROWS, hasRank=True)], [ROWS])
    )
    model = load(graph)
    for x in (ROWS[0], ROWS[None]):
        assert_agrees(model(x, ROWS), x + ROWS)


def test_signatures():
    graph = with_signatures()
    assert_agrees(load(graph).run({"x": ROWS})["2"], ROWS @ WEIGHT.T)
    assert_agrees(load(graph, signature="project").run({"rows": ROWS})["y"], ROWS @ WEIGHT.T)
    assert_agrees(load(graph, signature="minus")(a=ROWS, b=ROWS * 3), ROWS * -2)
    with pytest.raises(ValueError, match="'plus', but the model has 'project', 'minus'"):
        load(graph, signature="plus")


def test_tensors_without_names_of_their_own():
    graph = Subgraph()
    x, y = graph.input(ROWS, name=""), graph.input(ROWS, name="input_0")
    (z,) = graph.operator("SUB", [x, y], [ROWS])
    model = load(graph.finish(z, z, x))
    assert len({port.name for port in model.inputs}) == 2
    assert_agrees(model(ROWS, ROWS * 3), (ROWS * -2, ROWS * -2, ROWS))


def test_one_error_lists_all_that_is_unsupported():
    graph = dense_layer()
    graph.record.operators[0].builtinOptions.weightsFormat = 1
    inner = Subgraph(graph.model)
    inner.finish(*inner.operator("SVDF", [inner.input(ROWS)], [ROWS]))
    y = graph.record.outputs
    for name in ("SVDF", "FlexErf", "NEG", "Mine"):
        y = graph.operator(name, y, [ROWS])
    sides = record("IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=1)
    y = graph.operator("IF", [graph.constant(np.asarray(True)), *y], [ROWS], sides)
    graph.operator("RESHAPE", [graph.input("STRING")], ["STRING"])
    graph.operator("ADD", [0, 0], [ROWS], record("AddOptions", fusedActivationFunction=5))
    with pytest.raises(tc.UnsupportedError) as error:
        load(graph.finish(*y))
    assert str(error.value).splitlines()[1:] == [
        "  ADD (1 node): fused activation 5 is not implemented",
        "  FULLY_CONNECTED (1 node): the option weights_format is not implemented",
        "  FlexErf (1 node): it needs TensorFlow itself",
        "  Mine (1 node): it is not implemented",
        "  RESHAPE (1 node): STRING tensors are not implemented",
        "  SVDF (2 nodes): it is not implemented",
        "  input (1 node): STRING tensors are not implemented",
    ]


def test_blockwise_quantisation_is_refused():
    graph = dense_layer(tc.quantize(WEIGHT, 0.01, device="cpu"))
    quantization = graph.record.tensors[1].quantization
    quantization.details = record("BlockwiseQuantization", blockSize=4)
    quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    with pytest.raises(tc.UnsupportedError, match="only scales per tensor and per channel"):
        load(graph)


def test_an_option_from_a_future_schema_is_refused():
    def pack(builder: flatbuffers.Builder):
        builder.StartObject(30)
        builder.PrependInt8Slot(29, 1, 0)
        return builder.EndObject()

    graph = dense_layer()
    graph.record.operators[0].builtinOptions.Pack = pack
    with pytest.raises(tc.UnsupportedError, match="newer than the tflite package"):
        load(graph)


@pytest.mark.parametrize(
    ("part", "fields", "message"),
    [
        ("model", {"version": 2}, "version 2"),
        ("model", {"subgraphs": []}, "no subgraph"),
        ("subgraph", {"outputs": []}, "no output"),
        ("subgraph", {"inputs": [-1]}, "tensor -1"),
        ("subgraph", {"inputs": []}, "'x' is read, but has no data"),
        ("operator", {"opcodeIndex": 1}, "operator code 1"),
        ("operator", {"inputs": [0, 7]}, "tensor 7"),
        ("operator", {"inputs": [0]}, "input 1 is missing"),
        ("operator", {"outputs": [2, 2]}, "2 outputs"),
        ("weight", {"buffer": 9}, "buffer 9"),
        ("weight", {"shape": [4, 9]}, "128 bytes, but 36 elements take 144"),
        ("weight", {"shape": [-4, -8]}, "its shape"),
        ("weight", {"shape": [32, 1, 1]}, "FULLY_CONNECTED"),
    ],
)
def test_a_broken_file(part, fields, message):
    graph = dense_layer()
    parts = {"model": graph.model, "subgraph": graph.record, "weight": graph.record.tensors[1]}
    vars(parts.get(part, graph.record.operators[0])).update(fields)
    with pytest.raises(tc.ModelError, match=message):
        load(graph)


def test_a_sparse_index_out_of_range():
    graph, _ = sparse_layer("rows")
    graph.record.tensors[1].sparsity.dimMetadata[1].arrayIndices.values[0] = 8
    with pytest.raises(tc.ModelError, match="sparse indices"):
        load(graph)


@pytest.mark.parametrize(("index", "message"), [(0, "run themselves"), (1, "subgraph 1")])
def test_a_subgraph_that_cannot_be_run(index, message):
    graph = dense_layer()
    graph.operator("CALL_ONCE", [], [], record("CallOnceOptions", initSubgraphIndex=index))
    with pytest.raises(tc.ModelError, match=message):
        load(graph)


def test_every_truncation():
    content = packed(with_signatures().model)
    for length in range(8, len(content.rstrip(b"\0"))):
        with pytest.raises(tc.ModelError):
            tc.load(content[:length], "cpu")


def test_a_changed_byte_raises_no_other_error(rng):
    content, outcomes = packed(sparse_layer("blocks")[0].model), set()
    for position in range(8, len(content)):
        changed = bytearray(content)
        changed[position] ^= 1 << rng.integers(8)
        try:
            outcomes.add(type(tc.load(changed, "cpu")))
        except (tc.ModelError, tc.UnsupportedError) as error:
            outcomes.add(type(error))
    assert outcomes == {tc.Model, tc.ModelError, tc.UnsupportedError}
