"""The `tentacl` command, on small ONNX models and images that the tests make."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import tentacl as tc
from onnx_models import model_of
from tentacl._core import native
from tentacl.cli import main

NASTY = "[/bold] :smile: \x1b[2J\x9b\u202e"
SHOWN = r"[/bold] :smile: \x1b[2J\x9b\u202e"
COMMAND = [sys.executable, "-m", "tentacl"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Command:
    """Runs a line, split at its spaces, and then any further arguments as they are."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, *more):
        return main([*line.split(), *more]), *self._capsys.readouterr()

    def text(self, line, *more):
        status, out, err = self(line, *more)
        assert (status, err) == (0, "")
        return out

    def json(self, line, *more):
        return json.loads(self.text(line, *more, "--json"), parse_constant=pytest.fail)

    def values(self, line, *more):
        return np.array(self.json(line, *more)["outputs"][0]["values"])

    def error(self, line, *more):
        status, out, err = self(line, *more)
        assert status in (1, 2)
        assert out == ""
        (message,) = err.splitlines()
        return message.removeprefix("tentacl: error: ")


@pytest.fixture
def cli(capsys):
    return Command(capsys)


def model(graph, **renamed):
    """Write m.onnx from ONNX's text form. Inputs, outputs and operators can get any name."""
    proto = model_of(f"g {graph}")
    for port in (*proto.graph.input, *proto.graph.output):
        port.name = renamed.get(port.name, port.name)
    for node in proto.graph.node:
        node.op_type = renamed.get(node.op_type, node.op_type)
        for names in (node.input, node.output):
            names[:] = [renamed.get(name, name) for name in names]
    onnx.save(proto, "m.onnx")


def identity(port, **renamed):
    model(f"({port} x) => ({port} y) {{ y = Identity(x) }}", **renamed)


def difference(**renamed):
    model("(float[b,n] p, float[b,n] q) => (float[b,n] y) { y = Sub(p, q) }", **renamed)


def test_importing_tentacl_imports_nothing_of_the_command():
    code = "import sys, tentacl; print({'typer', 'rich', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_version_and_help(cli):
    assert cli.text("--version") == f"tentacl {tc.__version__}\n"
    assert all(
        name in cli.text("") for name in ("devices", "inspect", "run", "bench", "verify", "tune")
    )
    assert "255" in cli.text("run --help")


def test_devices_lists_them_and_explains_a_missing_gpu(cli, opencl):
    report = cli.json("devices")
    assert [each["id"] for each in report["devices"]] == [each.id for each in tc.devices()]
    has_gpu = any(each.kind == "gpu" for each in tc.devices())
    assert (report["why_no_gpu"] is None) == has_gpu == (not report["advice"])
    assert opencl in cli.text("devices")


def test_devices_says_that_there_is_no_loader():
    environment = os.environ | {"TENTACL_OPENCL_LIBRARY": "./missing.so"}
    out = subprocess.check_output([*COMMAND, "devices"], env=environment, text=True)
    assert "No GPU was found: no OpenCL loader could be opened" in out
    assert "install" in out


def test_inspect_shows_a_plan_once_sizes_are_known(cli):
    difference()
    report = cli.json("inspect m.onnx --device cpu")
    assert report["inputs"][1] == {"name": "q", "shape": ["b", "n"], "dtype": "float32"}
    assert (report["operators"], report["unsupported"], report["plan"]) == ({"Sub": 1}, [], None)
    assert "--shape or --dim" in report["why_no_plan"]
    for sizes, shape in [("--dim n=5", [1, 5]), ("--shape q=2x3", [2, 3])]:
        (step,) = cli.json(f"inspect m.onnx --device cpu {sizes}")["plan"]["steps"]
        assert (step["op"], step["device"], step["shape"]) == ("subtract", "cpu", shape)
    assert "subtract" in cli.text("inspect m.onnx --dim n=5")


def test_inspect_lists_what_is_unsupported_and_run_refuses_it_in_a_line(cli):
    model("(float[2] x) => (float[2] y) { a = Foo(x) b = Foo(a) y = Bar(b) }")
    reasons = ["Bar (1 node): not implemented", "Foo (2 nodes): not implemented"]
    assert cli.json("inspect m.onnx")["unsupported"] == reasons
    assert reasons[1] in cli.text("inspect m.onnx")
    assert "; ".join(reasons) in cli.error("run m.onnx x=1")


