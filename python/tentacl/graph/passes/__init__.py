"""Rewrites of a graph. Each is right for any sizes, so that they run once for a model."""

from typing import Literal

from tentacl.graph.graph import Graph
from tentacl.graph.passes.affine import fold_scales_and_shifts
from tentacl.graph.passes.attention import find_attention
from tentacl.graph.passes.batch_norm import expand_batch_norms
from tentacl.graph.passes.blocks import join_blocks
from tentacl.graph.passes.chains import fuse_elementwise_chains
from tentacl.graph.passes.constants import fold_constants
from tentacl.graph.passes.epilogues import fuse_epilogues
from tentacl.graph.passes.gelu import find_gelu
from tentacl.graph.passes.integer_sums import scale_integer_sums
from tentacl.graph.passes.layout import propagate_layouts
from tentacl.graph.passes.norms import find_norms
from tentacl.graph.passes.padding import fold_padding
from tentacl.graph.passes.precision import convert_products
from tentacl.graph.passes.quantized import use_integer_operators
from tentacl.graph.passes.requantization import separate_requantization
from tentacl.graph.passes.scalars import inline_scalars
from tentacl.graph.passes.siblings import merge_sibling_layers
from tentacl.graph.passes.subexpressions import merge_common_subexpressions
from tentacl.graph.passes.views import cancel_views

type Precision = Literal["float32", "float16"]


def optimize(graph: Graph, precision: Precision) -> None:
    """Dead nodes go after each pass."""
    fold_constants(graph, keep=("dequantize",))
    cancel_views(graph)
    merge_common_subexpressions(graph)
    use_integer_operators(graph)
    separate_requantization(graph)
    fold_constants(graph)
    scale_integer_sums(graph)
    inline_scalars(graph)
    find_norms(graph)
    find_gelu(graph)
    find_attention(graph)
    fold_padding(graph)
    if precision == "float32":
        convert_products(graph, "float16", "float32")
    fold_scales_and_shifts(graph)
    expand_batch_norms(graph)
    if precision == "float16":
        convert_products(graph, "float32", "float16")
    merge_sibling_layers(graph)
    fuse_elementwise_chains(graph)
    fuse_epilogues(graph)
    propagate_layouts(graph)
    join_blocks(graph)
