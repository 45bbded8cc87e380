"""Time whole models on the CPU, beside ONNX Runtime, OpenVINO and LiteRT."""

import argparse
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from huggingface_hub import hf_hub_download

import tentacl as tc
import zoo
from chart import draw_ratios
from harness import Runner, side_by_side
from listed_models import listed_models

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402  (with its usage reports off)

Feeds = dict[str, np.ndarray]
SETTLE_SECONDS = 0.05
RNG = np.random.default_rng(0)


def ours(path: Path, threads: int) -> Callable[[Feeds], Any]:
    tc.set_num_threads(threads)
    model = tc.load(path, device="cpu")
    return lambda feeds: list(model.run(feeds).values())


def onnx_runtime(path: Path, threads: int) -> Callable[[Feeds], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    return partial(onnxruntime.InferenceSession(path, options).run, None)


def open_vino(path: Path, threads: int) -> Callable[[Feeds], Any]:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda feeds: request.infer(feeds, share_inputs=True).to_tuple()


def lite_rt(path: Path, threads: int) -> Callable[[Feeds], Any]:
    interpreter = Interpreter(str(path), num_threads=threads)
    interpreter.allocate_tensors()
    inputs = {each["name"]: each["index"] for each in interpreter.get_input_details()}
    outputs = [each["index"] for each in interpreter.get_output_details()]

    def run(feeds: Feeds) -> list[np.ndarray]:
        for name, array in feeds.items():
            interpreter.set_tensor(inputs[name], array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def tokens(batch: int, length: int) -> Feeds:
    ids = RNG.integers(0, 30000, (batch, length))
    return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def minilm(name: str = "model") -> Path:
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx"))


def cases(folder: Path | None, scratch: Path) -> Iterator[tuple[str, Callable[[], Path], Feeds]]:
    def written(name: str) -> Path:
        (path := scratch / f"{name}.onnx").write_bytes(zoo.MODELS[name]())
        return path

    for batch in (1, 8):
        for name in zoo.MODELS:
            image = RNG.standard_normal((batch, 3, 224, 224), "float32")
            yield f"{name}, batch {batch}", partial(written, name), {"image": image}
        yield f"MiniLM, batch {batch}", minilm, tokens(batch, 128)
    yield "MiniLM int8", partial(minilm, "model_quantized"), tokens(1, 128)
    for path, feeds in listed_models(folder):
        yield path.name, partial(Path, path), feeds


def measure(path: Path, feeds: Feeds, threads: int) -> dict[str, float]:
    """Return each library's median seconds. A peer that cannot run the model is left out."""
    runners = [Runner("tentacl", partial(ours(path, threads), feeds))]
    peers = {"ONNX Runtime": onnx_runtime} if path.suffix == ".onnx" else {"LiteRT": lite_rt}
    for name, load in (peers | {"OpenVINO": open_vino}).items():
        try:
            runner = Runner(name, partial(load(path, threads), feeds))
            shapes = [[np.shape(y) for y in each.call()] for each in (runners[0], runner)]
        except RuntimeError:
            continue
        runners += [runner] * (sorted(shapes[0]) == sorted(shapes[1]))
    return side_by_side(runners, SETTLE_SECONDS)


def changing_lengths(threads: int) -> None:
    calls = [tokens(1, length) for length in RNG.integers(5, 257, 500)]
    seconds = []
    for load in (ours, onnx_runtime):
        run = load(minilm(), threads)
        start = time.perf_counter()
        for feeds in calls:
            run(feeds)
        seconds.append(time.perf_counter() - start)
    mine, theirs = seconds
    print(f"500 MiniLM calls of random length: {mine:.2f} s, {theirs / mine:.2f}x ONNX Runtime")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for models")
    parser.add_argument("--folder", type=Path, help="more models, with an inputs.json")
    parser.add_argument("--threads", type=int, default=tc.get_num_threads())
    parser.add_argument("--chart", type=Path, help="an image file to draw the ratios in")
    arguments = parser.parse_args()
    print(title := f"{tc.Scheduler.get('cpu').device.name}, {arguments.threads} threads")
    ratios = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, file, feeds in cases(arguments.folder, Path(scratch)):
            if re.search(arguments.pattern, name):
                seconds = measure(file(), feeds, arguments.threads)
                mine, peer = seconds.pop("tentacl"), min(seconds, key=seconds.__getitem__)
                ratios[name] = seconds[peer] / mine
                theirs = f"{peer:>13} {seconds[peer] * 1e3:9.3f} ms"
                print(f"{name:<36} {mine * 1e3:9.3f} ms {theirs} {ratios[name]:5.2f}x", flush=True)
    integers = [ratio for name, ratio in ratios.items() if re.search("int8|qdq", name)]
    for group, values in (("All", list(ratios.values())), ("int8", integers)):
        if values:
            print(f"{group}: {statistics.geometric_mean(values):.2f}x, at worst {min(values):.2f}x")
    if arguments.chart:
        draw_ratios(ratios, title, arguments.chart)
    if re.search(arguments.pattern, "random length"):
        changing_lengths(arguments.threads)


if __name__ == "__main__":
    main()