@pytest.mark.parametrize(
    "arguments",
    [
        "p.npy q.npy",
        "q=q.npy p.npy",
        "q=q.npy p=p.npy",
        "named.npz",
        "ordered.npz",
        "p=named.npz q=one.npz",
        "one.npz p=p.npy",
        "q=1 p.npy",
        "a=b.npy q.npy",
    ],
)
def test_inputs_go_by_order_or_by_name(cli, arguments):
    difference()
    p, q = np.array([[5.0, 7.0]]), np.ones((1, 2), ">f4")
    for name, array in {"p": p, "q": q, "a=b": p}.items():
        np.save(name, array)
    np.savez("named", q=q, p=p)
    np.savez("ordered", p, q)
    np.savez("one", other=q)
    assert cli.values(f"run m.onnx {arguments}").tolist() == [[4, 6]]


def test_integers_change_width_only_if_they_fit(cli):
    identity("int32[1]")
    np.save("x", [7])
    assert cli.values("run m.onnx x.npy").tolist() == [7]
    np.save("x", [2**40])
    assert "'x' is int64" in cli.error("run m.onnx x.npy")
    assert "cannot hold 1.5" in cli.error("run m.onnx x=1.5")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run", "Missing argument"),
        ("frobnicate", "No such command"),
        ("run m.onnx --precision half", "--precision"),
        ("run m.onnx --device tpu", "device is 'tpu'"),
        ("run m.onnx --signature main", "only TFLite models"),
        ("run none.onnx", "none.onnx: No such file"),
        ("inspect text.txt --json", "not a valid model"),
        ("run m.onnx x.npy", "'q' is missing; the model takes 'p': float32 (b, n)"),
        ("run m.onnx x.npy x.npy x.npy", "got 3 inputs"),
        ("run m.onnx p=x.npy p=x.npy", "'p' is given twice"),
        ("run m.onnx r=x.npy", "is no file, and names no input"),
        ("run m.onnx others.npz", "'a' is unknown"),
        ("run m.onnx p=others.npz", "has 2 arrays, and none is named 'p'"),
        ("run m.onnx flat.npy x.npy", "has shape (2,), but must be (b, n)"),
        ("run m.onnx text.txt", "not a .npy file, a .npz file or an image"),
        ("run m.onnx pickled.npy", "pickled.npy cannot be read"),
        ("run m.onnx pickled.npz", "pickled.npz cannot be read"),
        ("run m.onnx cut.npz", "cut.npz cannot be read"),
        ("run m.onnx x.png x.npy", "which is not one image"),
        ("run m.onnx x.npy x.npy -o y.npy", "must end in .npz"),
        ("run m.onnx x.npy x.npy -o none/y.npz", "there is no folder"),
        ("run m.onnx x.npy x.npy --labels text.txt", "has 1 lines"),
        ("run m.onnx x.npy x.npy --labels /dev/null", "is empty"),
        ("run m.onnx x.npy x.npy --labels x.png", "not UTF-8 text"),
        ("bench m.onnx", "give its dynamic sizes"),
        ("bench m.onnx --dim m=3", "--dim is 'm=3'"),
        ("bench m.onnx --shape 1,2", "must be an input's name"),
        ("bench m.onnx --shape p=1,-2", "--shape is"),
    ],
)
def test_a_failure_is_one_line(cli, line, message):
    difference()
    np.save("x", np.ones((1, 2)))
    np.save("flat", np.ones(2))
    np.save("pickled", np.array([{}]))
    np.savez("pickled", np.array([{}]))
    np.savez("others", a=np.ones((1, 2)), b=np.ones((1, 2)))
    Path("cut.npz").write_bytes(Path("others.npz").read_bytes()[:100])
    Path("text.txt").write_text("some text")
    Image.new("L", (2, 1)).save("x.png")
    assert message in cli.error(line)


@pytest.mark.parametrize("name", ["file", "allow_pickle", "../a/b:0", "/y", "é.npy", NASTY])
def test_any_output_name_survives(cli, backend, name):
    identity("float[2]", y=name)
    report = cli.json(f"run m.onnx x=3 -o out.npz --device {backend},cpu")
    assert report == {"outputs": [{"name": name, "shape": [2], "dtype": "float32"}]}
    with np.load("out.npz") as saved:
        assert {key: array.tolist() for key, array in saved.items()} == {name: [3, 3]}


