"""Time a GPU beside PyTorch on CUDA, and beside the CPU."""

import argparse
from pathlib import Path

import gpu_auto
import gpu_calls
import gpu_models
import gpu_start
from harness import set_up


def main() -> None:
    parts = {
        "models": gpu_models.compare,
        "matmul": gpu_calls.compare_products,
        "calls": gpu_calls.compare_calls,
        "start": gpu_start.measure,
        "auto": lambda: gpu_auto.compare(arguments.folder),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--folder", type=Path, help='models for "auto", with an inputs.json')
    arguments = parser.parse_args()
    print(set_up("gpu", None))
    for name in arguments.only:
        parts[name]()


if __name__ == "__main__":
    main()
