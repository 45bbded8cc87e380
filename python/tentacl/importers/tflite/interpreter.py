"""Replays subgraphs, one operator after another."""

from collections.abc import Sequence
from functools import partial

from tentacl._core.errors import ModelError, UnsupportedError
from tentacl._core.native import find_custom
from tentacl.graph.value import Value
from tentacl.importers.replay import Replay
from tentacl.importers.tflite import (
    custom,
    elementwise,
    flow,
    indexing,
    layers,
    movement,
    recurrent,
    reduction,
)
from tentacl.importers.tflite.node import Content, Node, Table
from tentacl.importers.tflite.quantization import stored
from tentacl.importers.tflite.structure import File, Operator, Tensor
from tentacl.importers.tflite.variables import Handle, Variables

OPERATORS: Table = {
    kind: function
    for family in (custom, elementwise, flow, indexing, layers, movement, recurrent, reduction)
    for kind, function in family.OPERATORS.items()
}

_OPTIONS_WITHOUT_EFFECT = {
    # These repeat what the tensors' shapes and dtypes say.
    *("depth_multiplier", "num", "num_splits", "values_count"),
    *("in_data_type", "out_data_type", "out_type", "output_type"),
    # These choose among LiteRT's approximations of one result.
    *("asymmetric_quantize_inputs", "pot_scale_int16", "quantized_bias_type"),
}


def refusal_of(operator: Operator) -> str | None:
    """Return why an operator cannot run, if that shows before it is replayed."""
    if operator.kind not in OPERATORS and not find_custom(operator.kind):
        is_flex = operator.kind.startswith("Flex")
        return "it needs TensorFlow itself" if is_flex else "it is not implemented"
    reasons = (x.unsupported for x in (operator, *operator.inputs, *operator.outputs) if x)
    return next(filter(None, reasons), None)


class Interpreter:
    def __init__(self, file: File, replay: Replay, root: int) -> None:
        self.file, self.replay = file, replay
        self.variables: Variables = Variables(file, replay, root)
        # Each constant has one value, however often its subgraph runs, so that it is packed once.
        self.dequantized: dict[tuple[Value, Tensor], Value] = {}
        self._constants: dict[Tensor, Value] = {}

    def run(self, index: int, inputs: Sequence[Content]) -> list[Content]:
        """Return a subgraph's outputs."""
        subgraph = self.file.subgraphs[index]
        if len(inputs) != len(subgraph.inputs):
            raise ModelError(
                f"subgraph {index} takes {len(subgraph.inputs)} inputs, but gets {len(inputs)}"
            )
        contents = dict(zip(subgraph.inputs, inputs, strict=True))

        def read(tensor: Tensor) -> Content:
            return contents[tensor] if tensor in contents else self._unwritten(tensor)

        for operator in subgraph.operators:
            given = [read(x) if x else None for x in operator.inputs]
            results = None
            is_ready = all(y is not None for x, y in zip(operator.inputs, given, strict=True) if x)
            if is_ready and not refusal_of(operator):
                name = operator.outputs[0].name if operator.outputs else ""
                results = self.replay.attempt(
                    operator.kind, name, partial(self._apply, Node(self, operator, given))
                )
            if results is None:
                results = [None] * len(operator.outputs)
                self.replay.operator_budget.spend(1)
                self._spoil_variables(operator, given)
            contents.update(zip(operator.outputs, results, strict=True))
        return list(map(read, subgraph.outputs))

    def _unwritten(self, tensor: Tensor) -> Content:
        if tensor.unsupported:
            return None
        if tensor.is_variable:
            return self.variables.read(tensor)
        if tensor not in self._constants:
            self._constants[tensor] = self.replay.constant(tensor.data)
        return self._constants[tensor]

    def _spoil_variables(self, operator: Operator, given: Sequence[Content]) -> None:
        """Later reads of what a failed operator would have assigned are skipped, not refused."""
        targets = self.variables.written_by(*operator.subgraphs.values())
        targets += [x for x in given if isinstance(x, Handle)]
        self.variables.current |= dict.fromkeys(targets)

    def _apply(self, node: Node) -> list[Content] | None:
        made = OPERATORS.get(node.operator.kind, custom.run_registered)(node)
        if unused := node.options.keys() - node.used_options - _OPTIONS_WITHOUT_EFFECT:
            raise UnsupportedError(f"the option {min(unused)} is not implemented")
        if made is None:
            return None
        results = made if type(made) in (list, tuple) else [made]
        outputs = node.operator.outputs
        if len(results) != len(outputs):
            raise ValueError(f"it has {len(outputs)} outputs, but gives {len(results)}")
        for result, tensor in zip(results, outputs, strict=True):
            if result is not None and isinstance(result, Handle) != tensor.is_resource:
                raise TypeError(f"output {tensor.name!r} has the wrong type")
        return [
            x if x is None or isinstance(x, Handle) else stored(x, tensor)
            for x, tensor in zip(results, outputs, strict=True)
        ]
