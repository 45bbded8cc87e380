"""`tentacl devices`."""

import sys

import tentacl as tc
from tentacl._core.native import get_device
from tentacl.cli import options
from tentacl.cli.display import print_json, print_table, say, working

_LINUX_ADVICE = (
    "NVIDIA: the proprietary driver has OpenCL. In a container, pass the GPU in (docker run "
    "--gpus all), and write libnvidia-opencl.so.1 in /etc/OpenCL/vendors/nvidia.icd.",
    "AMD: install ROCm's OpenCL runtime, or mesa-opencl-icd with RUSTICL_ENABLE=radeonsi set.",
    "Intel: install intel-opencl-icd.",
    "With AMD and Intel, your user needs access to /dev/dri, mostly through the group render.",
    "With no GPU, pocl-opencl-icd runs OpenCL on the CPU, though --device cpu is faster.",
)
_MACOS_ADVICE = ("OpenCL is part of macOS, so there is nothing to install.",)


def _why_no_gpu(found: list[tc.Device]) -> str | None:
    try:
        get_device("opencl")
    except tc.DeviceError as error:
        return str(error).partition(": ")[2]
    if any(device.kind == "gpu" for device in found):
        return None
    return "OpenCL works, but none of its installed drivers offers a GPU"


def devices(as_json: options.Json = False) -> None:
    """List the devices and, if there is no GPU, why not and what to install."""
    with working("Starting OpenCL"):
        found = tc.devices()
    rows = [{"id": device.id, "kind": device.kind, "name": device.name} for device in found]
    reason = _why_no_gpu(found)
    advice = () if reason is None else _MACOS_ADVICE if sys.platform == "darwin" else _LINUX_ADVICE
    if as_json:
        print_json({"devices": rows, "why_no_gpu": reason, "advice": advice})
        return
    print_table(list(rows[0]), [list(row.values()) for row in rows])
    if reason:
        say()
        say(f"No GPU was found: {reason}.")
    for line in advice:
        say(f"- {line}")
