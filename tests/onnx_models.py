"""Builders of small ONNX models."""

import numpy as np
from onnx import helper, numpy_helper, parser

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
ONE, YES = np.ones(1, "f"), np.array(True)


def model_of(text, opset=17, **weights):
    opsets = f'"" : {opset}, "local" : 1, "com.microsoft" : 1'
    model = parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> {text}")
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


def ints(*numbers):
    return np.array(numbers, "int64")


def one_node(node, inputs, outputs="y", opset=17, **weights):
    return model_of(f"g ({inputs}) => ({outputs}) {{ {node} }}", opset, **weights)


def graph_of(nodes, inputs="float[1] x", opset=18, **weights):
    return one_node(nodes, inputs, opset=opset, **weights)


def on_constant(node, *shape):
    return graph_of(f"c = ConstantOfShape(s) {node}", s=ints(*shape))


def chain(first, step, count, last="y = Identity(v{i})"):
    """`step` makes v{j} from v{i}."""
    steps = (step.format(i=i, j=i + 1) for i in range(count))
    return " ".join([first, *steps, last.format(i=count)])


def functions(count, body):
    """Each calls the next, which is {f}."""
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    bodies = [body.format(f=f"local.f{i + 1}") for i in range(count)] + ["y = Neg(x)"]
    texts = [f"{header} f{i} (x) => (y) {{ {each} }}" for i, each in enumerate(bodies)]
    return model_of(" ".join([RELU.replace("Relu", "local.f0"), *texts]))


def nested_loops(depth, trips, more="Identity(on{d})"):
    nodes = "v0 = Neg(u0)"
    for d in range(depth):
        nodes = f"""v{d + 1} = Loop(n, yes, u{d + 1}) <body = b (int64 i{d}, bool on{d},
            float[1] u{d}) => (more{d}, v{d}) {{ {nodes} more{d} = {more.format(d=d)} }}>"""
    nodes = f"u{depth} = Neg(x) {nodes} y = Neg(v{depth})"
    return graph_of(nodes, n=np.array(trips), yes=YES)


def nested_branches(depth):
    model = graph_of("y = Neg(x)", yes=YES)
    side = helper.make_graph(model.graph.node, "side", [], model.graph.output)
    graph = model.graph
    for _ in range(depth):
        graph.node[0].CopyFrom(
            helper.make_node("If", ["yes"], ["y"], then_branch=side, else_branch=side)
        )
        graph = graph.node[0].attribute[0].g
    return model


def sparse_constant(dims, index=0):
    model = graph_of("y = Add(x, w)")
    parts = numpy_helper.from_array(ONE, "w"), numpy_helper.from_array(ints(index))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, dims))
    return model


APPENDING = """g (float[n, 2] x) => (y) {{
    rows = SplitToSequence(x)
    count = SequenceLength(rows)
    first = SequenceConstruct(x)
    all = Loop(count, yes, first) <body = b (int64 i, bool on, seq(float[]) old) => (more, new) {{
        row = SequenceAt(rows, i)
        total = ReduceSum<keepdims = 0>(row)
        more = {condition}
        scaled = Mul(row, total)
        new = SequenceInsert(old, scaled)
    }}>
    y = ConcatFromSequence<axis = 0>(all)
}}"""
FUSED = {
    "y = com.microsoft.BiasGelu(x, v)": "y",
    "y = com.microsoft.FastGelu(x)": "y",
    "y = com.microsoft.FastGelu(x, v)": "y",
    "y = com.microsoft.QuickGelu(x)": "y",
    "y = com.microsoft.FusedMatMul<alpha = 0.5, transB = 1>(x, x)": "y",
    "y = com.microsoft.FusedMatMul<transA = 1, transBatchA = 1, transBatchB = 1>(x, x)": "y",
    """f = Flatten<axis = 2>(x) y = com.microsoft.FusedGemm
        <activation = "LeakyRelu", activation_alpha = 0.3>(f, w, b)""": "y",
    """t = Transpose<perm = [0, 2, 1]>(x) y = com.microsoft.FusedConv
        <activation = "Clip", activation_params = [0.0, 1.0], pads = [1, 1]>(t, k, v, t)""": "y",
    'y, "", "", z = com.microsoft.SkipLayerNormalization(x, x, v, v, v)': "y, float[n, s, 4] z",
    "y = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 0.1>(x, x, v)": "y",
    "y = com.microsoft.DynamicQuantizeMatMul(x, q, b, zeros, b)": "y",
    """a, scale, zero = DynamicQuantizeLinear(x)
        y = com.microsoft.MatMulIntegerToFloat(a, q, scale, b, zero, zeros)""": "y",
    "y = com.microsoft.Attention<num_heads = 2>(x, w, b, mask)": "y",
    "y = com.microsoft.Attention<num_heads = 2, qkv_hidden_sizes = [2, 2, 8]>(x, w, b)": "y",
    """e, lengths = com.microsoft.EmbedLayerNormalization(mask, mask, t, t, t, v, v, mask)
        y = com.microsoft.Attention<num_heads = 1, scale = 0.1>(e, w, b, lengths)""": "y",
}