def test_an_input_file_is_never_overwritten(cli):
    identity("float[2]")
    np.savez("in", x=np.ones(2))
    Path("link.npz").symlink_to("in.npz")
    for line in ("run -o in.npz", "run -o link.npz", "run -o m.onnx", "bench --trace m.onnx"):
        assert "also an input" in cli.error(f"{line} m.onnx in.npz")


def test_json_spells_what_is_not_finite(cli):
    identity("float[3]")
    np.save("x", [np.nan, np.inf, -np.inf])
    assert cli.values("run m.onnx x.npy").tolist() == ["NaN", "Infinity", "-Infinity"]


def test_text_from_files_is_neither_markup_nor_escape_codes(cli):
    identity("float[1]", x=NASTY, y=f"y{NASTY}")
    Path("labels").write_text(NASTY, "utf-8")
    outputs = [
        cli.text("inspect m.onnx"),
        cli.text("bench m.onnx --runs 1"),
        cli.text("run m.onnx", f"{NASTY}=1"),
        cli.text("run m.onnx --labels labels", f"{NASTY}=1"),
        cli.error("run m.onnx"),
        cli.error("run", NASTY),
        cli.error("run m.onnx", f"--{NASTY}"),
    ]
    identity("float[1]", Identity=NASTY)
    for out in [*outputs, cli.text("inspect m.onnx"), cli.error("run m.onnx")]:
        assert SHOWN in out
        assert out.replace("\n", "").isprintable()


def palette(colour):
    image = Image.new("P", (9, 7), 1)
    image.putpalette([0, 0, 0, *colour])
    return image


@pytest.mark.parametrize(
    ("name", "image", "rgb"),
    [
        ("rgb.bmp", Image.new("RGB", (9, 7), (10, 20, 30)), [10, 20, 30]),
        ("grey.png", Image.new("L", (9, 7), 40), [40] * 3),
        ("bits.png", Image.new("1", (9, 7), 1), [255] * 3),
        ("opaque.png", Image.new("RGBA", (9, 7), (10, 20, 30, 255)), [10, 20, 30]),
        ("clear.png", Image.new("LA", (9, 7), (0, 0)), [255] * 3),
        ("palette.gif", palette((10, 20, 30)), [10, 20, 30]),
        ("deep.png", Image.new("I;16", (9, 7), 1000), [1000 / 257] * 3),
        ("deep.pgm", Image.new("I;16", (9, 7), 65535), [255] * 3),
        ("cmyk.tiff", Image.new("CMYK", (9, 7), (255, 0, 255, 0)), [0, 255, 0]),
    ],
)
def test_every_kind_of_image_becomes_rgb_from_0_to_1(cli, name, image, rgb):
    identity("float[1,5,6,3]")
    image.save(name)
    expected = np.broadcast_to(rgb, (1, 5, 6, 3)) / 255
    np.testing.assert_allclose(cli.values(f"run m.onnx {name}"), expected, rtol=1e-6)


@pytest.fixture
def pixels(rng):
    """Those of x.png, which is stored on its side."""
    pixels, exif = rng.integers(0, 256, (5, 6, 3), np.uint8), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save("x.png", exif=exif)
    return pixels.astype(float)


@pytest.mark.parametrize(
    ("port", "options", "expected"),
    [
        ("uint8[1,5,6,3]", "", lambda x: x[None]),
        ("int8[5,6,3]", "", lambda x: x - 128),
        ("int32[3,5,6]", "", lambda x: x.transpose(2, 0, 1)),
        ("uint8[n,3,h,w]", "--bgr", lambda x: x.transpose(2, 0, 1)[None, ::-1]),
        ("uint8[5,6,4]", "--bgr", lambda x: np.dstack([x[..., ::-1], np.full((5, 6), 255)])),
        ("float[5,6,3]", "--mean 1,2,3 --std 2", lambda x: (x - [1, 2, 3]) / 2),
        ("float16[5,6,3]", "--mean 128 --std 1,2,4", lambda x: (x - 128) / [1, 2, 4]),
    ],
)
def test_an_image_is_turned_upright_laid_out_and_scaled(cli, pixels, port, options, expected):
    identity(port)
    assert cli.values(f"run m.onnx x.png {options}").tolist() == expected(pixels).tolist()


