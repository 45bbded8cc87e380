import json
from pathlib import Path

import harness


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu")
    parser.addoption("--threads", type=int)
    parser.addoption("--only", type=Path, help="a JSON list of workloads, to time without peers")


def pytest_configure(config):
    config.machine = harness.set_up(config.getoption("device"), config.getoption("threads"))


def pytest_report_header(config):
    return config.machine


def pytest_generate_tests(metafunc):
    device, only = map(metafunc.config.getoption, ("device", "only"))
    workloads = harness.workloads_for(device)
    if only:
        chosen = json.loads(only.read_text())
        pairs = [(workload, "tentacl") for workload in workloads if workload.id in chosen]
    else:
        pairs = [(w, library) for w in workloads for library in harness.libraries_for(w, device)]
    ids = [f"{workload.id}, {library}" for workload, library in pairs]
    metafunc.parametrize(("workload", "library"), pairs, ids=ids)
