"""One operator as a LiteRT model, for oracles and for the benchmarks' peer."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

import tentacl as tc


def record(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def values_of(x):
    return x.values if isinstance(x, tc.QTensor) else x


def model_bytes(name, inputs, outputs, options=None, variables=(), intermediates=(), fed=1):
    """Operands are arrays, QTensors or None. The first `fed` are inputs and the rest constants."""
    tensors, buffers = [], [record("Buffer")]

    def add(x, constant=False, variable=False):
        if x is None:
            return -1
        values = np.ascontiguousarray(values_of(x))
        kind = getattr(schema.TensorType, values.dtype.name.upper())
        tensor = record(
            "Tensor", shape=values.shape, type=kind, isVariable=variable, name=str(len(tensors))
        )
        if isinstance(x, tc.QTensor):
            scale, zero_point = np.broadcast_arrays(np.atleast_1d(x.scale), x.zero_point)
            tensor.quantization = record(
                "QuantizationParameters",
                scale=scale.tolist(),
                zeroPoint=zero_point.tolist(),
                quantizedDimension=x.axis or 0,
            )
        if constant:
            tensor.buffer = len(buffers)
            buffers.append(record("Buffer", data=values.view("uint8").ravel()))
        tensors.append(tensor)
        return len(tensors) - 1

    operator = record(
        "Operator",
        inputs=[
            add(x, i >= fed and i not in variables, i in variables) for i, x in enumerate(inputs)
        ],
        outputs=[add(x) for x in outputs],
        intermediates=[add(x) for x in intermediates],
    )
    code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    if isinstance(options, dict):
        operator.customOptions = list(flexbuffers.Dumps(options))
    elif options is not None:
        operator.builtinOptions = options
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
    custom = name if code == schema.BuiltinOperator.CUSTOM else None
    graph = record(
        "SubGraph",
        tensors=tensors,
        operators=[operator],
        inputs=operator.inputs[:fed],
        outputs=operator.outputs,
    )
    codes = [
        record(
            "OperatorCode",
            builtinCode=code,
            deprecatedBuiltinCode=min(code, 127),
            customCode=custom,
        )
    ]
    builder = flatbuffers.Builder()
    builder.Finish(
        record("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers).Pack(
            builder
        ),
        b"TFL3",
    )
    return bytes(builder.Output())


def runner(name, inputs, outputs, *args, threads=None, **kwargs):
    """A function that runs the operator: with the reference kernels, or with `threads` the best."""
    resolver = OpResolverType.AUTO if threads else OpResolverType.BUILTIN_REF
    content = model_bytes(name, inputs, outputs, *args, **kwargs)
    interpreter = Interpreter(
        model_content=content, num_threads=threads, experimental_op_resolver_type=resolver
    )
    interpreter.allocate_tensors()
    feeds = [
        (detail["index"], values_of(x))
        for detail, x in zip(interpreter.get_input_details(), inputs, strict=False)
    ]
    results = [detail["index"] for detail in interpreter.get_output_details()]

    def run():
        if "variables" in kwargs:
            interpreter.reset_all_variables()
        for index, values in feeds:
            interpreter.set_tensor(index, values)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    return run


def like(x, shape=None):
    """An operand of x's kind, to describe a result."""
    values = np.zeros(x.shape if shape is None else shape, x.dtype)
    return x.with_values(values) if isinstance(x, tc.QTensor) else values


def quantized_operator(name, args, parameters, result, **how):
    """The LiteRT runner for a call of tentacl's on NHWC QTensors, whose result is like `result`."""
    options = {
        "padding": getattr(schema.Padding, str(parameters.get("padding", "valid")).upper()),
        "fusedActivationFunction": getattr(
            schema.ActivationFunctionType, parameters.get("activation", "none").upper()
        ),
        **dict.fromkeys(["strideH", "strideW"], parameters.get("stride", 1)),
    }
    x, *rest = args
    if name in ("conv2d", "depthwise_conv2d", "conv_transpose2d", "linear"):
        rest[1] = tc.QTensor(rest[1], x.scale * rest[0].scale, axis=0)
    if name.endswith("pool2d"):
        options |= dict.fromkeys(["filterHeight", "filterWidth"], rest.pop())
    if name == "conv_transpose2d":
        how["fed"] = 3
        x, rest = np.int32(result.shape), [rest[0], x, rest[1]]
    if name in ("mean", "interpolate"):
        rest = [np.int32(rest[0])]
    if name in ("add", "subtract", "multiply", "matmul"):
        how["fed"] = 2
    if name == "concatenate":
        x, rest, how["fed"], options["axis"] = x[0], x[1:], len(x), rest[0]
    options |= {"beta": 1.0, "halfPixelCenters": True, "alpha": 0.01, "depthMultiplier": 1}
    code, kind = OPERATORS[name]
    return runner(
        code, [x, *rest], [like(result)], kind and record(f"{kind}Options", **options), **how
    )


