"""Cases for movement and indexing."""

from cases.spec import Array, Case, Indices, f32


def concatenate_cases():
    yield Case("concatenate", [f32(3, 5), f32(0, 5), f32(2, 5)])
    yield Case("concatenate", [f32(4, 3, 8), f32(4, 3, 20), f32(4, 3, 1)], -1)
    yield Case("concatenate", [f32(2, 3, 5), f32(5, 4, 2, view=".T")], 1)
    yield Case("concatenate", [Array((3, 2), "int8"), f32(3, 4), Array((3, 1), "bool")], 1)
    yield Case("concatenate", [f32(2, 3)] * 40, 1)
    yield Case("concatenate", [Array((2, 3), "int64"), Array((4,), "int64")], None)

    yield Case("concatenate", [Array((3, 2), "uint8")] * 70 + [Array((3, 5), "uint8")], 1)
    yield Case("concatenate", [f32(3, 9000), f32(3, 20_000)], 1, small=False)
    yield Case("stack", [f32(3, 4), f32(4, 3, view=".T")], -1)
    yield Case("depth_concatenate", [f32(2, 5, 4, 3), f32(2, 1, 6, 2), f32(2, 3, 2, 1)])
    yield Case("depth_concatenate", [f32(1, 2, 3, 3), f32(1, 3, 1, 5)], layout="NCHW")


def view_cases():
    yield Case("reshape", f32(4, 6, view=".T"), (2, -1, 3))
    yield Case("reshape", f32(0, 6), (3, 0))
    yield Case("transpose", Array((3, 34, 35), "int16"), (2, 0, 1))
    yield Case("transpose", Array((3, 4), "complex128"))
    for planes, dtype in [(2, "float64"), (3, "uint8"), (3, "float32"), (4, "int16")]:
        yield Case("transpose", Array((planes, 5, 15), dtype), (1, 2, 0))
    for width in (3, 7, 13):
        yield Case("pad", Array((40, width), "uint8"), ((0, 0), (0, 1)))
    yield Case("broadcast_to", f32(3, 1), (2, 3, 5))
    yield Case("slice", f32(4, 5, 6), (1, 0, 2), (2, -1, 0))
    yield Case("slice", f32(4, 5, 6), (1, 0, 2), (2, -1, 3))
    yield Case("split", f32(4, 6), 3, 1)
    yield Case("split", f32(7, 2), (2, 2, 9))
    yield Case("tile", f32(2, 3), (2, 1, 3))
    yield Case("tile", f32(2, 1, 3, view=".T"), 2)
    yield Case("tile", f32(2, 3), (0, 2))
    yield Case("tile", Array((2, 2, 2, 3, 2, 2, 2), "int8"), (2, 2, 2, 2, 2, 2, 3), small=False)
    for layout, mode in (("NHWC", "DCR"), ("NCHW", "DCR"), ("NHWC", "CRD"), ("NCHW", "CRD")):
        yield Case("depth_to_space", f32(2, 8, 3, 8), 2, mode=mode, layout=layout)
        yield Case("space_to_depth", f32(2, 6, 3, 6), 3, mode=mode, layout=layout)
    for mode in ("constant", "edge", "reflect", "symmetric", "wrap"):
        yield Case("pad", f32(3, 4, 1, view=".flip"), ((1, 0), (9, 11), (2, 1)), mode)
    yield Case("pad", Array((3, 0), "int8"), 2, constant_values=-7)
    yield Case("pad", f32(3, 4), (1, 2), constant_values=(5, 6))
    yield Case("pad", Array((3, 4), "int8"), ((1, 2), (3, 1)), constant_values=((5, 6), (7, 8)))
    yield Case("pad", Array((3, 4), "complex64"), (1, 2))


def indexing_cases():
    yield Case("take", f32(9, 8), Indices((2, 5), 9), 0)
    yield Case("take", f32(3, 9, 5), Indices((40,), 9, "int32"), 1)
    yield Case("take", f32(3, 90), Indices((40,), 90, "int8"), -1)
    yield Case("take", Array((6, 7), "int16", ".T"), Indices((50,), 42, "uint64"))
    yield Case("take", Array((6, 7), "float64"), 2, 1)
    yield Case("take", f32(6, 7), Indices((0,), 6), 0)
    yield Case("take_along_axis", f32(200, 900), Indices((200, 700), 900), 1, small=False)
    yield Case("take_along_axis", f32(5, 40), Indices((5, 33), 40), 1)
    yield Case("take_along_axis", f32(5, 40, view=".flip"), Indices((7, 40), 5, "int32"), 0)
    yield Case("take_along_axis", Array((1, 4, 3), "uint8"), Indices((2, 6, 1), 4), 1)
    yield Case("gather_nd", f32(4, 5, 8), Indices((3, 7, 2), 4))
    yield Case("gather_nd", f32(4, 5, 6, view=".T"), Indices((20, 3), 4, "int32"))
    yield Case("gather_nd", f32(2, 5, 6), Indices((2, 7, 1), 5), 1)
    for reduction in ("none", "add", "multiply", "max", "min"):
        yield Case(
            "scatter_nd", f32(4, 3, 5), Indices((2, 9, 2), 3), f32(2, 9, 5), reduction=reduction
        )
    yield Case(
        "scatter_nd",
        Array((50,), "int8"),
        Indices((1500, 1), 50),
        Array((1500,), "int8"),
        small=False,
    )
    yield Case("scatter_nd", f32(3, 4100), Indices((4, 1), 3), f32(4, 4100), reduction="add")
    yield Case("scatter_nd", f32(700, 2, view=".flip"), Indices((90, 1), 700), f32(90, 2))
    yield Case("scatter_nd", Array((3, 2), "float16"), Indices((0, 1), 3), Array((0, 2), "float16"))


CASES = [*concatenate_cases(), *view_cases(), *indexing_cases()]
