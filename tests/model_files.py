"""What tests share about files of either format."""

from oracles.litert import Subgraph, packed


def content(model):
    if isinstance(model, bytes):
        return model
    return packed(model.model) if isinstance(model, Subgraph) else model.SerializeToString()
