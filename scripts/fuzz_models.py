"""Loads and runs mutations of the model files that the tests build, and reports each fault.

A fault is a crash, a hang, an undocumented exception, or a control code in a message. The limits
are scaled down, so that the largest model that passes them still runs in a moment.

    python scripts/fuzz_models.py --count 100000
"""

import argparse
import faulthandler
import multiprocessing
import pickle
import random
import resource
import signal
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import flatbuffers  # type: ignore[import-untyped]
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from google.protobuf.message import Message

import tentacl as tc
from tentacl.graph import limits
from tentacl.graph.interface import Port, made_up
from tentacl.importers import parse
from tentacl.importers.onnx.backend import Backend
from tentacl.importers.onnx.table import OPERATORS, attributes_of

ROOT = Path(__file__).parent.parent
SECONDS, MEMORY, SEED_BYTES = 10, 2 << 30, 1 << 14
INTEGERS = [*range(-3, 14), 17, 64, 127, 128, 255, 1000, 4096, 65536, 10**6, -(10**6)]
INTEGERS += [
    sign * (2**n - less) for n in (30, 31, 32, 62, 63) for less in (0, 1) for sign in (1, -1)
]
FLOATS = [0.0, -0.0, -1.0, 0.5, 3.0, 1e-6, 1e-42, 1e6, 1e30, -1e30, np.inf, -np.inf, np.nan]
TEXTS = ["", "\x1b[2J", "a\nb", "\x00", "../x", "\u202e"]
SMALL_LIMITS = [
    (limits.NODES, 5000),
    (limits.LIST, 256),
    (limits.TRIPS, 1000),
    (limits.SEQUENCE_TRIPS, 64),
    (limits.STEPS, 4000),
    (limits.BUFFER_BYTES, 1 << 24),
    (limits.INPUT_BYTES, 1 << 20),
    (limits.CONSTANT_BYTES, 1 << 24),
    (limits.LIVE_BYTES, 1 << 25),
    (limits.FOLDING_WORK, 1 << 26),
    (limits.WORK, 1 << 26),
]


class Seed(NamedTuple):
    data: bytes
    inputs: Sequence[Any] = ()


Pool = Sequence[Sequence[Sequence[Seed]]]


def is_tflite(data: bytes) -> bool:
    return data[4:8] == b"TFL3"


def changed_bytes(data: bytes, rng: random.Random) -> bytes:
    changed = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at, other = (rng.randrange(len(changed) + 1) for _ in range(2))
        size, kind = rng.choice([1, 2, 4, 16]), rng.randrange(8)
        if kind < 3:
            changed[at : at + 1] = [byte ^ 1 << rng.randrange(8) for byte in changed[at : at + 1]]
        elif kind < 5:
            changed[at : at + 1] = [rng.choice(INTEGERS) % 256]
        elif kind == 5:
            changed[at & ~3 : (at & ~3) + 4] = (rng.choice(INTEGERS) % 2**32).to_bytes(4, "little")
        else:
            changed[at : at + size] = changed[other : other + size * (kind - 6)]
    return bytes(changed)


def _changed_value(old: Any, peers: Sequence[Any], rng: random.Random) -> Any:
    """`peers` are what fields of the same name hold."""
    if rng.random() < (0.8 if isinstance(old, str) else 0.15):
        return rng.choice(peers)
    if isinstance(old, bool):
        return not old
    if isinstance(old, int):
        return old + rng.choice([-1, 1]) if rng.random() < 0.2 else rng.choice(INTEGERS)
    if isinstance(old, float):
        return rng.choice(FLOATS)
    if isinstance(old, str | bytes):
        text = rng.choice(TEXTS)
        return old + text if isinstance(old, str) else old + text.encode()
    return rng.choice(peers)


def _changed_list(items: list[Any], peers: Sequence[Any], rng: random.Random) -> list[Any]:
    at, kind = rng.randrange(len(items) + 1), rng.randrange(8)
    if kind == 0 or not items:
        items.insert(at, rng.choice(peers))
    elif kind == 1:
        del items[at - 1]
    elif kind == 2:
        return rng.choice([[], items[::-1], items * 2, items * 7])
    else:
        items[at - 1] = _changed_value(items[at - 1], peers, rng)
    return items


def _fields(record: Any) -> Iterator[tuple[Any, str, Any]]:
    """Each field that is set in a tree of protobuf messages or of flatbuffer records."""
    if isinstance(record, Message):
        own = [(field.name, value) for field, value in record.ListFields()]
    else:
        own = list(vars(record).items())
    for name, value in own:
        if value is None or name in ("version", "ir_version", "producer_name"):
            continue
        if isinstance(value, np.ndarray):
            value = value.tolist()
        elif not isinstance(value, str | bytes) and hasattr(value, "__len__"):
            value = list(value)
        yield record, name, value
        for item in _items(value):
            if not isinstance(item, int | float | str | bytes):
                yield from _fields(item)


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _changed_elements(raw: bytes, dtype: Any, rng: random.Random) -> bytes:
    array = np.frombuffer(raw, dtype).copy()
    number = rng.choice(FLOATS if array.dtype.kind == "f" else INTEGERS)
    array[rng.randrange(array.size) if rng.random() < 0.7 else slice(None)] = number
    return array.tobytes()


