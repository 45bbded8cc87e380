"""One entry point of a TFLite file."""

from collections import Counter
from collections.abc import Sequence

from tentacl._core.errors import ModelError
from tentacl.graph.value import Value
from tentacl.importers.replay import Declared, Replay
from tentacl.importers.tflite.interpreter import Interpreter, refusal_of
from tentacl.importers.tflite.parsing import parse
from tentacl.importers.tflite.structure import File, Signature, Tensor


def _by_name(tensors: Sequence[Tensor], role: str) -> dict[str, Tensor]:
    """A file need not name its tensors, or name them differently."""
    named: dict[str, Tensor] = {}
    for position, tensor in enumerate(tensors):
        name = tensor.name or f"{role}_{position}"
        while name in named:
            name += f"_{position}"
        named[name] = tensor
    return named


def _entry_point(file: File, signature: str | None) -> Signature:
    if signature is None:
        first = file.subgraphs[0]
        return Signature(0, _by_name(first.inputs, "input"), _by_name(first.outputs, "output"))
    if signature not in file.signatures:
        known = ", ".join(map(repr, file.signatures)) or "none"
        raise ValueError(f"signature is {signature!r}, but the model has {known}")
    return file.signatures[signature]


def _declared(tensors: dict[str, Tensor]) -> list[Declared]:
    return [Declared(name, x.signature, x.dtype) for name, x in tensors.items()]


class TFLiteSource:
    """With no signature it is the first subgraph, whose inputs and outputs have tensors' names."""

    def __init__(self, data: bytes, signature: str | None = None) -> None:
        self._file, self.weight_bytes = parse(data), len(data)
        self._entry = entry = _entry_point(self._file, signature)
        subgraph = self._file.subgraphs[entry.subgraph]
        if not entry.outputs:
            raise ModelError("it has no output")
        if set(entry.inputs.values()) != set(subgraph.inputs) or not all(
            x in subgraph.outputs for x in entry.outputs.values()
        ):
            raise ModelError(f"signature {signature!r} does not match its subgraph")
        self.inputs, self.outputs = _declared(entry.inputs), _declared(entry.outputs)

    def operators(self) -> Counter[str]:
        return Counter(operator.kind for operator in self._file.operators(self._entry.subgraph))

    def replay(self, replay: Replay) -> Sequence[Value | None]:
        index, inputs, outputs = self._entry
        for operator in self._file.operators(index):
            if reason := refusal_of(operator):
                replay.refuse(operator.kind, reason)
        for role, tensors in (("input", inputs), ("output", outputs)):
            for tensor in tensors.values():
                if tensor.unsupported or tensor.is_resource:
                    replay.refuse(role, tensor.unsupported or "it must not be a resource")

        subgraph, interpreter = self._file.subgraphs[index], Interpreter(self._file, replay, index)
        given = {tensor: replay.inputs[name] for name, tensor in inputs.items()}
        results = interpreter.run(index, [given[tensor] for tensor in subgraph.inputs])
        replay.attempt("ASSIGN_VARIABLE", "", interpreter.variables.keep)
        made = dict(zip(subgraph.outputs, results, strict=True))
        return [x if isinstance(x := made[tensor], Value) else None for tensor in outputs.values()]
