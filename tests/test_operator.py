"""Operator, TensorPack and TensorInfo."""

import numpy as np
import pytest

import tentacl as tc
from cases import CASES, parameters
from checks import as_device_view, assert_agrees, expected_of, guarded

INFO = tc.TensorInfo((4, 4), "float32")
WEIGHTED = [
    case for case in CASES if case.name in ("conv2d", "depthwise_conv2d", "linear", "matmul")
]


def test_validate_infers_and_refuses():
    infos = [tc.TensorInfo((1, 9, 9, 3), "float16"), tc.TensorInfo((8, 3, 3, 3), "float16")]
    outputs = tc.Operator.validate("conv2d", infos, stride=2, padding="same")
    assert outputs == [tc.TensorInfo((1, 5, 5, 8), "float16")]
    with pytest.raises(ValueError, match="add: got 1 operands, but takes 2"):
        tc.Operator.validate("add", [INFO])
    with pytest.raises(TypeError, match='add: unexpected parameter "stride"'):
        tc.Operator.validate("add", [INFO, INFO], stride=1)
    with pytest.raises(ValueError, match=r'no operator "plus"; there are .*add'):
        tc.Operator.validate("plus", [INFO, INFO])


def test_one_operator_runs_on_many_packs(device, rng):
    op = tc.Operator("add", [INFO, INFO], device=device, activation="relu")
    for view in (lambda t: t, lambda t: t.T, lambda t: t[::-1]):
        x = rng.standard_normal((4, 4), "float32")
        t = tc.asarray(x, device=device)
        op.run(tc.TensorPack(src=[t, view(t)], dst=[t]))
        tc.Scheduler.get(device).sync()
        assert_agrees(t.numpy(), np.maximum(x + view(x), 0))


@pytest.mark.parametrize("case", parameters(WEIGHTED[::3]))
def test_prepared_weights_are_constant(case, device):
    arguments = case.arguments()
    expected = expected_of(case.name, *arguments, **case.parameters)
    src = as_device_view(arguments, device)
    op = tc.Operator(case.name, src, device=device, **case.parameters)
    workspace = [tc.UniqueTensor(info, device=device) for info in op.workspace]
    result = tc.UniqueTensor(op.outputs[0], device=device)
    op.prepare(tc.TensorPack(src, [result]))
    for weight in src[1:]:
        weight[...] = 0
    for dst in (result, guarded(expected.shape, expected.dtype, device, step=2)[0]):
        op.run(tc.TensorPack(src, [dst], workspace))
        assert_agrees(dst.numpy(), expected)


def test_weights_are_packed_once_for_a_whole_batch():
    x, weight = np.ones((16, 64, 256), "float32").swapaxes(0, 1), np.ones((256, 256), "float32")
    op, pack = (
        tc.Operator("linear", [x, weight], device="cpu"),
        tc.TensorPack([x, weight], [x.copy()]),
    )
    before = tc.memory_stats("cpu").live_bytes
    op.prepare(pack)
    assert tc.memory_stats("cpu").live_bytes - before <= 2 * weight.nbytes


def test_a_wrong_pack_is_refused(opencl):
    op = tc.Operator("matmul", [tc.TensorInfo((4, 4), "float16"), INFO], device=opencl)
    a, b, c = (
        tc.zeros((4, 4), dtype, device=opencl) for dtype in ("float16", "float32", "float32")
    )
    closed = tc.UniqueTensor(INFO, device=opencl)
    closed.close()
    for pack, error, message in [
        (
            tc.TensorPack([a], [c]),
            ValueError,
            "the pack has 1 src tensors, but the operator takes 2",
        ),
        (tc.TensorPack([a, b]), ValueError, "has 0 dst tensors"),
        (tc.TensorPack([a, b[1:]], [c]), ValueError, r"src\[1\] is float32 \(3, 4\)"),
        (tc.TensorPack([a, b], [a]), TypeError, r"dst\[0\] is float16"),
        (tc.TensorPack([a, b.to("cpu")], [c]), ValueError, r"src\[1\] is on cpu"),
        (tc.TensorPack([a, b], [c], [c]), ValueError, r"workspace\[0\] is float32"),
        (tc.TensorPack([a, b], [closed]), ValueError, "closed"),
    ]:
        with pytest.raises(error, match=message):
            op.run(pack)
