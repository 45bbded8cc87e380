"""Cases for reductions, sorting and normalisation."""

import numpy as np

from cases.spec import Array, Case, Indices, f32


def reduction_cases():
    for name in ("sum", "mean", "max", "min", "argmax", "argmin", "cumsum"):
        for axis in (0, 1):
            yield Case(name, f32(35, 70, view=".specials"), axis)
        yield Case(name, f32(3, 4, 5, view=".T"))
        yield Case(name, Array((33, 70), "int8"), -1)
        yield Case(name, f32(70_001), small=False)
        yield Case(name, f32(1031, 2100), 0, small=False)
    yield Case("sum", f32(9000))
    for dtype in ("int8", "uint8"):
        for axis in (0, 1):
            yield Case("sum", Array((37, 70), dtype), axis)
    for name in ("sum", "argmax", "cumsum"):
        yield Case(name, f32(8200, 300), 0, small=False)
    yield Case("argmax", Indices((3, 9001), 50, "int16"), 1, keepdims=True)
    yield Case("argmin", Indices((600, 17), 5, "int64"), 0)
    yield Case("cumsum", f32(2, 9001, view=".flip"), 1)
    yield Case("cumsum", Array((530, 16), "float64"), 0)
    yield Case("cumsum", Array((40,), "uint8"), dtype="uint8")
    yield Case("cumsum", f32(0, 3), 0)
    yield Case("sum", f32(3, 4, 5, 6), (0, 2), keepdims=True)
    yield Case("sum", f32(3, 4, 5, 12, view=".every2"), (1, -1))
    yield Case("sum", f32(3, 4), ())
    yield Case("sum", f32())
    yield Case("sum", f32(18, 0), 1)
    yield Case("sum", f32(0, 18), 1)
    yield Case("sum", Array((200,), "bool"))
    yield Case("sum", Array((4, 200), "uint32"), 1)
    yield Case("sum", Array((200,), "float16"), dtype="float32")
    yield Case("prod", f32(5, 20), 1)
    yield Case("prod", Array((20, 5), "int32"), 0)
    yield Case("prod", f32(0))
    yield Case("mean", Array((2, 5, 6, 20), "float16"), (1, 2))
    yield Case("max", Array((4, 70), "bool"), 0)
    yield Case("min", Array((4, 70), "uint64"), 1)
    yield Case("max", Array((4, 70), "float16"))


def sorting_cases():
    for length in (1, 15, 16, 17, 131):
        yield Case("sort", f32(3, length))
    yield Case("sort", f32(2, 131, view=".specials"))
    yield Case("sort", f32(5, 6, 7), 0)
    yield Case("sort", f32(5, 6), None)
    yield Case("sort", f32(0, 6))
    for dtype in ("bool", "int8", "uint32", "uint64", "float16", "float64"):
        yield Case("sort", Array((2, 70), dtype))
    for dtype in ("uint8", "int64", "float64"):
        yield Case("argsort", Array((2, 300), dtype))
    yield Case("topk", f32(2, 131, view=".specials"), 5)
    yield Case("topk", Indices((200, 3), 9, "int32"), 7, 0, largest=False)
    yield Case("topk", Array((2, 70), "float64"), 70)
    yield Case("topk", f32(4), 0)
    yield Case("sort", f32(2, 50_001), small=False)
    yield Case("argsort", Array((40_000,), "int8"), small=False)
    for k in (10, 1500, 9000):
        yield Case("topk", f32(2, 20_011), k, small=False)


def normalization_cases():
    for name in ("softmax", "log_softmax", "normalize"):
        for length in (1, 10, 64, 131):
            yield Case(name, f32(5, length))
        yield Case(name, f32(9, 40, view=".specials"))
        yield Case(name, f32(3, 9, 20), axis=1)
        yield Case(name, Array((3, 20), "float64"))
        yield Case(name, f32(2, 67, 21, view=".specials"), axis=1)
        yield Case(name, Array((40, 8), "float64"), axis=0)
        yield Case(name, f32(3, 20_000), small=False)
        yield Case(name, f32(2, 1_100_003), small=False)
        yield Case(name, f32(1, 1_100_000), small=False)
    yield Case("softmax", Array((3, 20), "float16", ".T"))
    yield Case("softmax", f32(3, 0))
    for p in (1, 3, np.inf):
        yield Case("normalize", f32(3, 20), p)
    yield Case("layer_norm", f32(2, 5, 72), 72, f32(72), f32(72))
    yield Case("layer_norm", f32(4, 3, 7), (3, 7), None, f32(3, 7), 0.1)
    yield Case("layer_norm", f32(9, 20, view=".T"), 9, f32(18, view=".every2"))
    yield Case("layer_norm", Array((3, 40), "float16"), 40)
    yield Case("rms_norm", f32(5, 72), 72, f32(72))
    yield Case("rms_norm", f32(5, 7, view=".T"), (5,), eps=0.5)
    for layout in ("NHWC", "NCHW"):
        image = f32(2, 6, 4, 6)
        yield Case("group_norm", image, 3, f32(6), f32(6), layout=layout)
        yield Case("group_norm", f32(2, 12, 19, 12), 4, f32(12), f32(12), layout=layout)
        yield Case("group_norm", f32(1, 20, 4001, 20), 2, f32(20), layout=layout, small=False)
        yield Case("instance_norm", image, f32(6), layout=layout)
        yield Case("instance_norm", f32(2, 6, 5), layout=layout)
        yield Case(
            "batch_norm", image, f32(6), f32(6, view=".positive"), f32(6), f32(6), layout=layout
        )
    yield Case("batch_norm", f32(4, 3), f32(3), f32(3, view=".positive"), eps=0.1)


CASES = [*reduction_cases(), *sorting_cases(), *normalization_cases()]
