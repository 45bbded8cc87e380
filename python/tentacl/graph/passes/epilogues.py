"""Lets a product add a residual and apply an activation while its sums are in registers."""

from tentacl.graph.fusion import Fusion
from tentacl.graph.graph import Graph, Node
from tentacl.graph.passes.products import PRODUCTS, ends_in_sums
from tentacl.graph.value import Value


def _epilogue(fusion: Fusion, sums: Value) -> Fusion | None:
    inputs = [sums, *(x for x in fusion.inputs if x is not sums)]
    widens = sums.dtype.itemsize < 4
    values = [*inputs, *(member.result for member in fusion.members)]
    if widens and any(x.dtype != sums.dtype for x in values):
        return None
    if widens and any("dtype" in member.parameters for member in fusion.members):
        return None
    epilogue = Fusion(inputs, fusion.members, widens)
    return epilogue if epilogue.chain.is_epilogue else None


def fuse_epilogues(graph: Graph) -> None:
    positions = {node: position for position, node in enumerate(graph.nodes)}

    def rule(node: Node) -> Value | None:
        if node.op != "elementwise" or node.fusion is None or len(node.operands) > 2:
            return None
        # The chain knows its inputs by the values that they were before this pass.
        known_as = dict(zip(node.operands, node.fusion.inputs, strict=True))
        products = [graph.private_producer(x, *PRODUCTS) for x in node.operands]
        candidates = [p for p in products if p and ends_in_sums(p) and p.fusion is None]
        # The later of two products, so that no value has to live longer.
        for product in sorted(candidates, key=positions.__getitem__, reverse=True):
            if epilogue := _epilogue(node.fusion, known_as[product.result]):
                residual = [x for x in node.operands if x is not product.result]
                operands = (*product.operands, *residual)
                result = Value(graph, node.result.shape, node.result.dtype)
                graph.append(
                    Node(product.op, operands, product.parameters, (result,), None, epilogue)
                )
                return result
        return None

    graph.rewrite(rule)
