"""A short seeded run of scripts/fuzz_models.py."""

import numpy as np

import fuzz_models
from model_files import content
from onnx_models import (
    APPENDING,
    FUSED,
    YES,
    functions,
    model_of,
    nested_branches,
    nested_loops,
    on_constant,
    one_node,
    sparse_constant,
)
from oracles.litert import Subgraph
from samples import f32
from tflite_cases import CASES, built
from tflite_models import (
    COUNT,
    X,
    accumulate,
    calling_subgraphs,
    counting_loop,
    handle,
    initialize,
    sparse_layer,
    with_signatures,
)


def seeds():
    weights = {"v": f32(4), "w": f32(4, 12), "b": f32(12), "k": f32(4, 4, 3), "t": f32(5, 4)}
    weights |= {"q": np.ones((4, 12), "uint8"), "zeros": np.zeros(12, "uint8")}
    models = [
        one_node(n, "float[n, s, 4] x, int32[n, s] mask", y, **weights) for n, y in FUSED.items()
    ]
    models += [functions(2, "h = {f}(x) y = {f}(h)"), nested_loops(2, 3, "IsNaN(v{d})")]
    models += [nested_branches(2), sparse_constant([4]), on_constant("y = Add(x, c)", 2, 3)]
    models += [model_of(APPENDING.format(condition="Identity(on)"), yes=YES)]
    models += [calling_subgraphs(2, 2), with_signatures(), sparse_layer("blocks")[0]]
    graph = Subgraph()
    initialize(graph, total=X)
    carried = [graph.input(X), handle(graph)]

    def step(body, count, x, variable):
        return accumulate(body, variable, x), variable

    results = counting_loop(graph, graph.input(COUNT), carried, [X, "RESOURCE"], step)
    models += [graph.finish(results[2]), *(built(case, case.data)[0] for case in CASES)]
    return [fuzz_models.Seed(content(model)) for model in models]


def test_mutated_files_run_or_are_refused():
    outcomes = fuzz_models.fuzz(seeds(), 0, 1000)
    assert outcomes["faults"] == 0
    assert min(outcomes["ran"], outcomes["refused at load"]) > 100
