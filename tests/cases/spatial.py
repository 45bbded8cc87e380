"""Cases for convolutions, pooling and resizing."""

import tentacl as tc
from cases.spec import Array, Case, f32


def conv(layout, image, outputs, kernel, dtype="float32", bias=True, name="conv2d", **parameters):
    n, h, w, c = image
    inputs = 1 if name == "depthwise_conv2d" else c // parameters.get("groups", 1)
    if layout == "NCHW":
        shapes = [(n, c, h, w), (outputs, inputs, *kernel)]
    elif name == "depthwise_conv2d":
        shapes = [image, (1, *kernel, outputs)]
    else:
        shapes = [image, (outputs, *kernel, inputs)]
    shapes += [(outputs,)] * bias
    return Case(name, *(Array(shape, dtype) for shape in shapes), layout=layout, **parameters)


def depthwise(*args, **kwargs):
    return conv(*args, name="depthwise_conv2d", **kwargs)


def pool(name, layout, image, kernel, dtype="float32", view="", **parameters):
    n, h, w, c = image
    shape = image if layout == "NHWC" else (n, c, h, w)
    return Case(name, Array(shape, dtype, view), kernel, layout=layout, **parameters)


def convolution_cases(layout):
    leaky = tc.Activation("leaky_relu", slope=0.2)
    yield conv(layout, (1, 9, 8, 16), 20, (3, 3), padding=1, activation="relu")
    yield conv(layout, (2, 11, 13, 3), 8, (7, 7), stride=2, padding=3, activation=leaky)
    yield conv(layout, (2, 6, 6, 8), 12, (1, 1), activation="relu6")
    yield conv(layout, (2, 7, 7, 8), 5, (1, 1), stride=2, padding="same", bias=False)
    yield conv(layout, (1, 4, 5, 4), 3, (1, 1), padding=2)
    yield conv(
        layout, (1, 10, 21, 5), 7, (2, 3), stride=(3, 2), dilation=(2, 3), padding=((0, 2), (4, 1))
    )
    yield conv(layout, (2, 8, 8, 12), 6, (3, 3), groups=3, padding="same", stride=2)
    yield conv(layout, (1, 5, 5, 8), 8, (3, 1), groups=2, padding=(1, 0))
    yield conv(layout, (3, 4, 4, 6), 9, (4, 4), padding="valid")
    yield conv(layout, (1, 9, 9, 1), 4, (3, 3))
    yield conv(layout, (1, 9, 9, 4), 1, (3, 3), activation="sigmoid")
    yield conv(layout, (1, 2, 2, 3), 2, (3, 3), padding=1000, stride=500)
    yield conv(layout, (0, 5, 5, 3), 4, (3, 3))
    yield conv(layout, (1, 5, 5, 0), 4, (3, 3), activation="relu")
    yield conv(layout, (1, 6, 6, 4), 4, (3, 3), groups=4, padding=1)
    for dtype in ("float64", "float16", "int32"):
        yield conv(layout, (1, 6, 7, 5), 9, (3, 3), dtype, padding=1, activation="relu")
    yield conv(
        layout, (2, 15, 14, 130), 140, (3, 3), padding=1, activation="hardswish", small=False
    )
    yield conv(layout, (1, 56, 56, 24), 64, (3, 3), padding=1, small=False)
    yield depthwise(layout, (1, 9, 10, 20), 20, (3, 3), padding=1, activation="relu6")
    yield depthwise(layout, (2, 11, 38, 3), 3, (5, 5), stride=2, padding="same", activation=leaky)
    yield depthwise(layout, (1, 5, 5, 4), 4, (3, 3), dilation=2, padding=2, bias=False)
    yield depthwise(layout, (1, 8, 9, 5), 15, (2, 3), stride=(1, 3), padding=((1, 0), (0, 2)))
    yield depthwise(layout, (1, 6, 6, 8), 8, (3, 3), "float64", padding=1)
    yield depthwise(layout, (1, 6, 6, 8), 8, (3, 3), "float16", padding=1)
    yield depthwise(layout, (1, 6, 6, 3), 3, (3, 3), "int32", padding=1)
    yield depthwise(layout, (1, 3, 3, 2), 2, (3, 3), dilation=400, padding=400, small=False)
    yield depthwise(layout, (2, 301, 260, 16), 16, (3, 3), padding=1, small=False)


def strided_convolution_cases():
    yield Case("conv2d", f32(2, 6, 7, 9, view=".nhwc"), f32(5, 6, 3, 3, view=".nhwc"), f32(5))
    yield Case("conv2d", f32(2, 7, 9, 8, view=".nchw"), f32(5, 8, 3, 3), layout="NCHW")
    yield Case(
        "conv2d", f32(4, 6, 6, 1, view=".T"), f32(3, 2, 2, 4, view=".flip"), f32(3, view=".flip")
    )
    yield Case("conv2d", f32(1, 8, 8, 4, view=".specials"), f32(6, 3, 3, 4), padding=1)
    yield Case("conv2d", Array((1, 6, 6, 3), "uint8"), f32(4, 3, 3, 3), Array((4,), "float64"))
    yield Case("depthwise_conv2d", f32(1, 6, 6, 16, view=".every2"), f32(1, 3, 3, 8, view=".flip"))