def _change_field(model: Any, rng: random.Random) -> None:
    fields = list(_fields(model))
    # Each name is as likely as another, or tensors' names would crowd out the options.
    wanted = rng.choice(sorted({name for _, name, _ in fields}))
    named = [field for field in fields if field[1] == wanted]
    record, name, old = rng.choice(named)
    peers = [item for *_, value in named for item in _items(value)] or [1]
    new = (
        _changed_list(old, peers, rng) if isinstance(old, list) else _changed_value(old, peers, rng)
    )
    if not isinstance(record, Message):
        setattr(record, name, None if rng.random() < 0.05 else new)
    elif isinstance(new, list):
        copies = pickle.loads(pickle.dumps(new))
        record.ClearField(name)
        getattr(record, name).extend(copies)
    elif isinstance(new, Message):
        getattr(record, name).CopyFrom(pickle.loads(pickle.dumps(new)))
        if rng.random() < 0.3:
            record.ClearField(name)
    else:
        setattr(record, name, new)


def _change_onnx(model: onnx.ModelProto, rng: random.Random) -> None:
    """Changes that need some knowledge of the format to get past its parser."""
    parts = [item for *_, value in _fields(model) for item in _items(value)]
    node = rng.choice([x for x in parts if isinstance(x, onnx.NodeProto)])
    kind = rng.randrange(6)
    if kind == 0:
        node.domain, _, node.op_type = rng.choice(sorted(OPERATORS)).rpartition(".")
        del node.attribute[:]
    elif kind < 3:
        label = f"{node.domain}.{node.op_type}".lstrip(".")
        name = rng.choice(sorted(attributes_of(OPERATORS[label])))
        numbers = rng.choices(INTEGERS, k=rng.choice([1, 2, 2, 3, 4, 6]))
        value = rng.choice([numbers, numbers, numbers[0], numbers[0], rng.choice(FLOATS), "\x1b"])
        node.attribute.append(onnx.helper.make_attribute(name, value))
    elif kind == 3:
        model.opset_import[0].version = rng.randrange(6, 26)
    else:
        tensor = rng.choice([x for x in parts if isinstance(x, onnx.TensorProto)])
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        tensor.raw_data = _changed_elements(tensor.raw_data, dtype, rng)


def _change_tflite(model: Any, rng: random.Random) -> None:
    tensor = rng.choice(rng.choice(model.subgraphs).tensors)
    if rng.random() < 0.2:
        code = rng.choice(model.operatorCodes)
        code.builtinCode, code.deprecatedBuiltinCode = rng.randrange(162), 0
    elif tensor.buffer:
        buffer, dtype = model.buffers[tensor.buffer], rng.choice(["i4", "i4", "f4"])
        buffer.data = list(_changed_elements(bytes(buffer.data), dtype, rng))
    else:
        tensor.shape = _changed_list(list(tensor.shape), INTEGERS, rng)


def changed_structure(data: bytes, rng: random.Random) -> bytes:
    is_flat = is_tflite(data)
    model: Any = (
        schema.ModelT.InitFromPackedBuf(data) if is_flat else onnx.ModelProto.FromString(data)
    )
    for _ in range(rng.choice([1, 1, 2, 3])):
        rng.choice([_change_field, _change_tflite if is_flat else _change_onnx])(model, rng)
    if not is_flat:
        return bytes(model.SerializeToString())
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def grouped(seeds: Sequence[Seed]) -> Pool:
    """By format and then by operators, so that a rare kind is drawn as often as a usual one."""
    formats: dict[bool, dict[frozenset[str], list[Seed]]] = {}
    for seed in seeds:
        with suppress(tc.ModelError):
            kind = frozenset(parse(seed.data).operators())
            formats.setdefault(is_tflite(seed.data), {}).setdefault(kind, []).append(seed)
    return [list(kinds.values()) for kinds in formats.values()]


def mutant(pool: Pool, number: int) -> Seed:
    """The same number always gives the same file."""
    rng = random.Random(number)
    seed = rng.choice(rng.choice(rng.choice(pool)))
    while True:
        # Some changes do not suit the seed, or cannot be written.
        with suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            change = changed_bytes if rng.random() < 0.15 else changed_structure
            if (data := change(seed.data, rng)) != seed.data:
                return seed._replace(data=data)


def _input_for(port: Port, examples: Sequence[Any], position: int) -> Any:
    if position < len(examples) and (x := np.asarray(examples[position])).dtype == port.dtype:
        pairs = zip(x.shape, port.shape or (), strict=False)
        if port.shape is None or (
            x.ndim == len(port.shape) and all(b in (a, None) for a, b in pairs)
        ):
            return x
    shape = tuple(2 if size is None else size for size in port.shape or ())
    return np.asarray(made_up(np.random.default_rng(0), shape, port.dtype))


