"""The bodies by which the standard defines some operators in terms of others."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper

from tentacl._core.errors import UnsupportedError
from tentacl.graph.value import Value
from tentacl.importers.onnx.ir import Function, Graph, Node, Reader

_KINDS: dict[str, Any] = {"INT": int, "FLOAT": int | float, "STRING": str, "GRAPH": Graph}


def schema_of(node: Node, opsets: Mapping[str, int]) -> Any:
    try:
        return defs.get_schema(node.op, opsets.get(node.domain, 0), node.domain)
    except defs.SchemaError:
        return None


@lru_cache(1024)
def _attribute_types(op: str, domain: str, opset: int) -> dict[str, str]:
    schema = schema_of(Node(op, domain, "", (), (), {}), {domain: opset})
    return {name: each.type.name for name, each in schema.attributes.items()} if schema else {}


def check_attributes(node: Node, attributes: Mapping[str, Any], opsets: Mapping[str, int]) -> None:
    """Raise if one has another type than the standard gives it."""
    types = _attribute_types(node.op, node.domain, opsets.get(node.domain, 0))
    for name in attributes.keys() & types.keys():
        value, kind = attributes[name], types[name].removesuffix("S")
        is_list = kind != types[name]
        if is_list != isinstance(value, tuple) or not all(
            isinstance(x, _KINDS.get(kind, np.ndarray)) for x in (value if is_list else [value])
        ):
            raise TypeError(f"the attribute {name!r} must have the type {types[name]}")


def has_body(node: Node, opsets: Mapping[str, int]) -> bool:
    schema = schema_of(node, opsets)
    has_any = schema and (schema.has_function or schema.has_context_dependent_function)
    return bool(has_any) and not node.graphs


def _type_of(value: Any) -> bytes:
    if not isinstance(value, Value):
        return b""
    shape = [size if isinstance(size, int) else None for size in value.shape]
    code = helper.np_dtype_to_tensor_dtype(value.dtype)
    return bytes(helper.make_tensor_type_proto(code, shape).SerializeToString())


def body_of(
    node: Node, attributes: Mapping[str, Any], inputs: Sequence[Any], opsets: Mapping[str, int]
) -> Function:
    """Return the body for these attributes and types of inputs."""
    schema, reader = schema_of(node, opsets), Reader()
    if unknown := sorted(attributes.keys() - schema.attributes.keys()):
        raise UnsupportedError(f"the attribute {unknown[0]!r} is unknown")

    def version_among(versions: Sequence[int]) -> int:
        return max((v for v in versions if v <= opsets[node.domain]), default=min(versions))

    if schema.has_context_dependent_function:
        call = helper.make_node(node.op, node.inputs, node.outputs, domain=node.domain)
        for name, value in attributes.items():
            kind = schema.attributes[name].type
            given = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            given = float(value) if kind.name == "FLOAT" else given
            call.attribute.append(helper.make_attribute(name, given, attr_type=kind.value))
        try:
            data = schema.get_context_dependent_function_with_opset_version(
                version_among(schema.context_dependent_function_opset_versions),
                call.SerializeToString(),
                list(map(_type_of, inputs)),
            )
        except (RuntimeError, onnx.shape_inference.InferenceError, defs.SchemaError) as error:
            raise ValueError(str(error)) from None
    else:
        data = schema.get_function_with_opset_version(version_among(schema.function_opset_versions))
    function = reader.function(onnx.FunctionProto.FromString(data))
    if not function.graph.nodes:
        raise UnsupportedError("the standard gives no body for these inputs and attributes")
    defaults = {
        name: reader.attribute(each.default_value)
        for name, each in schema.attributes.items()
        if each.default_value.name
    }
    return function._replace(defaults=defaults)
