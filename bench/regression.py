"""Save tentacl's times as a baseline, or fail if a workload has become slower than that.

Noise only ever adds time, and it differs between processes. So each pass is a new process that
keeps each workload's fastest round, and a workload has regressed only if every pass finds it slow.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import harness

BENCH = Path(__file__).parent
BASELINE_PASSES = 5
MAX_CHECK_PASSES = 15
ALLOWED = 1.10


def run_pass(names: list[str], device: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        chosen, report = Path(folder, "chosen.json"), Path(folder, "report.json")
        chosen.write_text(json.dumps(names))
        options = [f"--device={device}", f"--only={chosen}", f"--benchmark-json={report}"]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", BENCH, *options], capture_output=True, text=True
        )
        if done.returncode != 0:
            raise SystemExit(done.stdout + done.stderr)
        return {
            run["group"]: run["stats"]["min"]
            for run in json.loads(report.read_text())["benchmarks"]
        }


def save(names: list[str], device: str, path: Path) -> None:
    passes = [run_pass(names, device) for _ in range(BASELINE_PASSES)]
    baseline = {
        name: sorted(times[name] for times in passes)[BASELINE_PASSES // 2] for name in names
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(baseline, indent=1))
    print(f"Saved {len(names)} workloads in {path}")


def check(names: list[str], device: str, path: Path) -> None:
    if not path.exists():
        raise SystemExit(f"There is no baseline in {path}; save one first")
    baseline = json.loads(path.read_text())
    for name in names:
        if name not in baseline:
            print(f"No baseline for {name}")
    slow = {name: float("inf") for name in names if name in baseline}
    compared = len(slow)
    for _ in range(MAX_CHECK_PASSES):
        if slow:
            ratios = {
                name: min(slow[name], seconds / baseline[name])
                for name, seconds in run_pass(list(slow), device).items()
            }
            slow = {name: ratio for name, ratio in ratios.items() if ratio > ALLOWED}
    for name, ratio in slow.items():
        print(f"{ratio - 1:4.0%} slower: {name}")
    print(f"{len(slow)} of {compared} workloads regressed")
    raise SystemExit(bool(slow))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["save", "check"])
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for workloads")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--baseline", type=Path, help="default: .benchmarks/DEVICE.json")
    arguments = parser.parse_args()
    device = arguments.device
    names = [w.id for w in harness.workloads_for(device) if re.search(arguments.pattern, w.id)]
    if not names:
        parser.error(f"no workload matches {arguments.pattern!r}")
    path = arguments.baseline or BENCH.parent / ".benchmarks" / f"{device}.json"
    {"save": save, "check": check}[arguments.action](names, device, path)


if __name__ == "__main__":
    main()
