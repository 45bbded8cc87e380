import copy
import gc
import pickle

import numpy as np
import pytest

import tentacl as tc
from checks import assert_agrees


def test_attributes_and_operators(device, rng):
    x = rng.standard_normal((4, 4), "float32")
    t = tc.asarray(x, device=device)
    assert (t.shape, t.dtype, t.ndim, t.size, t.device) == ((4, 4), "float32", 2, 16, device)

    def formula(t):
        t = (x - 2 * t @ t.T + 1) / (t * t + 1)
        t += 1 / (3 + t * t)
        t[0] *= t[1]
        return t.reshape(-1)

    assert type(formula(t)) is tc.SubTensor
    assert_agrees(formula(t).numpy(), formula(x))
    assert [float(value) for value in t[0]] == x[0].tolist()


def test_integer_and_comparison_operators(device):
    def formula(t):
        return ((-t // 3 % 5) ** 2 << 2 >> 1 ^ abs(~t) | 1) * (
            (t > 2) & (t != 4) | (t == -1) | (t >= 300)
        )

    x = np.arange(-5, 9, dtype="int8")
    assert_agrees(formula(tc.asarray(x, device=device)).numpy(), formula(x))
    assert 3 in tc.asarray(x, device=device)


def test_what_can_be_a_view_is_a_view(device):
    t = tc.zeros((2, 4), device=device)
    views = [
        tc.reshape(t, -1),
        tc.transpose(t),
        tc.slice(t, (1, 1), (1, 2)),
        tc.strided_slice(t, [1], [2]),
        *tc.split(t, 2),
        tc.broadcast_to(t, (3, 2, 4)),
    ]
    t[...] = 1
    assert all(view.numpy().all() for view in views)
    with pytest.raises(ValueError, match="read-only"):
        views[-1][0] = 2


def test_python_numbers_are_converted_as_numpy_does(device):
    assert tc.asarray([2**63 + 1, 1], "uint64", device=device).numpy()[0] == 2**63 + 1
    assert tc.relu(np.uint64(2**63 + 5), device=device) == 2**63 + 5
    t = tc.zeros((2, 2), "uint8", device=device)
    t[0] = np.ones((1, 1, 2))
    for too_large in (lambda: tc.asarray([300], "uint8"), lambda: t.__setitem__(1, [1, 300])):
        with pytest.raises(OverflowError):
            too_large()
    assert t.numpy().tolist() == [[1, 1], [0, 0]]


def test_an_uninitialised_tensor_is_closed():
    assert "closed" in repr(tc.UniqueTensor.__new__(tc.UniqueTensor))


def test_asarray_and_numpy_copy(device):
    x = np.ones(3, "float32")
    t = tc.asarray(x, device=device)
    x[0] = 5
    t.numpy()[1] = 5
    np.array(t)[2] = 5
    tc.asarray(t)[...] = 5
    t.to(device)[...] = 5
    assert t.numpy().tolist() == [1, 1, 1]


def test_sharing_without_a_copy(opencl):
    x = np.zeros((2, 3))
    t = tc.asarray(x, copy=False)
    t[1, ::2] = 4
    t.numpy(copy=False)[0, 0] = 3
    assert x.tolist() == [[3, 0, 0], [4, 0, 4]]
    for needs_copy in (
        lambda: tc.asarray([1], copy=False),
        lambda: tc.asarray(x, "float32", copy=False),
        lambda: tc.asarray(x.astype(">f8"), copy=False),
        lambda: tc.asarray(x, device=opencl, copy=False),
        lambda: t.to(opencl).numpy(copy=False),
    ):
        with pytest.raises(ValueError, match="a copy"):
            needs_copy()


def test_a_write_through_a_sub_tensor_changes_nothing_else(device):
    x = np.arange(20, dtype="float32").reshape(4, 5)
    t = tc.asarray(x, device=device)
    view = t[1:3, 1:4]
    assert isinstance(view, tc.SubTensor)
    assert (view.numpy().max(), view.numpy().sum()) == (13, 57)
    for target in (view, x[1:3, 1:4]):
        target[...] = [7, 8, 9]
        target[:, 0] = 0
        target[::-1] = target
    assert_agrees(t.numpy(), x)


def test_mixed_operands_follow_the_tensor(opencl):
    t = tc.full(3, 2.0, device=opencl)
    assert tc.add(np.ones(3, "float32"), t).device == opencl
    assert tc.add(t, t, device="cpu").device == "cpu"
    assert_agrees(tc.add(t, t.to("cpu"), device=opencl).numpy(), np.float32([4, 4, 4]))
    assert_agrees(tc.add(t, 1, out=np.empty(3, "float32")), np.float32([3, 3, 3]))


def test_closing_invalidates_the_tensor_and_its_views(device):
    gc.collect()
    tc.empty_cache()
    before = tc.memory_stats(device).live_bytes
    with tc.UniqueTensor((64, 64), "float32", device=device) as u:
        assert tc.memory_stats(device).live_bytes == before + 64 * 64 * 4
        view = u[1:].T
        u[...] = 1
        queued = view + 1
    assert u.closed
    assert view.closed
    for use in (u.numpy, view.numpy, lambda: u[0], lambda: view + 1, lambda: tc.relu(1, out=u)):
        with pytest.raises(ValueError, match="closed"):
            use()
    u.close()
    assert (queued.numpy() == 2).all()
    del queued
    assert tc.memory_stats(device).live_bytes == before


def test_an_exported_array_outlives_its_closed_tensor():
    with tc.UniqueTensor(5000, device="cpu") as u:
        u[...] = 1
        exported = u[1:].numpy(copy=False)
    others = [tc.full(5000, 2.0, device="cpu") for _ in range(4)]
    assert (exported == 1).all()
    assert not any(np.shares_memory(exported, other.numpy(copy=False)) for other in others)


def test_only_unique_tensors_refuse_to_be_copied(device):
    t = tc.asarray([1, 2], device=device)
    for duplicate in (copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))):
        assert duplicate(t).numpy().tolist() == [1, 2]
        with pytest.raises(TypeError, match="one owner"):
            duplicate(tc.UniqueTensor(2, device=device))


