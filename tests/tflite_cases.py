"""Operands and options for each TFLite operator."""

import struct
from typing import Any, NamedTuple

import numpy as np

import tentacl as tc
from cases.recurrent import detection_inputs
from oracles import litert

RNG = np.random.default_rng(0)
SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6 = 1, 2, 3
# The options' tables that are not named after their operator.
TABLES = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"], "Pool2D"),
    **dict.fromkeys("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD".split(), "Reducer"),
    **dict.fromkeys(["REDUCE_ALL", "REDUCE_ANY"], "Reducer"),
    "BATCH_MATMUL": "BatchMatMul",
    "L2_NORMALIZATION": "L2Norm",
}


class Case(NamedTuple):
    name: str
    inputs: list[Any]
    outputs: list[Any]
    options: Any
    data: tuple[int, ...]  # The operands that are the model's inputs. The others are constants.
    kernels: str


def built(case, fed):
    """The model, and its inputs."""
    graph = litert.Subgraph()
    operands = [
        graph.input(x) if n in fed else graph.constant(x) for n, x in enumerate(case.inputs)
    ]
    graph.finish(*graph.operator(case.name, operands, case.outputs, case.options))
    return graph, [np.asarray(litert.values_of(case.inputs[n])) for n in sorted(fed)]


CASES = []


def case(name, *inputs, out=None, data=(0,), kernels="BUILTIN_REF", custom=None, **fields):
    """Lists are int32. An output gives just a dtype and a quantisation: the data's by default."""
    inputs = [np.array(x, "int32") if isinstance(x, int | list) else x for x in inputs]
    out = inputs[data[0]] if out is None else out
    outputs = [
        np.zeros(1, x) if type(x) is str else x for x in (out if type(out) is list else [out])
    ]
    table = TABLES.get(name, name.title().replace("_", ""))
    options = litert.record(f"{table}Options", **fields) if fields else custom
    CASES.append(Case(name, inputs, outputs, options, data, kernels))


def f(*shape, low=-3, high=3):
    return np.asarray(RNG.uniform(low, high, shape), "float32")


def positive(*shape):
    return f(*shape, low=0.2)


def i(*shape, low=-9, high=9, dtype="int32"):
    return np.asarray(RNG.integers(low, high, shape), dtype)


def b(*shape):
    return f(*shape) > 0


def q(x, dtype="int8", limit=3.1):
    zero_point = {"int8": -3, "uint8": 125, "int16": 0}[dtype]
    return tc.quantize(
        x, limit / (np.iinfo(dtype).max - zero_point), zero_point, dtype, device="cpu"
    )


def q_out(limit, dtype="int8"):
    return q(np.zeros(1, "float32"), dtype, limit)


def fixed(scale, zero_point, dtype="int8"):
    return tc.QTensor(np.zeros(1, dtype), scale, zero_point)


def per_channel(w, axis=0):
    scales = RNG.uniform(3, 5, w.shape[axis]) / 127
    return tc.quantize(w, scales, axis=axis, device="cpu")