def outcome(seed: Seed) -> str:
    """How far a file gets. An undocumented exception passes through."""
    try:
        model = tc.load(seed.data, "cpu")
    except (tc.ModelError, tc.UnsupportedError) as error:
        stage, text = "refused at load", "".join(traceback.format_exception(error))
    else:
        inputs = {x.name: _input_for(x, seed.inputs, i) for i, x in enumerate(model.inputs)}
        try:
            model.run(inputs)
            stage, text = "ran", repr(model)
        except (tc.UnsupportedError, ValueError, IndexError) as error:
            stage, text = "refused at run", "".join(traceback.format_exception(error))
    if any(code in text for code in ("\x1b", "\x00", "\u202e", "a\nb")):
        raise AssertionError(f"a control code is printed: {text[-300:]!r}")
    return stage


@contextmanager
def small_limits() -> Iterator[None]:
    with ExitStack() as stack:
        for limit, base in SMALL_LIMITS:
            rates = {
                name: min(getattr(limit, name), 32)
                for name in ("per_weight_byte", "per_input_byte")
            }
            stack.enter_context(patch.dict(vars(limit), base=base, **rates))
        yield


def collect_seeds() -> list[Seed]:
    """Run the importers' tests, and note each small file that they load, with its first inputs."""
    import pytest

    found: dict[bytes, Sequence[Any]] = {}
    latest = b""
    load, prepare, run = tc.load, Backend.prepare, tc.Model._run

    def note(data: bytes) -> None:
        nonlocal latest
        latest = data

    def noting_load(file: Any, *args: Any, **kwargs: Any) -> Any:
        note(file if isinstance(file, bytes) else b"")
        model = load(file, *args, **kwargs)
        model._shortcut = type(model._shortcut)({}, (), ())  # So that calls pass through _run.
        return model

    def noting_prepare(proto: Any, *args: Any, **kwargs: Any) -> Any:
        prepared = prepare(proto, *args, **kwargs)
        prepared.model = noting_load(proto.SerializeToString(), "cpu")
        return prepared

    def noting_run(model: Any, args: Any, kwargs: Any) -> Any:
        if 0 < len(latest) <= SEED_BYTES:
            inputs = [*args, *kwargs.values()]
            found.setdefault(latest, [x for x in inputs if not isinstance(x, tc.Tensor)])
        return run(model, args, kwargs)

    files = [*ROOT.glob("tests/test_onnx*.py"), *ROOT.glob("tests/test_tflite*.py")]
    with (
        patch.object(tc, "load", noting_load),
        patch.object(Backend, "prepare", noting_prepare),
        patch.object(tc.Model, "_run", noting_run),
    ):
        pytest.main(["-q", "-m", "not opencl", *map(str, sorted(files))])
    return [Seed(*item) for item in found.items()]


def cap_memory(more: int) -> None:
    """Let this process map only that many more bytes. Only Linux can."""
    if (usage := Path("/proc/self/statm")).exists():
        most = int(usage.read_text().split()[0]) * resource.getpagesize() + more
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def _work(pool: Pool, end: int, number: Any, results: Any) -> None:
    tc.set_num_threads(2)  # Each has a stack, which counts against the cap.
    cap_memory(MEMORY)
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    warnings.simplefilter("error")
    with small_limits():
        while number.value < end:
            seed = mutant(pool, number.value)
            signal.alarm(SECONDS)
            try:
                results.send(outcome(seed))
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                print(
                    f"{number.value}: {error!r:.300} in {Path(place.filename).name}:{place.lineno}",
                    flush=True,
                )
                results.send("faults")
            signal.alarm(0)
            number.value += 1


def fuzz(seeds: Sequence[Seed], first: int, count: int) -> Counter[str]:
    """Try mutants in a process of their own, and start another where one dies."""
    context, outcomes = multiprocessing.get_context("spawn"), Counter[str]()
    pool, number = grouped(seeds), context.Value("q", first, lock=False)
    while number.value < first + count:
        reader, writer = context.Pipe(duplex=False)
        worker = context.Process(target=_work, args=(pool, first + count, number, writer))
        worker.start()
        writer.close()
        with suppress(EOFError):
            while True:
                outcomes[reader.recv()] += 1
        worker.join()
        if worker.exitcode:
            print(f"{number.value}: the process ended with status {worker.exitcode}", flush=True)
            outcomes["faults"] += 1
            number.value += 1
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the number of the first mutant")
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--seeds", type=Path, help="a file that keeps the seeds between runs")
    arguments = parser.parse_args()
    if arguments.seeds and arguments.seeds.exists():
        seeds = list(map(Seed._make, pickle.loads(arguments.seeds.read_bytes())))
    else:
        seeds = collect_seeds()
        if arguments.seeds:
            arguments.seeds.write_bytes(pickle.dumps(list(map(tuple, seeds))))
    outcomes = fuzz(seeds, arguments.first, arguments.count)
    flat = sum(is_tflite(seed.data) for seed in seeds)
    print(f"{len(seeds) - flat} ONNX and {flat} TFLite seeds: {dict(outcomes)}")
    return int("faults" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
