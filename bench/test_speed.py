"""The pytest-benchmark suite: one group per workload, with the peers beside tentacl."""

import harness

ROUNDS = 30
ROUND_SECONDS = 0.002


def test_speed(benchmark, workload, library, pytestconfig):
    device = pytestconfig.getoption("device")
    runner = harness.bind(workload, library, device)
    benchmark.group = workload.id
    call = runner.call if device == "cpu" else lambda: runner.run(1)
    calls = runner.calls_filling(ROUND_SECONDS)
    benchmark.pedantic(call, rounds=ROUNDS, iterations=calls, warmup_rounds=2)
    runner.settle()
    assert benchmark.stats["min"] > 0
