"""Run a model on the rows of a .npy file, in batches, on a Dask cluster.

Needs `pip install ".[examples]"`. The model has one input, with a dynamic first size, and one
output. It is sent to each worker once, so they need the same tentacl but not its file.
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from dask.system import CPU_COUNT
from distributed import Client, Worker, WorkerPlugin, get_worker
from distributed.comm.addressing import get_address_host
from numpy.typing import NDArray

import tentacl as tc


class ModelPlugin(WorkerPlugin):
    """Dask unpickles a plugin once on each worker, also on one that joins or restarts later."""

    def __init__(self, model: tc.Model, tasks_by_host: Counter[str]) -> None:
        self.model, self._tasks_by_host = model, tasks_by_host

    def setup(self, worker: Worker) -> None:
        # The tasks that a machine runs at one time share its cores.
        tasks = self._tasks_by_host[get_address_host(worker.address)] or worker.state.nthreads
        tc.set_num_threads(max(CPU_COUNT // tasks, 1))


def run_batch(plugin_name: str, batch: NDArray[Any]) -> Any:
    plugin: Any = get_worker().plugins[plugin_name]
    return plugin.model(batch)


def predict(client: Any, model: tc.Model, rows: NDArray[Any], batch_size: int) -> NDArray[Any]:
    tasks_by_host = Counter[str]()
    for address, threads in client.nthreads().items():
        tasks_by_host[get_address_host(address)] += threads
    name = f"model-{client.id}"  # Other clients may have models on the same cluster.
    client.register_plugin(ModelPlugin(model, tasks_by_host), name=name)
    try:
        batches = [np.array(rows[i : i + batch_size]) for i in range(0, len(rows), batch_size)]
        sent = client.scatter(batches, hash=False)
        return np.concatenate(client.gather([client.submit(run_batch, name, x) for x in sent]))
    finally:
        client.unregister_worker_plugin(name)


def connect(scheduler: str | None, workers: int) -> Any:
    local = {
        "n_workers": workers,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "scheduler_port": 0,
        "dashboard_address": None,
    }
    return Client(scheduler, **({} if scheduler else local))  # type: ignore[no-untyped-call]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--output", type=Path, default=Path("predictions.npy"))
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--scheduler", help="its address; without one, a local cluster is started")
    parser.add_argument("--workers", type=int, default=2, help="processes of the local cluster")
    parser.add_argument("--device", default="auto", help="with auto, each worker picks its own")
    arguments = parser.parse_args()
    try:
        if min(arguments.batch_size, arguments.workers) < 1:
            raise ValueError("--batch-size and --workers must be at least 1")
        model, rows = tc.load(arguments.model, arguments.device), np.load(arguments.rows)
        if len(model.inputs) != 1 or len(model.outputs) != 1:
            raise ValueError(f"{model} must have one input and one output")
        if not rows.ndim or not len(rows):
            raise ValueError(f"{arguments.rows} has no rows")
        with connect(arguments.scheduler, arguments.workers) as client:
            predictions = predict(client, model, rows, arguments.batch_size)
            workers = len(client.nthreads())
        np.save(arguments.output, predictions)
    except (OSError, TypeError, ValueError, tc.DeviceError, tc.UnsupportedError) as error:
        parser.error(str(error))
    print(f"Wrote {predictions.shape} to {arguments.output}, from {workers} workers")


if __name__ == "__main__":
    main()
