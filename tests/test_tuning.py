"""The tuner. Each test has processes and a cache folder of its own, and a clock that it sets."""

import json
import textwrap

import numpy as np
import pytest

import tentacl as tc
from onnx_models import model_of
from processes import run
from tentacl.graph import tuning

# Winograd is not the default for so small an image. The clock makes it take SHARE of the time.
PRELUDE = """
import itertools
from tentacl._core import native
from tentacl.cli import main
from tentacl.graph import reports, tuning

tuning._MOST_CANDIDATES, SHARE, timings = 2, itertools.repeat(0.5), []
device = os.environ["TENTACL_DEVICE"]

def clock(plan, inputs):
    timings.append(plan.profile(inputs))
    return [next(SHARE) if own and own[0][1] == "winograd" else 1.0 for own in plan.choices()]

def uses_winograd(model, *inputs):
    return any("winograd" in step.kernel for step in model.plan(*inputs).steps)

reports.launch_seconds = clock
rng = np.random.default_rng(0)
x, w = rng.standard_normal((1, 4, 4, 4), "float32"), rng.standard_normal((4, 3, 3, 4), "float32")

def network(height=4):
    net = tc.Network()
    net.output("y", tc.conv2d(net.input("x", (1, height, 4, 4)), w, padding=1))
    return net
"""
WRONG_WINOGRAD = 'native.plant_fault(" + AT(5);", " - AT(5);")\n'


@pytest.fixture
def process(opencl, tmp_path):
    """Runs code in a new interpreter, in which a new cache folder starts empty."""
    return lambda *code: run(
        PRELUDE + "".join(map(textwrap.dedent, code)),
        TENTACL_CACHE_DIR=tmp_path / "cache",
        TENTACL_DEVICE=opencl,
    )


@pytest.fixture
def model_file(tmp_path):
    graph = "g (float[1,4,6,6] x, float[4,4,3,3] w) => (float[1,4,4,4] y) { y = Conv(x, w) }"
    (tmp_path / "m.onnx").write_bytes(model_of(graph).SerializeToString())
    return str(tmp_path / "m.onnx")


def test_later_processes_use_the_winners_unless_they_are_damaged(process, tmp_path):
    untuned = "print(uses_winograd(network().compile()))"
    tuned = """
        model = network().compile(tune=True)
        print(uses_winograd(model), bool(model.verify(x)), bool(timings))
    """
    assert process(untuned, tuned).split() == ["False", "True", "True", "True"]
    assert process(untuned, tuned).split() == ["True", "True", "True", "False"]
    assert process('native.force_variants(["conv.channels_last"])\n', untuned) == "False"
    (entry,) = [p for p in tmp_path.rglob("*.bin") if p.read_bytes().startswith(b"tuning")]
    entry.write_bytes(entry.read_bytes()[:-1])
    assert process(untuned) == "False"


def test_winners_are_merged_and_unknown_ones_ignored(process):
    code = """
        import subprocess, sys
        network().compile(tune=True)
        here = native.get_device(device)
        other = "import tentacl._core.native as n; n.store_winners(n.get_device(), {'a': 'b'})"
        subprocess.run([sys.executable, "-c", other], check=True)
        native.store_winners(here, dict.fromkeys(native.stored_winners(here), "gemm.gone"))
    """
    process(code)
    code = """
        print(native.stored_winners(native.get_device(device))["a"])
        print(uses_winograd(network().compile()), bool(network().compile().verify(x)))
    """
    assert process(code).split() == ["b", "False", "True"]


@pytest.mark.parametrize(
    "setting",
    [
        WRONG_WINOGRAD,
        "SHARE = itertools.repeat(0.99)\n",
        "SHARE = itertools.chain([0.5, 0.5], itertools.repeat(1.1))\n",
        "SHARE = itertools.cycle([0.5, 0.5, 0.5, 1.2])\n",
    ],
    ids=["wrong", "hardly faster", "lucky", "erratic"],
)
def test_the_default_stays_against_a_doubtful_candidate(process, setting):
    code = """
        model = network().compile(tune=True)
        print(uses_winograd(model), bool(model.verify(x)))
        print("direct" in native.stored_winners(native.get_device(device)).values())
    """
    assert process(setting, code).split() == ["False", "True", "True"]


