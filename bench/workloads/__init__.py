"""What is timed: each workload is one call, written for tentacl and for its peers."""

import sys
from pathlib import Path

# The descriptions of operands, and the LiteRT models, are those of the tests.
sys.path.append(str(Path(__file__).parents[2] / "tests"))

from workloads import core, litert_peers, networks, operators, sweeps

WORKLOADS = [
    *core.WORKLOADS,
    *operators.WORKLOADS,
    *litert_peers.WORKLOADS,
    *networks.WORKLOADS,
    *sweeps.WORKLOADS,
]
