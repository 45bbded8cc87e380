"""ResNet-50 with random weights, layer by layer as frameworks write it: NCHW and unfused."""

import numpy as np

import tentacl as tc


def resnet50(width=64, functions=tc, convert=lambda array: array):
    """`functions` has tentacl's names; `convert` turns each weight into its kind of tensor."""
    rng = np.random.default_rng(0)

    def layer(inputs, outputs, size, stride=1):
        shape = (outputs, inputs, size, size)
        weight = convert(rng.standard_normal(shape, "float32") / (size * inputs**0.5))
        mean, bias = map(convert, rng.standard_normal((2, outputs), "float32") / 10)
        variance, scale = map(convert, rng.random((2, outputs), "float32") + 0.5)
        return lambda x: functions.batch_norm(
            functions.conv2d(x, weight, stride=stride, padding=size // 2, layout="NCHW"),
            *(mean, variance, scale, bias),
            layout="NCHW",
        )

    def block(inputs, inner, stride):
        a, b, c = (
            layer(inputs, inner, 1),
            layer(inner, inner, 3, stride),
            layer(inner, 4 * inner, 1),
        )
        shortcut = layer(inputs, 4 * inner, 1, stride) if inputs != 4 * inner else lambda x: x
        relu = functions.relu
        return lambda x: relu(c(relu(b(relu(a(x))))) + shortcut(x))

    stem, blocks, channels = layer(3, width, 7, 2), [], width
    for stage, depth in enumerate([3, 4, 6, 3]):
        for index in range(depth):
            blocks.append(block(channels, width << stage, 2 if stage and not index else 1))
            channels = 4 * width << stage
    weight = convert(rng.standard_normal((1000, channels), "float32") / channels**0.5)

    def forward(x):
        x = functions.max_pool2d(functions.relu(stem(x)), 3, stride=2, padding=1, layout="NCHW")
        for each in blocks:
            x = each(x)
        return functions.linear(functions.mean(x, (2, 3)), weight)

    return forward