def elementwise_cases():
    for name in (
        "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 "
        "SIGN SIN SQUARE TANH ZEROS_LIKE"
    ).split():
        case(name, f(3, 7) * 3)
    for name in ("LOG", "RSQRT", "SQRT"):
        case(name, positive(3, 7))
    for name in ("ABS", "NEG", "SIGN"):
        case(name, i(3, 7))
    for name in "ABS ELU EXP GELU HARD_SWISH RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1".split():
        case(name, q(f(9, 30)), out=q_out(4))
    case("RSQRT", q(positive(9, 30)), out=q_out(3))
    case("ROUND", np.arange(-6, 6, dtype="float32") / 2)
    case("GELU", f(3, 7), approximate=False)
    case("GELU", f(3, 7), approximate=True)
    case("LEAKY_RELU", f(3, 7), alpha=0.3)
    case("LEAKY_RELU", q(f(9, 30)), out=q_out(2), alpha=0.3)
    case("LOGISTIC", q(f(9, 30)), out=fixed(1 / 256, -128))
    case("LOGISTIC", q(f(9, 30), "uint8"), out=fixed(1 / 256, 0, "uint8"))
    case("TANH", q(f(9, 30)), out=fixed(1 / 128, 0))
    case("RELU", q(f(9, 30), "int16"), out=q_out(2, "int16"))
    case("PRELU", f(1, 4, 5, 3), f(1, 1, 3))
    case("PRELU", f(1, 4, 5, 3), f(4, 1, 1))
    case("PRELU", q(f(1, 4, 5, 3)), q(f(1, 1, 3)), out=q_out(6))
    case("LOGICAL_NOT", b(3, 7))

    for name in ("ADD", "SUB", "MUL", "DIV"):
        case(name, f(2, 3, 4), f(3, 1), data=(0, 1), fusedActivationFunction=RELU_N1_TO_1)
        case(name, i(2, 3, 4) * 3, i(4, low=2), fusedActivationFunction=RELU6)
    case("DIV", i(5, 4) * 3, i(4, low=2), fusedActivationFunction=0)
    case("DIV", q(f(5, 4), "uint8"), q(f(4, low=1), "uint8"), fusedActivationFunction=0)
    for name in ("ADD", "SUB", "MUL"):
        for dtype in ("int8", "uint8", "int16"):
            x, y = q(f(2, 9, 8), dtype), q(f(9, 1), dtype, 4)
            case(name, x, y, out=q_out(6, dtype), data=(0, 1), fusedActivationFunction=RELU)
    for name in "FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE".split():
        case(name, f(2, 3, 4), f(3, 1), data=(0, 1))
        case(name, i(2, 3, 4), [3, -2, 5, -4])
    case("MAXIMUM", q(f(3, 4)), q(f(4)))
    case("SQUARED_DIFFERENCE", q(f(9, 8)), q(f(8)), out=q_out(30))
    case("POW", positive(3, 4), f(4), data=(0, 1))
    case("POW", i(3, 4), [0, 1, 2, 3])
    case("ADD_N", f(3, 4), f(3, 4), f(3, 4), data=(0, 1))
    for name in "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL".split():
        case(name, f(9, 4).round(), f(4).round(), out="bool", data=(0, 1))
    case("LESS", q(f(9, 4), limit=0.9), q(f(4), limit=0.7), out="bool")
    case("LOGICAL_AND", b(3, 4), b(4), data=(0, 1))
    case("LOGICAL_OR", b(3, 4), b(4), data=(0, 1))
    case("BITWISE_XOR", i(3, 4), i(4))
    case("RIGHT_SHIFT", i(3, 4) * 9, [0, 1, 2, 3])
    case("SELECT", b(3, 3), f(3, 3), f(3, 3), data=(1, 0))
    case("SELECT", np.array([True, False, True]), f(3, 3), f(3, 3), data=(1, 0))
    case("SELECT_V2", np.array([True, False, True]), f(3, 3), f(3, 1), data=(1, 0))

    z = (f(3, 4) + 1j * f(3, 4)).astype("complex64")
    for name in ("COMPLEX_ABS", "REAL", "IMAG", "CAST"):
        case(name, z, out="float32")
    for dtype in ("int32", "int64", "bool", "float16", "complex64"):
        case("CAST", f(3, 4), out=dtype)
    case("CAST", q(f(3, 4), "uint8"), out="float32")
    case("BITCAST", i(3, 4), out="uint32")
    case("DEQUANTIZE", f(3, 4).astype("float16"), out="float32")
    case("DEQUANTIZE", per_channel(f(3, 4), 1), out="float32")
    case("QUANTIZE", f(3, 4), out=per_channel(f(3, 4), 1))
    case("QUANTIZE", q(f(9, 30), "uint8"), out=q_out(2))
    case("QUANTIZE", q(f(9, 30), "int16"), out=q_out(2))
    for dtype in ("int8", "uint8", "int16"):
        case("DEQUANTIZE", q(f(3, 4), dtype), out="float32")
        case("QUANTIZE", f(9, 30), out=q_out(2, dtype))


def product_cases(name, x, w, axis=0, **fields):
    """In float and each quantised scheme. TRANSPOSE_CONV's `size` comes first."""
    size, bias = fields.pop("size", None), f(w.shape[axis])

    def add(x, w, bias, out=None):
        operands = [x, w, bias] if size is None else [size, w, x, bias]
        case(name, *operands, out=out, data=(0 if size is None else 2,), **fields)

    add(x, w, bias)
    for dtype in ("int8", "uint8", "int16"):
        xq, wq = q(x, dtype), q(w, dtype) if dtype == "uint8" else per_channel(w, axis)
        scale = xq.scale * wq.scale
        steps = np.round(bias / scale)
        wide = steps.astype("int64")
        biases = wide if dtype == "int16" else tc.QTensor(steps.astype("int32"), scale, axis=0)
        add(xq, wq, biases, q_out(30, dtype))


