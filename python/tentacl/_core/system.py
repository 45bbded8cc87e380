"""What the bindings need to know about this machine. Slow imports wait until they are needed."""

import os
import sys

from tentacl._core.imports import importing


def opencl_libraries() -> list[bytes]:
    """Return the OpenCL loaders to try, in order."""
    with importing:
        from importlib.util import find_spec
        from pathlib import Path

    if override := os.environ.get("TENTACL_OPENCL_LIBRARY"):
        return [os.fsencode(override)]
    if sys.platform == "darwin":
        return [b"/System/Library/Frameworks/OpenCL.framework/OpenCL"]
    spec = find_spec("pyopencl")
    bundled = Path(spec.origin).parent.glob(".libs/libOpenCL*") if spec and spec.origin else ()
    return [b"libOpenCL.so.1", b"libOpenCL.so", *map(os.fsencode, bundled)]


def restore_driver_list() -> None:
    """The Khronos loader cuts this variable short in place, and children would lose drivers."""
    if drivers := os.environ.get("OCL_ICD_FILENAMES"):
        os.putenv("OCL_ICD_FILENAMES", drivers)


def program_cache_folder() -> bytes:
    """Return where compiled OpenCL programs are kept."""
    with importing:
        from platformdirs import user_cache_dir

    root = os.environ.get("TENTACL_CACHE_DIR") or user_cache_dir("tentacl")
    return os.fsencode(os.path.join(os.path.abspath(root), "programs"))


def cpu_name() -> str:
    """Return the processor's model where the system tells it, else its architecture."""
    if os.path.exists("/proc/cpuinfo"):
        with open("/proc/cpuinfo") as lines:
            for line in lines:
                if line.startswith("model name"):
                    return line.partition(":")[2].strip()
    return os.uname().machine
