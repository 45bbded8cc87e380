"""Seeded random functions of tentacl's operators, for arrays and traced values alike."""

import numpy as np

import tentacl as tc


class Program:
    """Each step is a function of earlier values. It is drawn while running on sample arrays."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.layout = "NCHW" if rng.random() < 0.5 else "NHWC"
        self.channels = self.layout.index("C")
        self.shape = tuple({"N": 2, "H": 6, "W": 5, "C": 4}[axis] for axis in self.layout)
        self.values = self.inputs(2)
        self.steps = []
        makers = [getattr(self, name) for name in dir(self) if name.startswith("draw_")]
        while len(self.steps) < 24:
            self.pick(makers)()
        count = len(self.values)
        self.outputs = [count - 1, *rng.integers(0, count, rng.integers(0, 5)).tolist()]

    def inputs(self, batch):
        return [self.weights(batch, *self.shape[1:]) * 2 for _ in range(2)]

    def __call__(self, *inputs):
        values = list(inputs)
        for function, operands in self.steps:
            values.append(function(*[values[i] for i in operands]))
        return tuple(values[i] for i in self.outputs)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def weights(self, *shape):
        return (self.rng.standard_normal(shape) / 2).astype("float32")

    def operand(self, suits=lambda x: True):
        """The position of a value that depends on the inputs; most often the newest."""
        options = [i for i, x in enumerate(self.values) if x.ndim == 4 and suits(x)]
        return options[-1] if self.rng.random() < 0.65 else self.pick(options)

    def batched(self):
        return self.operand(lambda x: x.shape[0] == 2)

    def add(self, function, *operands):
        self.steps.append((function, operands))
        self.values.append(function(*[self.values[i] for i in operands]))
        return len(self.values) - 1

    def per_channel(self, x):
        shape = [1] * 4
        shape[self.channels] = x.shape[self.channels]
        return self.weights(*shape)

    def draw_constant(self):
        constant = self.weights(3, 2)
        self.add(lambda: constant)

    def draw_unary(self):
        self.add(self.pick([tc.relu, tc.tanh, tc.negative, tc.relu6, tc.hardswish]), self.batched())

    def draw_binary(self):
        a = self.batched()
        b = self.operand(lambda x: x.shape == self.values[a].shape)
        b = self.pick(
            [b, *(i for i, x in enumerate(self.values) if x.shape == self.values[a].shape)]
        )
        self.add(self.pick([tc.add, tc.add, tc.subtract, tc.maximum]), a, b)

    def draw_scale_or_shift(self):
        a = self.batched()
        other = self.pick([0.5, self.per_channel(self.values[a])])
        function = self.pick([tc.add, tc.subtract, tc.multiply])
        self.add(self.pick([lambda x: function(x, other), lambda x: function(other, x)]), a)

    def draw_batch_norm(self):
        a = self.batched()
        mean, variance, weight, bias = self.weights(4, self.values[a].shape[self.channels])
        self.add(
            lambda x: tc.batch_norm(x, mean, variance**2 + 1, weight, bias, layout=self.layout), a
        )

    def convolve(self, a, outputs=None, padding="same"):
        inputs, size = self.values[a].shape[self.channels], self.pick([1, 3])
        weight = self.weights(outputs or self.pick([3, 4, 8]), size, size, inputs)
        weight /= np.sqrt(weight[0].size) / 2
        weight = weight.transpose(0, 3, 1, 2).copy() if self.layout == "NCHW" else weight
        bias = self.pick([None, self.weights(len(weight))])
        return self.add(
            lambda x: tc.conv2d(x, weight, bias, padding=padding, layout=self.layout), a
        )

    def draw_convolution(self):
        self.convolve(self.batched())

    def draw_residual(self):
        a = self.batched()
        channels = self.values[a].shape[self.channels]
        inner = self.convolve(a) if self.rng.random() < 0.7 else a
        self.add(lambda x, y: tc.relu(tc.add(x, y)), self.convolve(inner, channels), a)

    def draw_padded_convolution(self):
        widths = [(0, 0) if axis in "NC" else (1, 2) for axis in self.layout]
        if self.values[a := self.batched()].size < 2000:
            self.convolve(self.add(lambda x: tc.pad(x, widths), a), padding=self.pick([0, 1]))

    def draw_linear(self):
        a = self.batched()
        weight, bias = self.weights(self.values[a].shape[-1], 5), self.weights(5)
        self.add(lambda x: tc.add(tc.matmul(x, weight), bias), a)

    def draw_pool(self):
        self.add(
            lambda x: tc.max_pool2d(x, 3, stride=1, padding=1, layout=self.layout), self.batched()
        )

    def draw_concatenation(self):
        a, axis = self.batched(), self.pick([1, 2, 3, -1])
        rest = np.delete(self.values[a].shape, axis).tolist()
        fitting = [
            i
            for i, x in enumerate(self.values)
            if x.ndim == 4 and np.delete(x.shape, axis).tolist() == rest and x.size < 2000
        ]
        if a in fitting:
            others = [self.pick(fitting) for _ in range(self.pick([1, 2]))]
            self.add(
                lambda *pieces: tc.concatenate(pieces, axis), *self.rng.permutation([a, *others])
            )

    def draw_transpose(self):
        order = (0, *self.rng.permutation([1, 2, 3]).tolist())
        self.add(lambda x: tc.transpose(x, order), self.batched())

    def draw_reshape(self):
        a = self.batched()
        _, *sizes = self.values[a].shape
        shape = self.pick([sizes[::-1], [sizes[0] * sizes[1], 1, sizes[2]], sizes])
        self.add(lambda x: tc.reshape(x, (-1, *shape)), a)

    def draw_slice(self):
        a, axis = self.batched(), self.pick([1, 2, 3])
        if self.values[a].shape[axis] > 2:
            part = self.pick([slice(1, None), slice(None, None, -1), slice(None, None, 2)])
            self.add(lambda x: x[(*[slice(None)] * axis, part)], a)

    def draw_reduction(self):
        axis = self.pick([1, 2, 3])
        self.add(lambda x: tc.subtract(x, tc.mean(x, axis, keepdims=True)), self.batched())
