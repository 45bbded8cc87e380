"""Well-known image models as ONNX files, as PyTorch exports them, but with random weights."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper


class Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.weights: list[Any] = []
        self.channels = {"image": 3}
        self.rng = np.random.default_rng(0)

    def constant(self, array: Any) -> str:
        self.weights.append(numpy_helper.from_array(np.float32(array), f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        self.channels[name] = self.channels[inputs[0]]
        return name

    def layer(self, op: str, x: str, shape: tuple[int, ...], **attributes: Any) -> str:
        weight = self.rng.standard_normal(shape, "float32") / np.sqrt(np.prod(shape[1:]))
        bias = self.rng.standard_normal(shape[0]) / 10
        name = self.node(op, x, self.constant(weight), self.constant(bias), **attributes)
        self.channels[name] = shape[0]
        return name

    def conv(self, x: str, outputs: int, size: int = 1, stride: int = 1, groups: int = 1) -> str:
        shape = (outputs, self.channels[x] // groups, size, size)
        return self.layer(
            "Conv", x, shape, pads=[size // 2] * 4, strides=[stride] * 2, group=groups
        )

    def classifier(self, x: str) -> bytes:
        features = self.node("Flatten", self.node("GlobalAveragePool", x))
        scores = self.layer("Gemm", features, (1000, self.channels[x]), transB=1)
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 224, 224])
        result = helper.make_tensor_value_info(scores, TensorProto.FLOAT, ["batch", 1000])
        graph = helper.make_graph(self.nodes, "model", [image], [result], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())


def resnet(depths: list[int], bottleneck: bool) -> bytes:
    net = Builder()
    x = net.node("Relu", net.conv("image", 64, 7, 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(depths):
        for block in range(depth):
            width, stride = 64 << stage, 2 if stage and not block else 1
            y = net.node("Relu", net.conv(x, width)) if bottleneck else x
            y = net.node("Relu", net.conv(y, width, 3, stride))
            y = net.conv(y, 4 * width) if bottleneck else net.conv(y, width, 3)
            if net.channels[y] != net.channels[x]:
                x = net.conv(x, net.channels[y], 1, stride)
            x = net.node("Relu", net.node("Add", y, x))
    return net.classifier(x)


def mobilenet_v2() -> bytes:
    net = Builder()

    def relu6(x: str) -> str:
        return net.node("Clip", x, net.constant(0), net.constant(6))

    x = relu6(net.conv("image", 32, 3, 2))
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for outputs, count, stride in stages:
        for block in range(count):
            y = x if outputs == 16 else relu6(net.conv(x, 6 * net.channels[x]))
            width = net.channels[y]
            y = net.conv(relu6(net.conv(y, width, 3, 1 if block else stride, width)), outputs)
            x = net.node("Add", x, y) if block else y
    return net.classifier(relu6(net.conv(x, 1280)))


MODELS = {
    "ResNet-18": lambda: resnet([2, 2, 2, 2], bottleneck=False),
    "ResNet-50": lambda: resnet([3, 4, 6, 3], bottleneck=True),
    "MobileNetV2": mobilenet_v2,
}
