"""Time tentacl beside its peers, in interleaved rounds, and print the medians."""

import argparse
import re
import statistics
from collections import defaultdict

import numpy as np

import harness
import tentacl as tc
from workloads.spec import Workload

ROUNDS = 5
SAMPLES = 5
SAMPLE_SECONDS = 0.004


def agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Judged by a sample. Quantised results may be a step or two apart."""
    step = ours.size >> 18 | 1
    ours, theirs = ours[::step], theirs[::step]
    wide = theirs.astype(complex)
    if ours.dtype.kind in "iu" and ours.itemsize == 1:
        return bool(np.abs(ours - wide).max() <= 2)
    tolerance = 1e-3 if ours.itemsize == 2 else 1e-5
    return bool(np.linalg.norm(ours - wide) <= tolerance * np.linalg.norm(wide))


def copy_bandwidth(device: str) -> float:
    """Bytes read and written per second, by a copy too large for any cache."""
    x = tc.zeros(1 << 26, device=device)
    runner = harness.Runner("tentacl", x.copy, tc.Scheduler.get(device).sync)
    return 2 * x.nbytes / statistics.median(runner.seconds_per_call(10) for _ in range(SAMPLES))


def measure(workload: Workload, device: str) -> tuple[dict[str, float], int]:
    """Return each library's median seconds per call, and the bytes that a call must move."""
    runners = [
        harness.bind(workload, name, device) for name in harness.libraries_for(workload, device)
    ]
    ours, *theirs = (runner.results() for runner in runners)
    # Peers may have fewer results, and LiteRT's detections a batch axis.
    for results in theirs:
        if not all(agree(a.ravel(), b.ravel()) for a, b in zip(ours, results, strict=False)):
            raise SystemExit(f"{workload.id}: the results differ")
    calls = [runner.calls_filling(SAMPLE_SECONDS) for runner in runners]
    samples = defaultdict(list)
    runners[-1].settle()
    for _ in range(ROUNDS):
        for runner, count in zip(runners, calls, strict=True):
            runner.run(count)
            samples[runner.library] += [runner.seconds_per_call(count) for _ in range(SAMPLES)]
            runner.settle()
    written, read = (
        sum(x.nbytes for x in side) for side in (ours, harness.arrays_in(workload.arguments()))
    )
    moved = written * workload.result_traffic if workload.result_traffic else written + read
    return {name: statistics.median(times) for name, times in samples.items()}, moved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for workloads")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    print(harness.set_up(arguments.device, arguments.threads))

    copying = copy_bandwidth(arguments.device)
    print(f"A copy moves {copying / 1e9:.0f} GB/s")

    ratios = defaultdict(list)
    for workload in harness.workloads_for(arguments.device):
        if not re.search(arguments.pattern, workload.id):
            continue
        seconds, moved = measure(workload, arguments.device)
        ours = seconds.pop("tentacl")
        rate = (
            f"{workload.flops / ours / 1e9:.0f} GFLOP/s"
            if workload.flops
            else f"{moved / ours / 1e9:.0f} GB/s"
        )
        line = f"{workload.id:<62} {ours * 1e6:10.2f} us {rate:>14}"
        if workload.group == "huge streaming":
            ratios["share of a copy's bandwidth"].append(moved / ours / copying)
            line += f" {moved / ours / copying:4.0%}"
        if seconds:
            peer = min(seconds, key=seconds.__getitem__)
            ratios[workload.group].append(seconds[peer] / ours)
            line += f"  {peer} {seconds[peer] * 1e6:10.2f} us  {seconds[peer] / ours:5.2f}x"
        print(line, flush=True)

    print("\nBest peer's time over ours: geometric mean, and worst case")
    for group, values in ratios.items():
        print(f"{group:<36} {statistics.geometric_mean(values):5.2f}x {min(values):5.2f}x")


if __name__ == "__main__":
    main()
