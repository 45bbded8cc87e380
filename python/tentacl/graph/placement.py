"""Which device runs each node, and why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tentacl._core.native import Device, can_hold, get_device, is_automatic, is_faster_on
from tentacl._core.types import DeviceLike
from tentacl.graph.graph import Graph, Node
from tentacl.graph.instance import Instance

type DevicesLike = DeviceLike | Sequence[Device | str]


class Preference(NamedTuple):
    """Devices in the order in which each node tries them."""

    devices: list[Device]
    reason: str  # For the first.


def requested_devices(device: DevicesLike, graph: Graph) -> list[Device] | None:
    """Return the devices that the user has named, for the model or in its calls; None for auto."""
    named = sorted(graph.named_devices, key=str)
    if isinstance(device, list | tuple):
        devices = list(dict.fromkeys(map(get_device, device)))
        if not devices:
            raise ValueError("device is an empty list")
    elif is_automatic(device) or (device is None and named):  # type: ignore[arg-type]
        devices = named[:1]
    else:
        devices = [get_device(device)]  # type: ignore[arg-type]
    if others := [each.id for each in named if each != devices[0]]:
        raise ValueError(
            f"the model runs on {devices[0]}, but a call in it names {others[0]}; "
            "pass device= to compile alone"
        )
    return devices or None


def automatic_preference(instance: Instance, tensor_device: Device | None) -> Preference:
    """Where the inputs are, if they are Tensors; else the GPU, if it should win with transfers."""
    cpu = get_device("cpu")
    if tensor_device:
        return Preference(list(dict.fromkeys([tensor_device, cpu])), "the inputs are there")
    gpu = get_device("auto")
    if gpu is cpu:
        return Preference([cpu], "there is no GPU")
    graph, definitions = instance.graph, instance.definitions
    # Most GPUs that have float64 are dozens of times slower with it.
    if any(node.result.dtype == np.float64 for node in definitions):
        return Preference([cpu], "float64 is slow on GPUs")
    wins = is_faster_on(
        gpu,
        sum(each.flops for each in definitions.values()),
        sum(each.host_flops for each in definitions.values()),
        sum(instance.nbytes([*node.values, *node.results]) for node in definitions),
        instance.nbytes([*graph.inputs, *graph.outputs]),
        # On average, a quantised operator takes half as many launches again.
        sum(
            max(each.sequential_steps, 1) * (1.5 if "quantized" in node.parameters else 1)
            for node, each in definitions.items()
        ),
    )
    if wins:
        return Preference([gpu, cpu], "expected to beat the CPU")
    return Preference([cpu], f"expected to beat {gpu} with its transfers")


class Placement:
    """Each node starts on the first device that can hold its tensors, and moves on if refused."""

    def __init__(self, instance: Instance, preference: Preference) -> None:
        self.devices, self._reason = preference
        self._refusals: dict[Node, list[str]] = {}
        for node in instance.graph.nodes if len(self.devices) > 1 else []:
            for value in [*node.values, *node.results, *(each.result for each in node.layers)]:
                shape = instance.shape(value)
                while not can_hold(self.device(node), shape, value.dtype):
                    if not self.refuse(node, f"it cannot hold {value.dtype} {shape}"):
                        break

    def device(self, node: Node) -> Device:
        return self.devices[len(self._refusals.get(node, ()))]

    def reason(self, node: Node) -> str:
        return "; ".join(self._refusals.get(node, [self._reason]))

    def refuse(self, node: Node, why: str) -> bool:
        """Move a node to the next device. False if there is none."""
        device = self.device(node)
        if device is not self.devices[-1]:
            self._refusals.setdefault(node, []).append(f"not on {device}: {why}")
        return device is not self.devices[-1]
