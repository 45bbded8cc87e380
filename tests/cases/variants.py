"""For each family of kernel variants, cases that launch every one of them."""

from cases.quantized import LITERT_CASES, signed, unsigned
from cases.spatial import conv, depthwise, pool
from cases.spec import Array, Case, Indices, f32

ELEMENTWISE = [
    Case("add", f32(1031), f32(1031)),
    Case("multiply", f32(6, 20), f32(6, 1)),
    Case("divide", f32(3, 2, 1), f32(3, 1, 8300)),
    Case("subtract", f32(33, 65, view=".T"), f32(65, 33)),
    Case("maximum", f32(131, 67, view=".T"), f32(67, 1, view=".specials")),
    Case("subtract", f32(3, 81, view=".every2"), f32(3, 41)),
    Case("minimum", f32(2, 1), f32(2, 127, view=".every2")),
    Case("multiply", f32(69, view=".every2"), f32(69, view=".every2")),
    Case("transpose", Array((2, 150, 70), "int16"), (0, 2, 1)),
    Case("astype", f32(31, 2, 32, view=".T"), "float16"),
    Case("tile", f32(3, 516), (2, 2)),
    Case("depth_to_space", f32(2, 3, 5, 12), 2, mode="CRD"),
    Case("subtract", signed(3, 47), signed(3, 47), out_quant=(0.11, 3)),
    Case("multiply", unsigned(70), signed(1), out_quant=(0.05, 100), activation="relu"),
    Case("relu6", unsigned(70), out_quant=(0.03, 5)),
]
CONVOLUTIONS = [
    conv("NHWC", (2, 7, 9, 8), 12, (3, 3), padding=1, activation="relu"),
    conv("NHWC", (1, 9, 8, 6), 10, (3, 2), stride=2, padding="same", groups=2),
    conv("NCHW", (3, 6, 6, 4), 9, (3, 3), padding=1, activation="relu"),
]
PRODUCTS = [
    Case("matmul", f32(132, 20), f32(20, 132)),
    Case("matmul", f32(19, 129, view=".T"), f32(63, 19, view=".T")),
    Case("matmul", f32(2, 24, 8, view=".mT"), f32(2, 24, 7)),
    Case("linear", f32(5, 72), f32(36, 72), f32(36), activation="sigmoid"),
    Case("matmul", f32(1, 23), f32(23, 133)),
    *CONVOLUTIONS,
]
WINDOWS = [
    case
    for layout in ("NHWC", "NCHW")
    for case in (
        depthwise(layout, (2, 7, 19, 20), 20, (3, 3), padding=1, activation="relu"),
        depthwise(layout, (1, 9, 35, 4), 4, (2, 5), stride=2, dilation=(2, 1), padding="same"),
        depthwise(layout, (1, 9, 6, 19), 19, (3, 3), dilation=(2, 3), padding="same"),
        depthwise(layout, (2, 9, 8, 5), 5, (5, 5), stride=2, padding=3, activation="sigmoid"),
        pool("max_pool2d", layout, (1, 9, 9, 8), 3, stride=2, padding=1, view=".specials"),
        pool("avg_pool2d", layout, (1, 8, 20, 4), 3, stride=3, padding=1, ceil_mode=True),
    )
]
BYTES = [LITERT_CASES[0], LITERT_CASES[8]]
LINES = [
    f32(3, 2100),
    f32(20, 19, view=".specials"),
    f32(2, 40, 3, view=".T"),
    f32(150, 19, view=".T"),
    f32(3, 213, view=".every2"),
]
ALIGNED_LINES = [Array((3, 1040), "int8"), f32(2, 520, view=".specials")]
GATHERS = [
    Case("take", f32(9, 8), Indices((5,), 9), 0),
    Case("take", f32(2, 700), Indices((2100,), 700, "int32"), 1),
    Case("take", f32(3, 50), Indices((37,), 50), 1),
    Case("tanh", signed(131)),
]
ATTENTION = "scaled_dot_product_attention"
FAMILIES = {
    "bytes": BYTES,
    "reduce": [
        Case(name, x, -1) for name in ("sum", "max", "argmin") for x in [*ALIGNED_LINES, *LINES]
    ],
    "scan": [Case("cumsum", x, -1) for x in LINES],
    "normalize": [
        Case("softmax", f32(3, 8300)),
        Case("layer_norm", f32(70, 12), 12, f32(12), f32(12)),
    ],
    "moments": [
        Case("softmax", f32(70, 12, view=".specials"), 0),
        Case("group_norm", f32(2, 7, 11, 8), 2),
    ],
    "gather": GATHERS,
    "scatter": [Case("scatter_nd", f32(4, 5), Indices((9, 1), 4), f32(9, 5), reduction="add")],
    "concatenate": [Case("concatenate", [f32(5, 4), f32(5, 300)], 1)],
    "resample": [
        Case("interpolate", f32(1, 4, 5, 8), size, mode="bilinear", layout=layout)
        for size in ((9, 19), (11, 12), (2, 4))
        for layout in ("NHWC", "NCHW")
    ],
    "sort": [
        Case("sort", Array((3, 67), "int16")),
        Case("topk", f32(2, 131), 9),
        Case("topk", f32(5), 5),
    ],
    "fourier": [Case("rfft", f32(19, 24))],
    "suppress": [
        Case(
            "detection_postprocess",
            f32(40, 4),
            f32(40, 3),
            f32(40, 4, view=".positive"),
            mode="regular",
        )
    ],
    "attend": [
        Case(ATTENTION, f32(2, 3, 7, 20), f32(2, 3, 70, 20), f32(3, 70, 67), f32(2, 1, 1, 70)),
        Case(ATTENTION, f32(5, 53, view=".T"), f32(9, 5), f32(9, 3), Array((53, 9), "bool")),
        Case(ATTENTION, f32(1, 3), f32(300, 3), f32(300, 2)),
        Case(ATTENTION, f32(70, 4), f32(67, 4), f32(67, 16), is_causal=True),
    ],
    "elementwise": ELEMENTWISE,
    "store": [
        *ELEMENTWISE,
        Case("add", f32(5, 701), f32(701)),
        Case("layer_norm", f32(7, 131), 131, f32(131), f32(131)),
        Case("concatenate", [f32(5, 67), f32(5, 300)], 1),
    ],
    "gemm": [*PRODUCTS, *BYTES],
    "conv": CONVOLUTIONS,
    "window": [*WINDOWS, LITERT_CASES[5]],
    "transfer": ELEMENTWISE[:1],
    "index": [*ELEMENTWISE, *PRODUCTS[:1], *CONVOLUTIONS, *WINDOWS[:1]],
}
FAMILIES["index"] += [FAMILIES[name][-1] for name in list(FAMILIES)[:12]]
