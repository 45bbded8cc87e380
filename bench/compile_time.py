"""Time building, compiling and first running long networks on the CPU."""

import statistics
import time

import numpy as np

import tentacl as tc


def seconds_for(nodes: int, batch: int | None) -> float:
    weights = np.random.default_rng(0).standard_normal((nodes // 4, 8, 8), "float32")
    start = time.perf_counter()
    net = tc.Network()
    y = net.input("x", (batch, 8))
    for weight in weights:
        y = tc.softmax(tc.relu(y @ weight + y))
    net.output("y", y)
    model = net.compile(device="cpu")
    model(np.ones((4, 8), "float32"))
    return time.perf_counter() - start


def main() -> None:
    for batch in (4, None):
        rounds = [(seconds_for(1000, batch), seconds_for(10_000, batch)) for _ in range(7)]
        short, long = map(statistics.median, zip(*rounds, strict=True))
        print(f"batch {batch}: 1,000 nodes {short:.3f} s, 10,000 {long:.3f} s, {long / short:.1f}x")


if __name__ == "__main__":
    main()