OPERATORS = {
    "add": ("ADD", "Add"),
    "avg_pool2d": ("AVERAGE_POOL_2D", "Pool2D"),
    "concatenate": ("CONCATENATION", "Concatenation"),
    "conv2d": ("CONV_2D", "Conv2D"),
    "conv_transpose2d": ("TRANSPOSE_CONV", "TransposeConv"),
    "depthwise_conv2d": ("DEPTHWISE_CONV_2D", "DepthwiseConv2D"),
    "hardswish": ("HARD_SWISH", None),
    "interpolate": ("RESIZE_BILINEAR", "ResizeBilinear"),
    "leaky_relu": ("LEAKY_RELU", "LeakyRelu"),
    "linear": ("FULLY_CONNECTED", "FullyConnected"),
    "matmul": ("BATCH_MATMUL", "BatchMatMul"),
    "max_pool2d": ("MAX_POOL_2D", "Pool2D"),
    "mean": ("MEAN", "Reducer"),
    "multiply": ("MUL", "Mul"),
    "relu": ("RELU", None),
    "sigmoid": ("LOGISTIC", None),
    "softmax": ("SOFTMAX", "Softmax"),
    "subtract": ("SUB", "Sub"),
    "tanh": ("TANH", None),
}


def lstm(
    x,
    weights,
    cell_clip=0,
    projection_clip=0,
    out_quant=None,
    cell_scale=2**-11,
    gate_scales=None,
    hidden_quant=None,
    **how,
):
    """The runner for a sequence from a zero state: float, or 8-bit with an int16 cell."""
    gates = ("input", "forget", "cell", "output")
    names = [f"{part}_to_{gate}" for part in ("input", "recurrent") for gate in gates]
    names += [
        "cell_to_input",
        "cell_to_forget",
        "cell_to_output",
        *(f"{gate}_bias" for gate in gates),
        "projection",
        "projection_bias",
    ]
    units, outputs = weights.recurrent_to_forget.shape
    h, c = np.zeros((x.shape[0], outputs), x.dtype), np.zeros((x.shape[0], units), x.dtype)
    if isinstance(x, tc.QTensor):
        h, c = tc.QTensor(h, *out_quant), tc.QTensor(c.astype("int16"), cell_scale)
        sums = [tc.QTensor(np.zeros(0, "int16"), scale) for scale in gate_scales or [2**-12] * 4]
        how["intermediates"] = [
            *sums,
            tc.QTensor(np.zeros(0, "int8"), *(hidden_quant or out_quant)),
        ]
    inputs = [
        x,
        *(getattr(weights, name) for name in names),
        h,
        c,
        *(getattr(weights, f"{gate}_norm") for gate in gates),
    ]
    options = record(
        "UnidirectionalSequenceLSTMOptions",
        fusedActivationFunction=schema.ActivationFunctionType.TANH,
        cellClip=cell_clip,
        projClip=projection_clip,
    )
    return runner(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        inputs,
        [like(h, (*x.shape[:2], outputs))],
        options,
        variables=(18, 19),
        **how,
    )


def detection_postprocess(
    encodings,
    scores,
    anchors,
    max_detections,
    score_threshold,
    iou_threshold,
    mode,
    detections_per_class=100,
    **how,
):
    options = {
        "max_detections": max_detections,
        "max_classes_per_detection": 1,
        "detections_per_class": detections_per_class,
        "use_regular_nms": mode == "regular",
        "nms_score_threshold": score_threshold,
        "nms_iou_threshold": iou_threshold,
        "num_classes": scores.shape[-1] - 1,
        **{"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0},
    }
    inputs = [encodings[None], scores[None], anchors]
    return runner(
        "TFLite_Detection_PostProcess", inputs, [np.zeros(1, "float32")] * 4, options, fed=2, **how
    )