def test_a_wrong_default_gives_way_to_a_slower_candidate(process):
    code = """
        SHARE = itertools.repeat(2.0)
        native.plant_fault("offset + y * patches.y.pitch", "offset")
        print(bool(network().compile().verify(x)), bool(network().compile(tune=True).verify(x)))
    """
    assert process(code) == "False True"


def test_each_new_shape_is_tuned_once(process):
    code = """
        convolve = lambda x: tc.conv2d(x, w, padding=1)
        for model in (network(None).compile(tune=True), tc.compile(tune=True)(convolve)):
            for height in (4, 3, 4):
                timings.clear()
                y = model(x[:, :height])
                print(bool(timings), uses_winograd(model, x[:, :height]))
                assert np.allclose(y, convolve(tc.asarray(x[:, :height], device="cpu")), atol=1e-4)
    """
    assert process(code).splitlines() == 2 * ["True True"] + 4 * ["False True"]


def test_load_tunes_a_file(process, model_file):
    assert process(f"print(uses_winograd(tc.load({model_file!r}, tune=True)))") == "True"


def test_each_stage_of_a_model_with_branches_is_tuned(process):
    graph = """g (bool c, float[1,4,6,6] x, float[4,4,3,3] w) => (float[1,4,4,4] y) {
        y = If(c) <then_branch = a () => (float[1,4,4,4] p) { p = Conv(x, w) },
                   else_branch = b () => (float[1,4,4,4] q) { q = Conv(x, w) }>
    }"""
    code = f"""
        model = tc.load({model_of(graph).SerializeToString()!r}, tune=True)
        inputs = np.array(True), rng.random((1, 4, 6, 6), "float32"), w.transpose(0, 3, 1, 2)
        model(*inputs)
        native.record_launches(True)
        model(*inputs)
        print("conv.winograd" in native.record_launches(False), bool(model.verify(*inputs)))
    """
    assert process(code) == "True True"


def test_the_command_reports_what_it_rejects(process, model_file):
    command = f"status = main(['tune', {model_file!r}, '--device', device, *FLAGS])\n"
    (step,) = json.loads(process(WRONG_WINOGRAD, "FLAGS = ['--json']\n", command))["steps"]
    assert (step["tried"], step["winner"]) == (4, step["default"])
    assert [way.split()[0] for way in step["rejected"]] == ["winograd", "winograd"]
    *_, row, summary = process("FLAGS = []\n", command).splitlines()
    assert "winograd" in row
    assert summary.startswith("1 of 1 kernels changed")
    all_wrong = 'native.plant_fault("clamped(sum,", "clamped(0 * sum,")\n'
    assert process(all_wrong, "FLAGS = []\n", command, "print(status)").endswith("\n1")


def test_a_candidate_that_does_not_build_costs_no_other_its_trial(process):
    code = r"""
        native.plant_fault("#define ROWS 2\n", "#error refused\n")
        model = tc.compile(lambda x: tc.linear(tc.depthwise_conv2d(x, w[:1]), w[0, 0]))
        from tentacl.graph.model import runs_of
        for step in tuning.tune(runs_of(model, (x,), {}), lambda _: None, again=True):
            print(step.op, step.tried, *step.rejected)
    """
    assert process(code).splitlines() == ["depthwise_conv2d 1 2/128", "linear 2"]


def test_the_cpu_has_nothing_to_tune(monkeypatch):
    monkeypatch.delattr(tuning, "_Search")
    square = tc.compile(lambda x: x @ x, device="cpu", tune=True)
    assert square(np.ones((2, 2), "float32")).tolist() == [[2, 2], [2, 2]]