@pytest.mark.parametrize("shape", [(1, 1, 8, 10), (1, 8, 10, 1), (1, 8, 10)])
def test_a_grey_input_gets_the_brightness_at_the_size_asked_for(cli, shape):
    identity(f"uint8[{','.join('abcd'[: len(shape)])}]")
    Image.new("RGB", (3, 3), (0, 100, 0)).save("x.png")
    values = cli.values("run m.onnx x.png --shape", ",".join(map(str, shape)))
    assert values.tolist() == np.full(shape, 59).tolist()


def test_scaling_that_cannot_be_meant_is_refused_or_noted(cli, pixels):
    identity("float[5,6,3]")
    assert "multiply it and --std by 255" in cli.error("run m.onnx x.png --mean .5 --std .5")
    assert "3 channels" in cli.error("run m.onnx x.png --mean 1,2")
    assert "--std is 'a'" in cli.error("run m.onnx x.png --std a")
    assert "not be zero" in cli.error("run m.onnx x.png --std 0")
    identity("uint8[5,6,3]")
    _, out, err = cli("run m.onnx x.png --mean 127.5 --std 127.5 --json")
    assert json.loads(out)["outputs"][0]["values"] == pixels.tolist()
    assert "do not apply" in err


@pytest.mark.parametrize("classes", [1000, 1001])
@pytest.mark.parametrize("lines", [1000, 1001])
def test_labels_line_up_with_or_without_a_background_class(cli, classes, lines):
    identity(f"uint8[2,{classes},1,1]")
    scores = np.zeros((2, classes, 1, 1), "uint8")
    scores[0, -1000], scores[0, -1], scores[1, -2], scores[1, -3] = 200, 100, 9, 8
    np.save("x", scores)
    names = ["none", *(f"kind {i}" for i in range(1000))][-lines:]
    Path("labels").write_bytes("\r\n".join([*names, "", ""]).encode("utf-8-sig"))
    top = cli.json("run m.onnx x.npy --labels labels --top 2")["top"]
    assert [(each["item"], each["label"], each["score"]) for each in top] == [
        (0, "kind 0", 200),
        (0, "kind 999", 100),
        (1, "kind 998", 9),
        (1, "kind 997", 8),
    ]
    assert top[1]["class"] == classes - 1


def test_bench_gives_percentiles_a_profile_and_a_trace(cli, backend):
    difference()
    line = f"bench m.onnx --dim n=64 --device {backend}"
    report = cli.json(f"{line} --runs 7 --trace trace.json")
    assert (report["runs"], report["shapes"]) == (7, {"p": [1, 64], "q": [1, 64]})
    assert [each["id"] for each in report["devices"]] == [backend]
    times = [report["latency_ms"][key] for key in ("min", "p50", "p90", "p99", "max")]
    assert 0 < times[0] < times[-1]
    assert times == sorted(times)
    assert "subtract" in [step["op"] for step in report["profile"]]
    assert "subtract" in Path("trace.json").read_text()
    assert cli.json(f"{line} --seconds 0")["runs"] == 5
    assert "GFLOP/s" in cli.text(f"{line} --seconds 0.01 --profile")


def test_progress_goes_to_a_terminal_and_leaves_the_json_alone():
    identity("float[1]")
    ours, theirs = pty.openpty()
    arguments = [*COMMAND, *"bench m.onnx --seconds 0.05 --device cpu --json".split()]
    environment, drawn = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=theirs, env=environment) as job:
        os.close(theirs)
        with open(ours, "rb", 0) as terminal, suppress(OSError):  # Linux's end of file.
            while chunk := terminal.read(4096):
                drawn += chunk
        assert json.load(job.stdout)["runs"] >= 5
    assert b"Timing" in drawn


def test_verify_fails_on_a_planted_wrong_kernel(cli, opencl):
    model("(float[64] x) => (float[64] y) { y = Sin(x) }")
    line = f"verify m.onnx --device {opencl}"
    assert "steps agree with the CPU" in cli.text(line)
    native.plant_fault(" sin(", " cos(")
    try:
        status, out, err = cli(f"{line} --json")
    finally:
        native.plant_fault("", "")
    report = json.loads(out)
    assert (status, report["agrees"]) == (1, False)
    assert report["steps"][report["first_divergence"]]["op"] == "sin"
    assert "the first to diverge is step 1, sin" in err
    assert "only compared with itself" in cli("verify m.onnx --device cpu")[2]
