"""Model files that ask for too much."""

import json
import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import fuzz_models
import tentacl as tc
from model_files import content
from onnx_models import (
    ONE,
    RELU,
    YES,
    chain,
    functions,
    graph_of,
    ints,
    model_of,
    nested_branches,
    nested_loops,
    on_constant,
    sparse_constant,
)
from oracles.litert import Subgraph, record
from samples import f32
from tentacl.cli import main
from tentacl.graph import limits
from tflite_models import (
    COUNT,
    X,
    apply,
    calling_subgraphs,
    counting_loop,
    dense_layer,
    handle,
    initialize,
    sparse_layer,
    tflite_operator,
)

HUGE = 1 << 20  # On each of two axes.


def many_nodes():
    """Protobuf joins messages that follow each other."""
    more = onnx.ModelProto(graph={"node": [helper.make_node("Neg", ["x"], ["z"])] * 1000})
    return content(model_of(RELU)) + content(more) * (limits.NODES.base // 1000)


def changed(graph, index, **fields):
    vars(graph.record.tensors[index]).update(fields)
    return graph


def endless_while():
    graph = Subgraph()
    cond, body = Subgraph(graph.model), Subgraph(graph.model)
    cond.input(X)
    cond.finish(cond.constant(YES))
    body.finish(body.input(X))
    options = record("WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2)
    return graph.finish(apply(graph, "WHILE", graph.input(X), options=options))


def repeating(graph, items, count):
    """A file that lists one table many times."""
    item, builder = items[-1], flatbuffers.Builder()
    item.Pack = cache(item.Pack)
    items += [item] * count
    builder.Finish(graph.model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def shared_subgraphs():
    graph = dense_layer()
    graph.record.tensors += graph.record.tensors[-1:] * 3000
    return repeating(graph, graph.model.subgraphs, 3000)


def shared_buffers():
    graph = dense_layer(np.zeros(1 << 18, "f"))
    return repeating(graph, graph.model.buffers, 3000)


SQUARING = "s{j} = Shape(v{i}) t{j} = Concat<axis = 0>(s{j}, s{j}) e{j} = Expand(v{i}, t{j}) "
SQUARING += "v{j} = Reshape(e{j}, open)"
DOUBLING = """y = Loop(n, yes, x) <body = b (int64 i, bool on, float[p] v) => (more, w) {
    more = Identity(on) w = Tile(v, times) }>"""
OVER_A_SEQUENCE = """first = SequenceConstruct(x)
    all = Loop(n, yes, first) <body = b (int64 i, bool on, seq(float[]) old) => (on, old) {}>
    y = ConcatFromSequence<axis = 0>(all)"""
# The limit that each passes, the model, and inputs if only a run can tell.
EXCESSES = {
    "rank of an input": (limits.RANK, lambda: graph_of("y = Neg(x)", f"float[{'1, ' * 12}1] x")),
    "rank of a result": (limits.RANK, lambda: graph_of("y = Reshape(x, s)", s=ints(*[1] * 13))),
    "rank in TFLite": (limits.RANK, lambda: changed(dense_layer(), 0, shape=[1] * 1000)),
    "nodes": (limits.NODES, many_nodes),
    "doubling functions": (limits.NODES, lambda: functions(30, "h = {f}(x) y = {f}(h)")),
    "doubling subgraphs": (limits.NODES, lambda: calling_subgraphs(30, 2)),
    "loops in loops": (limits.NODES, lambda: nested_loops(25, 2, "IsNaN(v{d})")),
    "deep functions": (limits.NESTING, lambda: functions(2000, "y = {f}(x)")),
    "recursion": (limits.NESTING, lambda: functions(1, "h = local.f0(x) y = local.f0(h)")),
    "deep branches": (limits.NESTING, lambda: nested_branches(40)),
    "deep subgraphs": (limits.NESTING, lambda: calling_subgraphs(40, 1)),
    "trips": (limits.TRIPS, lambda: nested_loops(1, 1 << 62)),
    "trips in trips": (limits.TRIPS, lambda: nested_loops(8, 16)),
    "endless WHILE": (limits.TRIPS, endless_while),
    "trips over a sequence": (
        limits.SEQUENCE_TRIPS,
        lambda: graph_of(OVER_A_SEQUENCE, n=np.array(1 << 40), yes=YES),
    ),
    "time steps": (
        limits.STEPS,
        lambda: graph_of("y = GRU(x, w, w)", "float[9000000, 1, 1] x", w=f32(1, 3, 1)),
    ),
    "phases": (
        limits.STEPS,
        lambda: graph_of(
            "y = ConvTranspose<strides = [999, 999]>(x, w)",
            "float[n, c, h, w] x",
            w=f32(3, 1, 1, 1),
        ),
    ),
    "volumes": (
        limits.STEPS,
        lambda: graph_of("y = Conv(x, w)", "float[9000000, 1, 1, 1, 1] x", w=f32(1, 1, 1, 1, 1)),
    ),
    "pieces": (limits.LIST, lambda: graph_of("y = SplitToSequence(x)", "float[100000000] x")),
    "outputs": (limits.LIST, lambda: graph_of("y = Split<num_outputs = 1000000000>(x)")),
    "sizes": (limits.LIST, lambda: on_constant("y = Reshape(x, c)", 1 << 27)),
    "shared tables": (limits.TABLE_BYTES, shared_subgraphs),
    "input": (limits.INPUT_BYTES, lambda: graph_of("y = Neg(x)", f"float[{HUGE}, {HUGE}] x")),
    "TFLite input": (limits.INPUT_BYTES, lambda: changed(dense_layer(), 0, shape=[HUGE] * 2)),
    "ConstantOfShape": (limits.CONSTANT_BYTES, lambda: on_constant("y = Neg(c)", 1 << 30)),
    "folded Tile": (
        limits.CONSTANT_BYTES,
        lambda: graph_of("y = Tile(w, s)", w=f32(2), s=ints(1 << 32)),
    ),
    "Range": (
        limits.CONSTANT_BYTES,
        lambda: graph_of("y = Range(a, b, a)", a=np.array(1), b=np.array(1 << 31)),
    ),
    "many constants": (
        limits.CONSTANT_BYTES,
        lambda: on_constant(
            chain("v0 = Neg(x)", "d{j} = Abs(c) v{j} = Add(v{i}, d{j})", 99), 1 << 26
        ),
    ),
    "tables of a Resize": (
        limits.CONSTANT_BYTES,
        lambda: graph_of('y = Resize(x, "", s)', s=np.float32([1e9])),
    ),
    "sparse": (limits.CONSTANT_BYTES, lambda: sparse_constant([HUGE, HUGE])),
    "TFLite sparse": (
        limits.CONSTANT_BYTES,
        lambda: changed(sparse_layer("rows")[0], 1, shape=[4, 1 << 30]),
    ),
    "variable": (
        limits.CONSTANT_BYTES,
        lambda: changed(dense_layer(), 1, shape=[HUGE] * 2, buffer=0, isVariable=True),
    ),
    "shared buffers": (limits.BUFFER_BYTES, shared_buffers),
    "FILL": (
        limits.CONSTANT_BYTES,
        lambda: tflite_operator("FILL", np.int32([HUGE] * 2), ONE[0], fed=0),
    ),
    "Expand": (limits.LIVE_BYTES, lambda: graph_of("y = Expand(x, s)", s=ints(HUGE, HUGE))),
    "PAD": (limits.LIVE_BYTES, lambda: tflite_operator("PAD", ONE, np.int32([[1 << 30] * 2]))),
    "dynamic Tile": (
        limits.LIVE_BYTES,
        lambda: graph_of("y = Tile(x, s)", "float[n] x", s=ints(1 << 40)),
    ),
    "squared sizes": (
        limits.LIVE_BYTES,
        lambda: graph_of(chain("v0 = Neg(x)", SQUARING, 60), "float[n] x", open=ints(-1)),
    ),
    "many tensors": (
        limits.LIVE_BYTES,
        lambda: graph_of(
            chain("v0 = Expand(x, s)", "v{j} = Sin(v{i})", 20, "")
            + f"y = Sum({', '.join(f'v{i}' for i in range(21))})",
            s=ints(1 << 27),
        ),
    ),
    "a size from data": (
        limits.LIVE_BYTES,
        lambda: graph_of("s = Cast<to = 7>(x) y = ConstantOfShape(s)"),
        ONE * 1e12,
    ),
    "growth in a loop": (
        limits.LIVE_BYTES,
        lambda: graph_of(DOUBLING, n=np.array(99), yes=YES, times=ints(4096)),
        ONE,
    ),
    "folded product": (limits.FOLDING_WORK, lambda: on_constant("y = MatMul(c, c)", 8192, 8192)),
    "window": (
        limits.WORK,
        lambda: graph_of(
            f"y = AveragePool<kernel_shape = {[HUGE] * 2}, pads = {[HUGE // 2 + 9] * 4}>(x)",
            "float[1, 1, 1, 1] x",
        ),
    ),
}
UNDER_CAPS = """
import json, pickle, signal, sys, time
import fuzz_models, tentacl as tc
import tentacl.importers.tflite

tc.set_num_threads(2)
fuzz_models.cap_memory(2 << 30)
for name, (data, inputs) in pickle.load(sys.stdin.buffer).items():
    signal.alarm(20)
    start, found = time.thread_time(), "no error"
    try:
        model = tc.load(data, "cpu")
        inputs and model(*inputs)
    except Exception as error:
        found = f"{type(error).__name__}: {error}"
    print(json.dumps([name, [found, time.thread_time() - start]]), flush=True)
"""


@pytest.fixture(scope="module")
def refusals():
    """Each model's error and its seconds, from a process with 2 GiB to spare."""
    files = {name: (content(build()), inputs) for name, (_, build, *inputs) in EXCESSES.items()}
    paths = [str(Path(fuzz_models.__file__).parent), *sys.path]
    child = subprocess.run(
        [sys.executable, "-c", UNDER_CAPS],
        input=pickle.dumps(files),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
    )
    return dict(map(json.loads, child.stdout.splitlines()))


@pytest.mark.parametrize("name", EXCESSES)
def test_past_a_limit_a_file_is_refused_within_a_second(refusals, name):
    message, seconds = refusals[name]
    assert message.startswith("ModelError: ")
    assert EXCESSES[name][0].what in message
    assert "the limit is" in message
    assert seconds < 1


def test_each_limit_is_tested_and_documented():
    page = (Path(__file__).parent.parent / "docs/reliability.md").read_text()
    for limit in vars(limits).values():
        if isinstance(limit, limits.Limit):
            assert any(limit is case[0] for case in EXCESSES.values())
            assert f"| {limit.what.capitalize()} |" in page


def test_models_just_inside_the_limits_run():
    assert tc.load(content(functions(31, "y = {f}(x)")), "cpu")(ONE.repeat(2)).tolist() == [-1, -1]
    assert tc.load(content(calling_subgraphs(32, 1)), "cpu")(X + 1).tolist() == [-1] * 3
    assert tc.load(content(graph_of("y = Reshape(x, s)", s=ints(*[1] * 12))), "cpu")(ONE).ndim == 12
    assert tc.load(content(nested_loops(3, 15)), "cpu")(ONE) == -1
    assert tc.load(content(nested_loops(1, 1 << 62, "Not(on{d})")), "cpu")(ONE) == -1
    large = tc.load(content(graph_of("y = Neg(x)", "uint8[n, 3000000000] x")), "cpu")
    assert large.outputs[0].shape == (None, 3_000_000_000)


def test_the_limits_grow_with_the_inputs(monkeypatch):
    monkeypatch.setattr(limits.LIVE_BYTES, "base", 1 << 10)
    model = tc.load(content(graph_of("y = NonZero(x)", "float[n] x")), "cpu")
    assert model(np.ones(100_000, "f")).shape == (1, 100_000)


def test_loops_that_data_keeps_going_share_one_count_of_trips(monkeypatch):
    monkeypatch.setattr(limits.TRIPS, "base", 1000)
    model = tc.load(content(nested_loops(2, 40, "Equal(v{d}, v{d})")), "cpu")
    with pytest.raises(tc.ModelError, match="1,014 loop trips, but the limit is 1,013"):
        model(ONE)  # Its weights have 9 bytes, and its input 4.
    assert np.isnan(model(ONE * np.nan))


def test_a_small_file_gets_few_trips_and_one_with_weights_more(monkeypatch):
    with pytest.raises(tc.ModelError, match="loop trips, but the limit is 8,205"):
        tc.load(content(nested_loops(1, 1 << 62, "Equal(v{d}, v{d})")), "cpu")(ONE)
    monkeypatch.setattr(limits.TRIPS, "base", 100)
    larger = nested_loops(1, 1001, "Equal(v{d}, v{d})")
    larger.graph.initializer.append(numpy_helper.from_array(f32(250), "w"))
    assert tc.load(content(larger), "cpu")(ONE) == -1


OUTER = "c = Unsqueeze(x, one) p = Mul(c, x) "


@pytest.mark.parametrize(
    ("limit", "nodes", "size"),
    [
        (limits.LIVE_BYTES, OUTER + "y = Softmax(p)", 1 << 20),
        (limits.WORK, OUTER + "y = MatMul(p, p)", 1 << 14),
        (limits.STEPS, "e = Mul(x, w) r = Tile(e, times) t = Transpose(r) y = GRU(t, k, k)", 999),
    ],
    ids=["bytes", "operations", "steps"],
)
def test_the_sizes_of_each_call_are_checked(limit, nodes, size):
    weights = {"one": ints(1), "w": f32(1, 1, 1), "k": f32(1, 3, 1), "times": ints(1, 1, 1000)}
    model = tc.load(content(graph_of(nodes, "float[n] x", **weights)), "cpu")
    for call in (model, model.plan):
        with pytest.raises(tc.ModelError, match=limit.what):
            call(np.ones(size, "f"))
    assert np.isfinite(model(ONE)).all()


def test_only_tensors_that_live_together_count_and_only_in_a_file(monkeypatch):
    monkeypatch.setattr(limits, "LIVE_BYTES", limits.Limit("bytes", 12_000))
    nodes = chain("v0 = Neg(x)", "v{j} = Softmax(v{i})", 20)
    model = tc.load(content(graph_of(nodes, "float[n] x")), "cpu")
    assert model(f32(1000)).shape == (1000,)
    with pytest.raises(tc.ModelError, match="the limit is 12,000"):
        model(f32(2000))
    assert tc.compile(tc.softmax, "cpu")(f32(9000)).shape == (9000,)


@pytest.mark.parametrize("has_a_loop", [False, True])
def test_a_state_cannot_grow_for_ever(has_a_loop, monkeypatch):
    monkeypatch.setattr(limits.LIVE_BYTES, "base", 1 << 16)
    graph = Subgraph()
    initialize(graph, total=X)
    past = apply(graph, "READ_VARIABLE", handle(graph))
    graph.record.tensors[past].shapeSignature = [-1]
    doubled = apply(graph, "CONCATENATION", past, past)
    graph.operator("ASSIGN_VARIABLE", [handle(graph), doubled], [])
    count = graph.input(COUNT)
    loop = counting_loop(graph, count, [], [], lambda *_: ()) if has_a_loop else [count]
    model = tc.load(content(graph.finish(doubled, loop[-1])), "cpu")
    with pytest.raises(tc.ModelError, match=limits.LIVE_BYTES.what):
        [model(COUNT + 1) for _ in range(20)]
    model.reset()
    assert model(COUNT + 1)[0].shape == (6,)


@pytest.mark.parametrize("n", [2**31, 2**32, 2**62, 2**63 - 1])
@pytest.mark.parametrize("node", ["OneHot(x, n, pair)", "Tile(x, both)", "Expand(x, both)"])
def test_a_size_that_would_overflow_is_refused(node, n):
    weights = {"n": ints(n), "pair": f32(2), "both": ints(n, n)}
    with pytest.raises(tc.ModelError, match=r"the limit is|63 bits|too (large|big)"):
        tc.load(content(graph_of(f"y = {node}", "int64[1, 1] x", **weights)), "cpu")


def test_shape_arithmetic_wraps_as_int64_does():
    nodes = chain("v0 = Shape(x)", "v{j} = Mul(v{i}, v{i})", 50)
    model = tc.load(content(graph_of(nodes, "float[n] x")), "cpu")
    assert model(f32(3)).view("uint64") == pow(3, 2**50, 2**64)


def test_constants_that_wait_for_the_passes_are_still_folded(monkeypatch):
    monkeypatch.setattr(limits.CONSTANT_BYTES, "base", 1 << 22)
    nodes = "a = Cos(c) b = Neg(a) d = Add(b, b) y = Add(x, d)"
    model = tc.load(content(on_constant(nodes, 1 << 18)), "cpu")
    assert len(model.plan().steps) == 1
    assert (model(ONE) == -1).all()


def test_the_command_makes_up_no_huge_input(tmp_path, capsys):
    (path := tmp_path / "m.onnx").write_bytes(
        content(graph_of("y = Neg(x)", f"float[n, {1 << 30}] x"))
    )
    assert main(["inspect", str(path), "--device", "cpu"]) == 0
    assert "the limit for one that is made up" in capsys.readouterr().out


def test_aligned_regions_do_not_hold_all_their_samples():
    node = "y = RoiAlign<output_height = 7, output_width = 7, sampling_ratio = 2>(x, boxes, images)"
    inputs = "float[1, 256, 32, 32] x, float[1000, 4] boxes, int64[1000] images"
    assert (
        tc.load(content(graph_of(node, inputs)), "cpu").plan().arena_bytes
        < 6 * 1000 * 256 * 7 * 7 * 4
    )
