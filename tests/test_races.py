"""Jobs in which threads meet. scripts/release-check runs them under ThreadSanitizer too."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tentacl as tc
from cases import CASES
from checks import check

THREADS = 4


@pytest.fixture(autouse=True)
def _workers(set_threads):
    set_threads(THREADS)


@pytest.mark.parametrize("case", [case for case in CASES if not case.small], ids=repr)
def test_the_tasks_of_a_kernel(case):
    check(case.name, *case.arguments(), device="cpu", **case.parameters)


@pytest.mark.parametrize("transfer", ["transfer.mapped", "transfer.staged"])
def test_transfers_launches_and_emptied_caches(transfer, backend, force):
    force(transfer)
    info = tc.TensorInfo((300_000,), "float32")
    add = tc.Operator("add", [info, info], device=backend)
    model = tc.compile(lambda x: tc.relu(x) + 1, device=backend)

    def work(seed):
        for i in range(12):
            value = seed * 100 + i
            x = tc.asarray(np.full(info.shape, value, "float32"), device=backend)
            with tc.UniqueTensor(info.shape, device=backend) as twice:
                add.run(tc.TensorPack(src=[x, x], dst=[twice]))
                np.testing.assert_array_equal(model(twice * 2).numpy(), 4 * value + 1)
            if i % THREADS == seed:
                tc.empty_cache()
                tc.synchronize(backend)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))
