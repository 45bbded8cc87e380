"""Cases for matrix products, attention and the Fourier transform."""

from cases.spec import Array, Case, f32


def matmul_cases():
    for rows, depth, columns in [
        (1, 1, 1), (5, 7, 3), (6, 16, 64), (7, 33, 65), (13, 8, 15), (36, 20, 132), (1, 70, 90),
        (2, 600, 5), (50, 70, 1), (2, 0, 3), (0, 4, 3),
    ]:  # fmt: skip
        yield Case("matmul", f32(rows, depth), f32(depth, columns))
    for a in (f32(2, 12, 8), f32(2, 8, 12, view=".mT")):
        for b in (f32(2, 8, 20), f32(2, 20, 8, view=".mT")):
            yield Case("matmul", a, b)
    yield Case("matmul", f32(2, 3, 8), f32(2, 5, 8, view=".mT"))
    yield Case("matmul", f32(19, 17, view=".T"), f32(21, 19, view=".T"))
    yield Case("matmul", f32(9, 22, view=".every2"), f32(11, 18, view=".flip"))
    yield Case("matmul", f32(40), f32(40))
    yield Case("matmul", f32(7), f32(2, 7, 3))
    yield Case("matmul", f32(2, 3, 7), f32(7))
    yield Case("matmul", f32(3, 4, 5, 6), f32(6, 7))
    yield Case("matmul", f32(2, 1, 3, 4, 5), f32(3, 1, 5, 6))
    yield Case("matmul", f32(2, 1, 2, 1, 3, 4), f32(2, 1, 2, 4, 2))
    yield Case("matmul", f32(12, 11, view=".specials"), f32(11, 13))
    for dtype in ("float64", "float16", "int8", "int32", "uint64", "bool"):
        yield Case("matmul", Array((14, 9), dtype), Array((9, 35), dtype))
    yield Case("matmul", Array((5, 9), "uint8"), f32(9, 4))
    yield Case("matmul", f32(257, 1100), f32(1100, 600), small=False)
    yield Case("matmul", f32(300, 256), f32(520, 256, view=".T"), small=False)
    yield Case("matmul", f32(3, 70_000), f32(70_000, 2), small=False)
    yield Case("matmul", f32(2000, 3, 3), f32(2000, 3, 3), small=False)
    yield Case("linear", f32(1, 100), f32(30, 100), f32(30), activation="relu")
    yield Case("linear", f32(2, 7, 36), f32(68, 36), f32(68), activation="gelu")
    yield Case("linear", f32(2, 64), f32(9, 64), f32(18, view=".every2"), activation="sigmoid")
    yield Case("linear", f32(20, 40), f32(1, 40), f32(1), activation="relu6")
    yield Case("linear", f32(5), f32(3, 5))
    yield Case("linear", f32(4, 0), f32(3, 0), f32(3), activation="relu")
    yield Case("linear", Array((4, 9), "int8"), Array((6, 9), "int8"), activation="relu")
    yield Case("linear", f32(70, 700), f32(300, 700), f32(300), activation="silu", small=False)

    yield Case("linear", f32(3, 20), Array((9, 20), "bfloat16"))
    yield Case("linear", f32(2, 600_000), f32(3, 600_000), f32(3), activation="relu", small=False)


def einsum_cases():
    for subscripts, shapes in {
        "ij,jk": [(5, 6), (6, 7)],
        "bhqd,bhkd->bhqk": [(2, 3, 4, 8), (2, 3, 5, 8)],
        "ij,ij->i": [(5, 6), (5, 6)],
        "i,j->ji": [(5,), (6,)],
        "ii": [(5, 5)],
        "iji->ji": [(4, 3, 4)],
        "ba": [(2, 3)],
        "...ij,...jk->...ki": [(2, 1, 3, 4), (5, 4, 6)],
        "abc,cd,de,f->ea": [(2, 3, 4), (4, 5), (5, 6), (7,)],
        "ijk,kjl->li": [(3, 1, 5), (5, 4, 2)],
        "ij, kj -> ik": [(2, 0), (3, 0)],
        ",i": [(), (3,)],
    }.items():
        yield Case("einsum", subscripts, *map(Array, shapes))
    yield Case("einsum", "ij,j", Array((4, 5), "int8"), Array((5,), "int8"))


def attention_cases():
    name = "scaled_dot_product_attention"
    operands = f32(2, 3, 5, 8), f32(2, 3, 19, 8), f32(2, 1, 19, 4)
    yield Case(name, *operands)
    yield Case(name, *operands, Array((5, 1), "bool"), scale=0.7)
    yield Case(name, *operands, f32(3, 5, 19), is_causal=True)
    yield Case(name, *[Array((6, 4), "float16")] * 3, is_causal=True, scale=-1.0)
    yield Case(name, f32(3, 4), f32(0, 4), f32(0, 2))
    yield Case(name, f32(4200, 4), f32(4200, 4), f32(4200, 2), is_causal=True, small=False)


def fourier_cases():
    for size in (1, 2, 16, 15, 49, 67, 400):
        yield Case("rfft", f32(3, size))
    yield Case("rfft", f32(12, 2, 19), axis=0, norm="ortho")
    yield Case("rfft", f32(2, 10), 32)
    yield Case("rfft", Array((20,), "int16"), 8, norm="forward")
    yield Case("rfft", Array((2, 67), "float64"))
    yield Case("rfft", f32(0, 8))
    yield Case("rfft", f32(24, 2999), axis=0, small=False)
    yield Case("rfft", f32(2999, 30), small=False)
    for size in (729, 1024, 1458, 2048, 3000, 3888, 1031, 2**21):
        yield Case("rfft", f32(1 if size > 4000 else 18, size), small=False)
    yield Case("rfft", Array((6000,), "float64"), small=False)


CASES = [*matmul_cases(), *einsum_cases(), *attention_cases(), *fourier_cases()]
