"""Fail if a C++ file includes one that its layer may not see."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent / "csrc"
# What each layer may include besides its own files. The back ends never see each other.
BELOW = {
    "core": set(),
    "ops": {"core"},
    "cpu": {"core", "ops"},
    "opencl": {"core", "ops", "cl_sources.h"},
    "runtime": {"core", "ops", "cpu", "opencl"},
}


def violations() -> list[str]:
    found = []
    for path in sorted([*ROOT.rglob("*.h"), *ROOT.rglob("*.cpp")]):
        layer = path.relative_to(ROOT).parts[0]
        for included in re.findall(r'^\s*#\s*include\s*"(.+?)"', path.read_text(), re.MULTILINE):
            if included.split("/")[0] not in {layer, *BELOW[layer]} or ".." in included:
                found.append(f"{path.relative_to(ROOT.parent)} may not include {included}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or 0)