def test_the_pool_reuses_memory_and_can_be_emptied(device):
    tc.empty_cache(device)
    for _ in range(10):
        tc.empty(1 << 18, device=device)
    assert tc.memory_stats(device).pooled_bytes == 1 << 20
    tc.empty_cache()
    assert tc.memory_stats().pooled_bytes == 0


def test_the_pool_is_bounded():
    for megabytes in range(40, 140, 10):
        tc.empty(megabytes << 20, "uint8", device="cpu")
    assert 0 < tc.memory_stats("cpu").pooled_bytes <= 256 << 20


def test_bad_shapes_and_indices():
    t = tc.zeros((2, 3), device="cpu")
    for bad_shape in (
        lambda: tc.empty((-1, -1)),
        lambda: tc.TensorInfo((2**40, 2**40)),
        lambda: t.reshape(-1, -1),
        lambda: t.reshape(4),
    ):
        with pytest.raises(ValueError, match=r"dimension|size"):
            bad_shape()
    for index in (2, (0, 0, 0), [0], True, 1.0, np.array([0, 1])):
        with pytest.raises(IndexError):
            t[index]
    with pytest.raises(ValueError, match=r"cannot assign shape \(2,\) to shape \(3,\)"):
        t[0] = [1, 2]


def test_devices(opencl):
    cpu, *others = tc.devices()
    assert (cpu.id, cpu.kind) == ("cpu", "cpu")
    assert [device.id for device in others] == [f"opencl:{i}" for i in range(len(others))]
    assert all(device.name and device.kind in ("cpu", "gpu", "other") for device in others)
    assert tc.Scheduler.get(opencl) is tc.Scheduler.get(tc.zeros(1, device=opencl).device)
    gpus = [device for device in others if device.kind == "gpu"]
    assert tc.zeros(1, device="auto").device == [*gpus, cpu][0]


def test_auto_takes_a_gpu_only_where_it_wins(opencl, launches):
    tc.synchronize(opencl)
    is_gpu = tc.Scheduler.get(opencl).device.kind == "gpu"
    x = np.ones((2048, 2048), "float32")
    for call, on_gpu in ((lambda: tc.add(x[0], 1), False), (lambda: tc.matmul(x, x), is_gpu)):
        launches()
        call()
        assert any(name.startswith("transfer") for name in launches()) == on_gpu