def pooling_cases(layout):
    for name in ("max_pool2d", "avg_pool2d"):
        yield pool(name, layout, (2, 8, 9, 20), 2)
        yield pool(name, layout, (1, 13, 37, 4), 3, stride=2, padding=1, view=".specials")
        yield pool(
            name, layout, (1, 10, 11, 3), (3, 2), stride=(2, 3), padding=(1, 0), ceil_mode=True
        )
        yield pool(name, layout, (1, 9, 9, 8), 3, stride=1, dilation=2, padding="same")
        yield pool(name, layout, (2, 7, 7, 40), 7)
        yield pool(name, layout, (0, 4, 4, 2), 2)
        for dtype in ("float64", "float16", "int8"):
            yield pool(name, layout, (1, 6, 7, 4), 3, dtype, stride=2, padding=1)
        yield pool(name, layout, (1, 112, 112, 24), 3, stride=2, padding=1, small=False)
    yield pool(
        "avg_pool2d",
        layout,
        (1, 8, 8, 4),
        3,
        stride=2,
        padding=1,
        count_include_pad=False,
        ceil_mode=True,
    )
    for dtype in ("uint8", "int16", "uint32", "int64", "bool"):
        yield pool("max_pool2d", layout, (1, 5, 6, 3), 2, dtype, padding=((0, 1), (1, 0)))


def other_convolution_cases(layout):
    def shaped(count, channels, *spatial):
        return Array(
            (count, channels, *spatial) if layout == "NCHW" else (count, *spatial, channels)
        )

    yield Case(
        "conv1d",
        shaped(2, 6, 20),
        shaped(4, 3, 5),
        f32(4),
        stride=2,
        padding=2,
        groups=2,
        layout=layout,
    )
    yield Case(
        "conv1d",
        shaped(1, 4, 20),
        shaped(4, 1, 3),
        dilation=3,
        padding="same",
        groups=4,
        layout=layout,
    )
    yield Case(
        "conv3d",
        shaped(2, 3, 5, 6, 7),
        shaped(4, 3, 3, 2, 3),
        f32(4),
        padding=1,
        activation="relu",
        layout=layout,
    )
    yield Case(
        "conv3d",
        shaped(1, 4, 7, 4, 4),
        shaped(6, 2, 2, 1, 1),
        stride=(2, 1, 2),
        padding=(3, 0, 0),
        dilation=2,
        groups=2,
        layout=layout,
    )

    def transposed(inputs, outputs, kernel, groups=1, **parameters):
        first, second = (inputs, outputs) if layout == "NCHW" else (outputs, inputs)
        operands = shaped(2, inputs, 3, 4), shaped(first, second // groups, *kernel), f32(outputs)
        return Case("conv_transpose2d", *operands, groups=groups, layout=layout, **parameters)

    yield transposed(4, 5, (5, 5), stride=2, padding=((1, 2), (1, 2)))
    yield transposed(4, 6, (3, 3), 2, stride=2, padding=1, output_padding=1, activation="relu")
    yield transposed(3, 3, (2, 2), 3, stride=2)
    yield transposed(
        2, 3, (3, 2), stride=(4, 3), dilation=(2, 1), padding="same", activation="sigmoid"
    )
    yield transposed(2, 3, (3, 3), padding=(2, 0))


def interpolation_cases(layout):
    def resize(image, *args, dtype="float32", **parameters):
        n, h, w, c = image
        return Case(
            "interpolate",
            Array(image if layout == "NHWC" else (n, c, h, w), dtype),
            *args,
            layout=layout,
            **parameters,
        )

    for mode in ("nearest", "bilinear"):
        yield resize((2, 5, 7, 8), (11, 37), mode=mode)
        yield resize((1, 9, 40, 3), scale_factor=(0.7, 0.45), mode=mode)
        yield resize((1, 4, 1, 4), (10, 3), mode=mode, align_corners=True)
        yield resize((1, 5, 6, 2), (7, 4), mode=mode, half_pixel=mode == "nearest")
        yield resize((1, 5, 6, 2), (1, 9), dtype="uint8", mode=mode)
    yield resize((1, 5, 6, 2), scale_factor=2, dtype="float64", mode="bilinear")


FAMILIES = (convolution_cases, other_convolution_cases, pooling_cases, interpolation_cases)
CASES = [
    *strided_convolution_cases(),
    *(case for family in FAMILIES for layout in ("NHWC", "NCHW") for case in family(layout)),
]
