"""Small TFLite models and LiteRT's results for them, for oracles and for the benchmarks' peer."""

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


def tensor_record(x, name):
    """Describes an array or a QTensor. A string names a type that NumPy does not have."""
    if isinstance(x, str):
        return record("Tensor", shape=[], type=getattr(schema.TensorType, x), name=name)
    values = np.asarray(values_of(x))
    kind = getattr(schema.TensorType, values.dtype.name.upper())
    tensor = record("Tensor", shape=values.shape, type=kind, name=name)
    if isinstance(x, tc.QTensor):
        scale, zero_point = np.broadcast_arrays(np.atleast_1d(x.scale), x.zero_point)
        tensor.quantization = record(
            "QuantizationParameters",
            scale=scale.tolist(),
            zeroPoint=zero_point.tolist(),
            quantizedDimension=x.axis or 0,
        )
    return tensor


class Subgraph:
    """Adds to a model's record. Each tensor is described by an example, and known by its index."""

    def __init__(self, model=None):
        self.model = model or record(
            "Model", version=3, operatorCodes=[], subgraphs=[], buffers=[record("Buffer")]
        )
        self.index = len(self.model.subgraphs)
        self.record = record("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.record)

    def tensor(self, x, **fields):
        if x is None:
            return -1
        tensors = self.record.tensors
        tensors.append(tensor_record(x, str(len(tensors))))
        vars(tensors[-1]).update(fields)
        return len(tensors) - 1

    def input(self, x, **fields):
        self.record.inputs.append(self.tensor(x, **fields))
        return self.record.inputs[-1]

    def constant(self, x, **fields):
        if x is None:
            return -1
        self.model.buffers.append(
            record("Buffer", data=np.ravel(values_of(x)).copy().view("uint8"))
        )
        return self.tensor(x, buffer=len(self.model.buffers) - 1, **fields)

    def operator(self, name, inputs, outputs, options=None, intermediates=()):
        """Returns the outputs' indices. A custom operator's options are a dict or bytes."""
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        self.model.operatorCodes.append(
            record(
                "OperatorCode",
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                version=2 if name == "BROADCAST_TO" else 1,  # LiteRT has dropped its first.
                customCode=name if code == schema.BuiltinOperator.CUSTOM else None,
            )
        )
        operator = record(
            "Operator",
            opcodeIndex=len(self.model.operatorCodes) - 1,
            inputs=list(inputs),
            outputs=list(map(self.tensor, outputs)),
            intermediates=list(map(self.tensor, intermediates)),
        )
        kind = type(options).__name__[:-1]
        if isinstance(options, dict | bytes):
            is_packed = isinstance(options, bytes)
            operator.customOptions = list(options if is_packed else flexbuffers.Dumps(options))
        elif hasattr(schema.BuiltinOptions2, kind):
            operator.builtinOptions2 = options
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
        elif options is not None:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
        self.record.operators.append(operator)
        return operator.outputs

    def finish(self, *outputs):
        self.record.outputs = list(outputs)
        return self


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def one_operator(name, inputs, outputs, options=None, variables=(), intermediates=(), fed=1):
    """Operands are arrays, QTensors or None. The first `fed` are inputs and the rest constants."""
    graph = Subgraph()

    def add(i, x):
        if i in variables:
            return graph.tensor(x, isVariable=True)
        return graph.input(x) if i < fed and x is not None else graph.constant(x)

    operands = [add(i, x) for i, x in enumerate(inputs)]
    return graph.finish(*graph.operator(name, operands, outputs, options, intermediates))


def interpreter_of(content, kernels="BUILTIN_REF", **how):
    resolver = getattr(OpResolverType, kernels)
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver, **how)
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, inputs):
    """Returns the outputs for inputs of any shapes."""
    details = interpreter.get_input_details()
    if any(tuple(each["shape"]) != x.shape for each, x in zip(details, inputs, strict=True)):
        for each, x in zip(details, inputs, strict=True):
            interpreter.resize_tensor_input(each["index"], x.shape)
        interpreter.allocate_tensors()
    for each, x in zip(details, inputs, strict=True):
        interpreter.set_tensor(each["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def runner(name, inputs, outputs, *args, threads=None, **kwargs):
    """A function that runs the operator: with the reference kernels, or with `threads` the best."""
    content = packed(one_operator(name, inputs, outputs, *args, **kwargs).model)
    interpreter = interpreter_of(content, "AUTO" if threads else "BUILTIN_REF", num_threads=threads)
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


def lstm_operator(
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
    """The arguments of `one_operator` for a sequence: float, or 8-bit with an int16 cell."""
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
    return {
        "name": "UNIDIRECTIONAL_SEQUENCE_LSTM",
        "inputs": inputs,
        "outputs": [like(h, (*x.shape[:2], outputs))],
        "options": options,
        "variables": (18, 19),
        **how,
    }


def lstm(*args, **kwargs):
    """The runner for a sequence from a zero state."""
    return runner(**lstm_operator(*args, **kwargs))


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
