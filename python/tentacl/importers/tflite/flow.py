"""Operators that run subgraphs, and those on resource variables."""

from collections.abc import Sequence
from typing import Any

from tentacl._core.errors import UnsupportedError
from tentacl.graph.value import Value
from tentacl.importers.control import Outputs, branch, holds, loop
from tentacl.importers.tflite.node import Content, Node, Table
from tentacl.importers.tflite.variables import Handle, handle_of


def _run(node: Node, role: str, inputs: Sequence[Content]) -> list[Content]:
    return node.interpreter.run(node.operator.subgraphs[role], inputs)


def _values(contents: Sequence[Content]) -> list[Value | None]:
    return [x for x in contents if not isinstance(x, Handle)]


class _Threading:
    """Passes the variables that an operator's subgraphs change as further inputs and outputs."""

    def __init__(self, node: Node) -> None:
        self._variables = node.interpreter.variables
        self._changed = self._variables.written_by(*node.operator.subgraphs.values())
        self._outside = dict(self._variables.current)

    def after(self, values: Outputs) -> list[Value | None]:
        """Return the values, and then those that the variables have now."""
        return [*values, *map(self._variables.read, self._changed)]

    def restore(self, values: Outputs) -> list[Value | None]:
        """The inverse: set the variables, and return the rest."""
        count = len(values) - len(self._changed)
        changes = dict(zip(self._changed, values[count:], strict=True))
        self._variables.current = self._outside | changes
        return list(values[:count])


def _if(node: Node) -> Any:
    condition, inputs = node.raw(0).reshape(()), node.inputs[1:]
    if condition.constant is not None:
        return _run(node, "then" if condition.constant else "else", inputs)
    if any(tensor.is_resource for tensor in node.operator.outputs):
        raise UnsupportedError("a result must not be a resource")
    threading = _Threading(node)
    before = threading.after([])

    def side(role: str) -> Outputs:
        threading.restore(before)
        return threading.after(_values(_run(node, role, inputs)))

    results = branch(node.replay, condition, lambda: side("then"), lambda: side("else"))
    return None if results is None else threading.restore(results)


def _condition(node: Node, contents: Sequence[Content]) -> Value | None:
    (result,) = _values(_run(node, "cond", contents))
    return None if result is None else result.reshape(())


def _while(node: Node) -> Any:
    """While its condition is constant it is unrolled, to run as one plan."""
    contents, replay = list(node.inputs), node.replay
    with replay.looping():
        condition = _condition(node, contents)
        while condition is not None and holds(condition) and replay.may_unroll:
            replay.operator_budget.spend(1)  # Its subgraphs may be empty.
            contents = _run(node, "body", contents)
            if any(x is None for x in contents):
                return None
            condition = _condition(node, contents)
        if condition is None:
            return None
        if condition.constant is not None and not condition.constant:
            return contents
        return _loop(node, condition, contents)


def _loop(node: Node, condition: Value, contents: Sequence[Content]) -> Any:
    threading = _Threading(node)

    def with_handles(values: Outputs) -> list[Content]:
        rest = iter(threading.restore(values))
        return [x if isinstance(x, Handle) else next(rest) for x in contents]

    def body(_: Value, carried: Sequence[Value]) -> Outputs:
        results = _run(node, "body", with_handles(carried))
        for before, after in zip(contents, results, strict=True):
            if isinstance(before, Handle) and after is not None and after != before:
                raise UnsupportedError("a resource must stay the same from trip to trip")
        return [_condition(node, results), *threading.after(_values(results))]

    given = threading.after(_values(contents))
    carried = [x for x in given if x is not None]
    results = (
        loop(node.replay, None, condition, carried, body) if len(carried) == len(given) else None
    )
    return None if results is None else with_handles(results)


def _call_once(node: Node) -> Any:
    with node.interpreter.variables.initializing():
        _run(node, "init", [])
    return []


def _composite(node: Node) -> Any:
    # The decomposition has all the meaning of the name and the attributes.
    node.options.clear()
    return _run(node, "decomposition", node.inputs)


def _var_handle(node: Node) -> Handle:
    node.used_options |= {"container", "shared_name"}
    return handle_of(node.operator)


def _handle(node: Node) -> Handle:
    if not isinstance(handle := node.inputs[0], Handle):
        raise TypeError("its first input is not a resource")
    return handle


def _assign_variable(node: Node) -> Any:
    node.interpreter.variables.current[_handle(node)] = node.raw(1)
    return []


OPERATORS: Table = {
    "ASSIGN_VARIABLE": _assign_variable,
    "CALL_ONCE": _call_once,
    "IF": _if,
    "READ_VARIABLE": lambda node: node.interpreter.variables.read(_handle(node)),
    "STABLEHLO_COMPOSITE": _composite,
    "VAR_HANDLE": _var_handle,
    "WHILE": _while,
}
