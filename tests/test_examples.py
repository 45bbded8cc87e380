"""The programs in examples/, run as a user would. Those with real models need their folder."""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import tentacl as tc
from checks import assert_agrees
from onnx_models import model_of
from tentacl.graph import pickling

EXAMPLES = Path(__file__).parent.parent / "examples"
MODELS = Path(os.environ.get("TENTACL_TEST_MODELS", ""))
INPUTS = MODELS.parent / "inputs"
PHOTO, DETECTOR = INPUTS / "grace_hopper.bmp", MODELS / "ssd_mobilenet_v1_uint8.tflite"


def with_real_models(*files):
    """As in test_real_models.py, a test that lacks them is not collected."""

    def mark(test):
        is_possible = all(file.exists() for file in files)
        test.__test__ = is_possible and bool(os.environ.get("TENTACL_TEST_MODELS"))
        return test

    return mark


def lines_of(example, *arguments):
    command = [sys.executable, EXAMPLES / f"{example}.py", *arguments, "--device", "cpu"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def ranked(lines):
    """Each line has a score, two spaces and a text. The last is a summary."""
    pairs = [line.strip().split("  ", 1) for line in lines[:-1]]
    return [(float(score.rstrip("%")), text) for score, text in pairs]


@with_real_models(PHOTO)
def test_classify_sees_a_uniform():
    labels = [text.partition(",")[0] for _, text in ranked(lines_of("classify", PHOTO))]
    assert labels[:3] == ["military uniform", "bow tie", "suit"]


@with_real_models(PHOTO, DETECTOR, INPUTS / "coco_labels.txt")
def test_detect_draws_a_box_around_the_person(tmp_path):
    output, labels = tmp_path / "boxes.png", INPUTS / "coco_labels.txt"
    found = ranked(lines_of("detect", DETECTOR, PHOTO, "--labels", labels, "--output", output))
    person = next(text for _, text in found if text.startswith("person at"))
    left, top, right, bottom = map(int, re.findall(r"\d+", person))
    with Image.open(output) as drawn, Image.open(PHOTO) as photo:
        assert drawn.size == photo.size
        assert (right - left) * (bottom - top) > photo.width * photo.height / 2  # It is a portrait.
        assert drawn.getpixel((left, (top + bottom) // 2)) == (255, 255, 0)


@with_real_models()
def test_embed_ranks_a_paraphrase_next_to_its_sentence():
    sentences = ["A man is eating food.", "The train leaves at nine.", "Someone has a meal."]
    scores, texts = zip(*ranked(lines_of("embed", *sentences)), strict=True)
    assert texts == (sentences[0], sentences[2], sentences[1])
    assert scores[0] == 1
    assert scores[1] > 0.4 > scores[2]


@pytest.fixture
def run_on_dask(tmp_path, rng):
    """Runs the example with some options, and checks its results."""
    weight, rows = rng.standard_normal((6, 3), "f"), rng.standard_normal((203, 6), "f")
    model, inputs, output = (tmp_path / name for name in ("m.onnx", "x.npy", "y.npy"))
    text = "g (float[n, 6] x) => (y) { h = MatMul(x, w) y = Relu(h) }"
    model.write_bytes(model_of(text, w=weight).SerializeToString())
    np.save(inputs, rows)

    def function(*options):
        options = ("--output", output, "--batch-size", "10", *options)
        assert lines_of("dask_inference", model, inputs, *options)[-1].endswith("from 2 workers")
        assert_agrees(np.load(output), np.maximum(rows @ weight, 0))

    return function


def start_counting():
    pickling.restored = Mock(wraps=pickling.restored)
    tc.set_num_threads(99)


def counted(dask_worker):
    return pickling.restored.call_count, dask_worker.state.executed_count, tc.get_num_threads()


def test_each_dask_worker_loads_the_model_once(run_on_dask):
    from dask.system import CPU_COUNT
    from distributed import Client

    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with Client(n_workers=2, threads_per_worker=1, processes=True, **local) as client:
        client.run(start_counting)
        run_on_dask("--scheduler", client.scheduler.address)
        loads, batches, threads = zip(*client.run(counted).values(), strict=True)
    assert loads == (1, 1)
    assert min(batches) > 1
    assert threads == (max(CPU_COUNT // 2, 1),) * 2


def test_the_dask_example_starts_a_cluster_of_its_own(run_on_dask):
    run_on_dask("--workers", "2")
