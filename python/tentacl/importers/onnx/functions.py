"""The bodies by which the standard defines some operators in terms of others."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper

from tentacl._core.errors import UnsupportedError
from tentacl.graph.value import Value
from tentacl.importers.onnx.ir import Function, Node, Reader


def schema_of(node: Node, opsets: Mapping[str, int]) -> Any:
    try:
        return defs.get_schema(node.op, opsets.get(node.domain, 0), node.domain)
    except defs.SchemaError:
        return None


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
            given = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            kind = schema.attributes[name].type
            call.attribute.append(helper.make_attribute(name, given, attr_type=kind.value))
        data = schema.get_context_dependent_function_with_opset_version(
            version_among(schema.context_dependent_function_opset_versions),
            call.SerializeToString(),
            list(map(_type_of, inputs)),
        )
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
