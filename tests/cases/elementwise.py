"""Cases for elementwise operators."""

from cases.spec import Array, Case, Indices, f32


def layout_cases():
    for name in ("add", "subtract", "multiply", "divide"):
        yield Case(name, f32(131, view=".specials"), f32(131))
        for dtype in ("float16", "float64", "int8", "uint16", "int32", "int64"):
            yield Case(name, Array((67,), dtype), Array((67,), dtype))
    for size in (0, 1, 15, 16, 17, 513):
        yield Case("add", f32(size), f32(size))
    yield Case("add", f32(70_001), f32(70_001), activation="relu", small=False)
    yield Case("add", f32(), f32())
    yield Case("add", f32(0, 3), f32(3))
    yield Case("add", Array((40,), "bool"), Array((40,), "bool"))
    yield Case("multiply", Array((40,), "bool"), Array((40,), "bool"))
    for shape in ((1, 10, 3), (3,)):
        yield Case("multiply", f32(1, 10, 1), f32(*shape))
        yield Case("multiply", f32(*shape), f32(1, 10, 1))
    yield Case("add", f32(50, 3, 16), f32(16))
    yield Case("add", f32(2, 5, 7, 7), f32(5, 1, 1))
    yield Case("add", f32(3, 700), f32(3, 1))
    yield Case("add", f32(300, 301), f32(301), small=False)
    yield Case("subtract", f32(37, 70, view=".T"), f32(70, 37))
    yield Case("subtract", f32(20, 3, 35, view=".T"), f32(20, 3, 35, view=".T"))
    yield Case("add", Array((33, 40), "uint8", ".T"), 1)
    yield Case("add", Array((33, 40), "int16", ".T"), Array((40, 1), "int16"))
    yield Case("add", Array((19, 21), "float64", ".T"), 0.5)
    yield Case("add", f32(5, 70, view=".flip"), f32(5, 140, view=".every2"))
    yield Case("add", f32(5, 70, view=".every3"), 2)
    yield Case("divide", 1.5, f32(9, 4))
    yield Case("add", Array((30,), "uint8"), Array((30,), "int8"))
    yield Case("add", Array((30,), "int32"), f32(30))
    yield Case("multiply", Array((30,), "uint8"), 1 / 255)
    yield Case("add", Array((30,), "float64"), f32(30), activation="tanh")
    yield Case("add", Array((30,), "int8"), Array((30,), "int8"), activation="relu6")
    for dtype in ("float32", "float16", "float64"):
        yield Case("relu", Array((100,), dtype, ".specials"))
    yield Case("relu", Array((100,), "int16"))
    yield Case("astype", f32(2, 3, 20, 21, view=".nhwc"), "float32")
    yield Case("astype", Array((2, 20, 21, 3), "uint8", ".nchw"), "float32")
    yield Case("astype", f32(2, 1, 3, 1, 2, 2, 1, 3, 2, 1, 2, 2, view=".T"), "float16")


def unary_cases():
    for name in "abs negative sign reciprocal round floor ceil isnan isinf square".split():
        yield Case(name, f32(131, view=".specials"))
        yield Case(name, Array((67,), "int8", ".nonzero"))
    for name in "exp log sin cos sqrt rsqrt erf tanh".split():
        yield Case(name, f32(131, view=".specials"))
        yield Case(name, Array((131,), "float64", ".specials"))
    for name in "relu6 leaky_relu elu sigmoid softplus silu hardsigmoid hardswish gelu".split():
        yield Case(name, f32(5, 27, view=".T"))
    yield Case("leaky_relu", f32(20), 0.3)
    yield Case("elu", f32(20), alpha=2.0)
    yield Case("gelu", Array((20,), "float16"), approximate="tanh")
    yield Case("round", f32(40), 2)
    for dtype, decimals in (("int16", -1), ("int32", -3), ("uint64", -2), ("int8", -30)):
        yield Case("round", Indices((200,), 120 if dtype == "int8" else 5000, dtype), decimals)
    yield Case("round", Array((40,), "float64", ".specials"))
    yield Case("sign", Array((40,), "uint16"))
    yield Case("abs", Array((40,), "int32"))
    yield Case("abs", Array((40,), "complex64"))
    yield Case("negative", Array((40,), "complex64"))
    yield Case("sqrt", Array((40,), "uint8"))
    yield Case("exp", f32(0, 2))
    yield Case("astype", f32(131, view=".specials"), "bfloat16")
    yield Case("astype", Array((40,), "bfloat16"), "float32")
    yield Case("astype", Array((40,), "int16"), "complex64")


