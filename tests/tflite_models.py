"""Builders of small TFLite models."""

import numpy as np

from oracles.litert import Subgraph, one_operator, record, schema

X, COUNT, FLAG = np.zeros(3, "float32"), np.zeros((), "int32"), np.zeros((), "bool")
ROWS = np.arange(16, dtype="float32").reshape(2, 8) / 4 - 2
WEIGHT = np.random.default_rng(0).uniform(-1, 1, (4, 8)).astype("float32")


def dense_layer(weight=WEIGHT, first=None, **fields):
    """Tensor 0 is x, and tensor 1 the weight, which may pass through a `first` operator."""
    graph = Subgraph()
    x, w = graph.input(ROWS, name="x"), graph.constant(weight, **fields)
    if first:
        (w,) = graph.operator(first, [w], [WEIGHT])
    options = record("FullyConnectedOptions")
    return graph.finish(*graph.operator("FULLY_CONNECTED", [x, w, -1], [ROWS[:, :4]], options))


def compressed(present, kind):
    """The level of a sparse tensor that has these items of a matrix."""
    code, vectors = getattr(schema.SparseIndexVector, kind), {}
    starts = np.concatenate([[0], present.sum(1).cumsum()])
    for name, values in (("Segments", starts), ("Indices", present.nonzero()[1])):
        vectors |= {f"array{name}": record(kind, values=values.tolist()), f"array{name}Type": code}
    return record("DimensionMetadata", format=schema.DimensionType.SPARSE_CSR, **vectors)


def sparse_layer(layout):
    def level(size):
        return record("DimensionMetadata", denseSize=size)

    kept = np.array([[1, 0], [1, 1]], bool)
    weight = WEIGHT * np.kron(kept, np.ones((2, 4), bool))
    if layout == "blocks":
        values = weight.reshape(2, 2, 2, 4).transpose(0, 2, 1, 3)[kept]
        levels = [level(2), compressed(kept, "Uint8Vector"), level(2), level(4)]
        fields = {"traversalOrder": [0, 1, 2, 3], "blockMap": [0, 1]}
    else:
        lines = weight if layout == "rows" else weight.T
        kind = "Int32Vector" if layout == "rows" else "Uint16Vector"
        values, levels = lines[lines != 0], [level(len(lines)), compressed(lines != 0, kind)]
        fields = {"traversalOrder": [0, 1] if layout == "rows" else [1, 0]}
    sparsity = record("SparsityParameters", dimMetadata=levels, **fields)
    return dense_layer(values, "DENSIFY", shape=(4, 8), sparsity=sparsity), weight


def with_signatures():
    graph, entries = dense_layer(), []
    other = Subgraph(graph.model)
    other.finish(*other.operator("SUB", [other.input(ROWS), other.input(ROWS)], [ROWS]))
    for key, subgraph, inputs in (
        ("project", graph, {"rows": 0}),
        ("minus", other, {"b": 1, "a": 0}),
    ):
        entries.append(
            record(
                "SignatureDef",
                signatureKey=key,
                subgraphIndex=subgraph.index,
                inputs=[record("TensorMap", name=k, tensorIndex=v) for k, v in inputs.items()],
                outputs=[record("TensorMap", name="y", tensorIndex=subgraph.record.outputs[0])],
            )
        )
    graph.model.signatureDefs = entries
    return graph


def tflite_operator(name, *inputs, fed=1):
    return one_operator(name, inputs, [np.ones(1, "f")], fed=fed)


def apply(graph, name, *inputs, like=X, options=None):
    return graph.operator(name, inputs, [like], options)[0]


def handle(graph, name="total"):
    options = record("VarHandleOptions", sharedName=name, container="")
    return graph.operator("VAR_HANDLE", [], ["RESOURCE"], options)[0]


def initialize(graph, **values):
    init = Subgraph(graph.model)
    for name, value in values.items():
        init.operator("ASSIGN_VARIABLE", [handle(init, name), init.constant(value)], [])
    graph.operator("CALL_ONCE", [], [], record("CallOnceOptions", initSubgraphIndex=init.index))


def accumulate(graph, variable, x):
    total = apply(graph, "ADD", apply(graph, "READ_VARIABLE", variable), x)
    graph.operator("ASSIGN_VARIABLE", [variable, total], [])
    return total


def counting_loop(graph, limit, carried, likes, step):
    """Runs step(body, count, *carried) for each count below the limit."""
    cond, body = Subgraph(graph.model), Subgraph(graph.model)
    likes = [COUNT, COUNT, *likes]
    cond.finish(apply(cond, "LESS", *list(map(cond.input, likes))[:2], like=FLAG))
    count, end, *rest = map(body.input, likes)
    following = apply(body, "ADD", count, body.constant(np.int32(1)), like=COUNT)
    body.finish(following, end, *step(body, count, *rest))
    options = record("WhileOptions", condSubgraphIndex=cond.index, bodySubgraphIndex=body.index)
    return graph.operator("WHILE", [graph.constant(COUNT), limit, *carried], likes, options)


def calling_subgraphs(depth, calls):
    graph = outer = Subgraph()
    for _ in range(depth):
        inner, x = Subgraph(graph.model), outer.input(X)
        options = record("StableHLOCompositeOptions", decompositionSubgraphIndex=inner.index)
        for _ in range(calls):
            x = apply(outer, "STABLEHLO_COMPOSITE", x, options=options)
        outer.finish(x)
        outer = inner
    outer.finish(apply(outer, "NEG", outer.input(X)))
    return graph