def layer_cases():
    x, strides = f(2, 7, 8, 4), {"strideH": 2, "strideW": 3}
    dilated = {"strideH": 1, "strideW": 1, "dilationHFactor": 2, "dilationWFactor": 3}
    relu6 = {"fusedActivationFunction": RELU6}
    product_cases("CONV_2D", x, f(5, 3, 2, 4), padding=SAME, **strides, **relu6)
    product_cases("CONV_2D", x, f(5, 3, 2, 4), padding=VALID, **dilated)
    case("CONV_2D", x, f(6, 3, 3, 2), f(6), padding=SAME, **strides)
    product_cases("DEPTHWISE_CONV_2D", x, f(1, 3, 2, 8), 3, depthMultiplier=2, **strides, **relu6)
    product_cases("DEPTHWISE_CONV_2D", x, f(1, 3, 2, 4), 3, depthMultiplier=1, **dilated)
    product_cases("FULLY_CONNECTED", x, f(5, 16), fusedActivationFunction=RELU)
    case("FULLY_CONNECTED", x, f(5, 4), None, keepNumDims=True)
    product_cases("TRANSPOSE_CONV", x, f(3, 3, 4, 4), size=[2, 14, 24, 3], **strides, **relu6)
    for padding, kernel, size in [
        (SAME, (3, 5), (13, 22)),
        (SAME, (1, 2), (14, 24)),
        (VALID, (3, 4), (15, 25)),
        (VALID, (3, 4), (16, 27)),
    ]:
        case(
            "TRANSPOSE_CONV",
            [2, *size, 3],
            f(3, *kernel, 4),
            x,
            data=(2,),
            padding=padding,
            **strides,
        )
    for padding, kernel, size in [(1, (2, 3), (16, 10)), (2, (3, 3), (17, 12))]:
        case(
            "Convolution2DTransposeBias",
            *(f(1, 8, 4, 4), f(3, *kernel, 4), f(3)),
            out=f(1, *size, 3),
            custom=struct.pack("<3i", padding, 3, 2),
            kernels="AUTO",
        )
    volume = f(1, 5, 6, 7, 2)
    case("CONV_3D", volume, f(2, 3, 2, 2, 3), f(3), strideD=2, **strides, **relu6)
    case(
        "CONV_3D", volume, f(2, 2, 2, 2, 3), padding=VALID, strideD=1, dilationDFactor=2, **dilated
    )

    case("BATCH_MATMUL", f(2, 1, 3, 4), f(5, 4, 2), data=(0, 1), adjX=False)
    case("BATCH_MATMUL", f(2, 4, 3), f(2, 5, 4), data=(0, 1), adjX=True, adjY=True)
    for dtype in ("int8", "int16"):
        a, c = q(f(2, 3, 8), dtype), q(f(2, 5, 8), dtype)
        case("BATCH_MATMUL", a, c, out=q_out(20, dtype), data=(0, 1), adjY=True)

    window = {"filterHeight": 3, "filterWidth": 2, **strides}
    case("L2_POOL_2D", x, padding=SAME, **window)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        case(name, x, padding=VALID, **window)
        for image in (x, q(x), q(x, "uint8"), q(x, "int16")):
            case(name, image, padding=SAME, fusedActivationFunction=RELU_N1_TO_1, **window)
    for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        for corners, centres in [(False, False), (True, False), (False, True)]:
            for image, size in [(x, [12, 5]), (q(x), [14, 16]), (q(x, "uint8"), [12, 5])]:
                case(name, image, size, alignCorners=corners, halfPixelCenters=centres)
    # The int8 reference kernel rounds the ratio of the sizes to 1024ths, unlike the default one.
    image, how = q(f(1, 33, 33, 4)), {"kernels": "AUTO", "halfPixelCenters": True}
    case("RESIZE_BILINEAR", image, [100, 71], out=litert.like(image, (1, 100, 71, 4)), **how)

    case("SOFTMAX", f(3, 9), beta=1.0)
    case("SOFTMAX", f(2, 3, 9), beta=0.4)
    case("SOFTMAX", q(f(3, 9)), out=fixed(1 / 256, -128), beta=0.4)
    case("SOFTMAX", q(f(3, 9), "uint8"), out=fixed(1 / 256, 0, "uint8"), beta=1.0)
    case("LOG_SOFTMAX", f(3, 9))
    case("LOG_SOFTMAX", q(f(3, 9)), out=fixed(1 / 16, 127))
    case("L2_NORMALIZATION", f(3, 9) * np.float32([[1], [0], [1e-8]]), fusedActivationFunction=0)
    case("L2_NORMALIZATION", q(f(3, 9)), out=fixed(1 / 128, 0), fusedActivationFunction=0)
    for channels in (9, 2):
        # The reference kernel's window lacks its last channel, unlike TensorFlow's and this one's.
        how = {"kernels": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "bias": 1.5, "alpha": 0.3}
        case("LOCAL_RESPONSE_NORMALIZATION", f(1, 2, 3, channels), radius=2, beta=0.75, **how)

    encodings, scores, anchors = detection_inputs(RNG, 60, 4)
    options = {
        **{"max_detections": 5, "max_classes_per_detection": 1, "num_classes": 4},
        **{"nms_score_threshold": 0.01, "nms_iou_threshold": 0.3, "_output_quantized": True},
        **{"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0},
    }
    for more in ({}, {"use_regular_nms": True, "detections_per_class": 2}):
        operands = encodings[None], scores[None], anchors
        how = {"out": ["float32"] * 4, "data": (0, 1), "custom": options | more}
        case("TFLite_Detection_PostProcess", *operands, **how)


def movement_cases():
    for x in (f(2, 4, 6, 8), q(f(2, 4, 6, 8))):
        case("RESHAPE", x, [4, -1, 3])
        case("TRANSPOSE", x, [2, 0, 3, 1])
        case("SLICE", x, [1, 0, 2, 3], [1, -1, 3, -1], out=litert.like(x, (1, 4, 3, 5)))
        case("STRIDED_SLICE", x, [0, -1, 1, 7], [2, 0, 99, 2], [1, -2, 2, -1], endMask=2)
        case("SPLIT", -2, x, data=(1,), out=[x] * 3, numSplits=3)
        case("SPLIT_V", x, [2, -1, 1], 3, out=[x] * 3, numSplits=3)
        case("UNPACK", x, out=[x] * 4, num=4, axis=-3)
        case("PACK", x, x, x, data=(0, 1), valuesCount=3, axis=-2)
        case("CONCATENATION", x, x, data=(0, 1), axis=-2)
        case("PAD", x, [[0, 1], [2, 0], [1, 1], [0, 3]])
        case("TILE", x, [2, 1, 3, 1])
        case("REVERSE_V2", x, [1, 2])
        case("DEPTH_TO_SPACE", x, blockSize=2)
        case("SPACE_TO_DEPTH", x, blockSize=2)
        case("SPACE_TO_BATCH_ND", x, [2, 3], [[1, 1], [2, 1]])
        case("GATHER", x, [[3, 0], [1, 1]], axis=1)
        case("GATHER_ND", x, [[[1, 3]], [[0, 2]]])
    x = f(3, 4, 5)
    case("RESHAPE", x, newShape=[-1, 10])
    case("RESHAPE", f(1, 1), newShape=[0])
    case("RESHAPE", f(1, 1), [])
    case("SQUEEZE", f(1, 3, 1, 2), squeezeDims=[-2])
    case("SQUEEZE", f(1, 3, 1, 2), squeezeDims=[])
    case("EXPAND_DIMS", x, -1)
    case("EXPAND_DIMS", x, [1])
    case("STRIDED_SLICE", x, [1, -1], [2, 0], [1, 1], beginMask=1, shrinkAxisMask=2)
    case("STRIDED_SLICE", x, [2], [3], [1], beginMask=1, shrinkAxisMask=1)
    case("STRIDED_SLICE", x, [0, 0, 1], [0, 0, 4], [1, 1, 2], ellipsisMask=2, newAxisMask=1)
    case("STRIDED_SLICE", x, [1, 1, 2], [2, 2, 3], [1, 1, 1], offset=True)
    case(
        "CONCATENATION", q(x, "uint8"), q(x, "uint8", 5), out=q_out(4, "uint8"), data=(0, 1), axis=1
    )
    case("PADV2", x, [[0, 1], [2, 0], [1, 1]], f())
    case("PADV2", q(x), [[0, 1], [2, 0], [1, 1]], q(f(1)))
    case("MIRROR_PAD", x, [[0, 1], [2, 0], [1, 4]], mode=0)
    case("MIRROR_PAD", x, [[0, 3], [2, 0], [1, 4]], mode=1)
    case("SPACE_TO_BATCH_ND", x, [3], [[1, 1]])
    case("BATCH_TO_SPACE_ND", x, [3], [[1, 2]])
    case("BATCH_TO_SPACE_ND", f(12, 2, 3, 2), [2, 3], [[0, 1], [2, 1]])
    case("BROADCAST_TO", f(3, 1), [2, 3, 4])
    case("BROADCAST_ARGS", [3, 1, 5], [4, 1])
    case("FILL", [2, 3], f(), data=(1,))
    case("SHAPE", x, out="int64", outType=litert.schema.TensorType.INT64)
    case("RANK", x, out="int32")
    case("RANGE", 9, -2, -3)
    case("RANGE", *map(np.asarray, np.float32([0.5, 2.1, 0.25])))

    case("GATHER", x, 2, axis=-1)
    case("GATHER", x, i(3, 2, 6, low=0, high=5, dtype="int64"), axis=2, batchDims=1, data=(0, 1))
    case("GATHER", x, i(3, 4, 2, low=0, high=5), axis=2, batchDims=-1)
    case("EMBEDDING_LOOKUP", [2, 0, 2], x, out="float32")
    case("EMBEDDING_LOOKUP", [2, 0, 2], per_channel(x), out="float32")
    case("EMBEDDING_LOOKUP", [2, 0, 2], tc.quantize(x, 0.03, device="cpu"), out="float32")
    case("ONE_HOT", [[0, 3], [-1, 7]], 4, f(), f(), out="float32", axis=-1)
    case("ONE_HOT", [[0, 3], [2, 1]], 4, 5, 1, axis=1)
    case("SCATTER_ND", [[2], [0], [2]], f(3, 5), [4, 5], data=(1, 0))
    case("SPARSE_TO_DENSE", [[0, 1], [2, 3]], [3, 4], f(2), f(), data=(2,), validateIndices=True)
    case("DYNAMIC_UPDATE_SLICE", x, f(1, 2, 5), [1, 9, -1], data=(0, 1, 2))
    case("WHERE", b(3, 4, 5), out="int64")


def reduction_cases():
    x = f(3, 4, 5)
    for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        case(name, x, [0, -1, 2], keepDims=False)
        case(name, x, [], keepDims=False)
        case(name, i(3, 4, 5), 1, keepDims=True)
    for dtype in ("int8", "uint8", "int16"):
        case("MEAN", q(f(2, 3, 4, 5), dtype), [1, 2], out=q_out(2, dtype), keepDims=True)
    case("SUM", q(x), [1], out=q_out(9), keepDims=False)
    case("REDUCE_MAX", q(x), [1], keepDims=False)
    case("REDUCE_ALL", b(9, 2), [1], keepDims=False)
    case("REDUCE_ANY", b(9, 2), [1], keepDims=True)
    types = litert.schema.TensorType
    for name in ("ARG_MAX", "ARG_MIN"):
        case(name, x, -2, out="int64", outputType=types.INT64)
        case(name, q(x.round()), [2], out="int32", outputType=types.INT32)
    for exclusive in (False, True):
        for reverse in (False, True):
            case("CUMSUM", x, 1, exclusive=exclusive, reverse=reverse)
    case("TOPK_V2", x.round(), 3, out=["float32", "int32"])
    case("TOPK_V2", q(x), 2, out=[q(x), "int32"])
    for size in ([1, 16], [2, 8], [4, 4], [8, 16]):
        case("RFFT2D", f(2, 5, 9), size, out="complex64")


elementwise_cases()
layer_cases()
movement_cases()
reduction_cases()