def binary_cases():
    for name in ["floor_divide", "remainder", "maximum", "minimum", "squared_difference"]:
        yield Case(name, f32(131, view=".specials"), f32(3, 1))
        yield Case(name, f32(3, 1), f32(131, view=".specials"))
        for dtype in ("int8", "uint32", "int64"):
            yield Case(name, Array((67,), dtype), Indices((67,), 9, dtype))
    yield Case("floor_divide", Array((67,), "float64"), Array((67,), "float64"))
    yield Case("power", f32(131, view=".specials"), f32(131, view=".flip"))
    yield Case("power", f32(67), Indices((67,), 5, "int8"))
    yield Case("power", Array((67,), "float64", ".positive"), 1.7)
    yield Case("power", Array((67,), "int32"), Indices((67,), 40, "uint8"))
    for exponent in (2, 3, 0.5, -1):
        yield Case("power", f32(67), exponent)
    yield Case("prelu", f32(2, 3, 4, 5), f32(5))
    yield Case("prelu", f32(2, 3, 4, 5), f32(3), layout="NCHW")
    yield Case("prelu", f32(2, 3, 4, 5), f32(4, 1))
    for name in ("add", "subtract", "multiply"):
        yield Case(name, Array((3, 37), "complex64"), Array((37,), "complex64"))
        for dtype in ("int8", "uint8", "int16", "int32", "uint64", "int64"):
            yield Case(name, Array((67,), dtype), Array((67,), dtype), overflow="saturate")
        yield Case(name, Array((67,), "uint8"), Array((67,), "uint8"), dtype="int16")
        yield Case(
            name,
            Array((67,), "int16"),
            Indices((67,), 3, "int16"),
            dtype="uint8",
            overflow="saturate",
        )
    yield Case("multiply", Array((37,), "complex64"), f32(2, 1))
    yield Case("multiply", Array((37,), "complex64"), 2j)
    yield Case("multiply", f32(37), f32(37), scale=0.3)
    yield Case("add", Array((37,), "bfloat16"), f32(37))
    for dtype, scale, rounding, overflow in [
        ("uint8", 1 / 255, "half_away", "saturate"),
        ("int8", 1 / 4, "half_even", "wrap"),
        ("int16", 2**-15, "zero", "saturate"),
        ("int32", 1 / 255, "half_even", "wrap"),
        ("int64", 1 / 255, "half_away", "wrap"),
        ("uint64", 1 / 2, "half_even", "saturate"),
    ]:
        yield Case(
            "multiply",
            Array((67,), dtype),
            Array((67,), dtype),
            scale=scale,
            rounding=rounding,
            overflow=overflow,
        )


def logic_cases():
    for name in ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]:
        yield Case(name, f32(131, view=".specials"), f32(2, 1))
        yield Case(name, Indices((67,), 3, "int8"), Indices((67,), 3, "int8", ".flip"))
    yield Case("less", Array((67,), "int64"), Array((67,), "uint64"))
    yield Case("greater", Array((67,), "uint8"), -1)
    for name in ("logical_and", "logical_or", "logical_xor"):
        yield Case(name, Array((67,), "bool"), Indices((67,), 2, "int32"))
    yield Case("logical_not", f32(131, view=".specials"))
    for name in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        yield Case(name, Array((67,), "int16"), Array((2, 1), "uint8"))
    for dtype in ("bool", "uint8", "int64"):
        yield Case("bitwise_not", Array((67,), dtype))
    for name in ("left_shift", "right_shift"):
        for dtype in ("int8", "uint32", "int64"):
            yield Case(name, Array((131,), dtype), Indices((131,), 70, dtype))
    yield Case("where", Array((67,), "bool"), f32(3, 1), f32(67))
    yield Case("where", f32(67), Array((67,), "int8"), 5)
    yield Case("where", Array((67,), "bool"), Array((67,), "float16"), 0.5)
    yield Case("clip", f32(131, view=".specials"), -0.5, f32(2, 1, view=".positive"))
    yield Case("clip", Array((67,), "int8"), None, 9)
    yield Case("clip", Array((67,), "uint8"), 9, 300)


CASES = [*layout_cases(), *unary_cases(), *binary_cases(), *logic_cases()]
