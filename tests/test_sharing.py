"""Memory that is shared with other libraries: NumPy, DLPack, buffers and pyopencl."""

import array
import gc

import ml_dtypes
import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools as cl_tools
import pytest

import tentacl as tc
from processes import run

X = np.arange(12, dtype="float32").reshape(3, 4)
LATE_FILL = """kernel void fill(global float* x, float value) {
  for (int i = 0; i < 3000000; ++i) value = fmin(value + x[1], value);
  x[0] = value;
}"""


class OnlyDLPack:
    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)


def test_numpy_shares_a_cpu_tensor_and_copies_any_other(backend):
    t = tc.asarray(X, device=backend)
    np.array(t)[...] = 1
    np.asarray(t, "float64")[...] = 2
    np.testing.assert_array_equal(np.asarray(t), X)
    np.asarray(t)[0, 0] = 9
    assert t[0, 0].item() == (9 if backend == "cpu" else 0)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "bfloat16", "float32", "complex64"])
def test_dlpack_shares_memory_both_ways(dtype):
    with tc.UniqueTensor((3, 4), dtype, device="cpu") as t:
        t[...] = X
        twin = tc.from_dlpack(OnlyDLPack(t[::2].T))
        assert (twin.dtype, twin.shape) == (t.dtype, (4, 2))
        assert np.shares_memory(twin.numpy(copy=False), t.numpy(copy=False))
    tc.full((3, 4), 1, dtype, device="cpu")  # It would take the same memory.
    np.testing.assert_array_equal(twin.numpy(), X[::2].T.astype(dtype))


def test_what_has_only_dlpack_is_an_operand():
    given, model = OnlyDLPack(X.copy()), tc.compile(lambda x: tc.add(x, 1), device="cpu")
    for _ in range(2):
        np.testing.assert_array_equal(tc.add(given, 1, device="cpu"), given.source + 1)
        np.testing.assert_array_equal(model(given), given.source + 1)
        given.source *= 2


def test_dlpack_refuses_a_reversed_view():
    with pytest.raises(BufferError, match="reversed"):
        np.from_dlpack(tc.asarray(X, device="cpu")[::-1])


def test_read_only_memory_stays_so():
    frozen = tc.asarray(X, device="cpu").broadcast_to((2, 3, 4))
    assert memoryview(frozen).readonly
    assert not np.from_dlpack(frozen).flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        tc.asarray(b"abc", copy=False)[0] = 1


def test_the_buffer_protocol_shares_memory_both_ways():
    numbers = array.array("i", [1, 2, 3])
    t = tc.asarray(numbers, copy=False)
    t += 1
    view = memoryview(t[::2])
    view[1] = 7
    assert (numbers.tolist(), view.format, view.strides) == ([2, 3, 7], "i", (8,))


def test_an_opencl_tensor_is_exported_only_as_a_copy(opencl):
    t = tc.asarray(X, device=opencl)
    for export in (memoryview, np.from_dlpack):
        with pytest.raises(BufferError, match=opencl):
            export(t)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(t, copy=False)
    np.testing.assert_array_equal(np.from_dlpack(t, device="cpu"), X)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64"])
def test_pytorch_tensors_go_in_and_out_with_no_copy(dtype):
    torch = pytest.importorskip("torch")
    given = torch.from_numpy(X).to(getattr(torch, dtype), copy=True).T
    t = tc.from_dlpack(given)
    t *= 2
    back = torch.from_dlpack(t)
    assert (back.data_ptr(), back.dtype, back.stride()) == (given.data_ptr(), given.dtype, (1, 4))
    assert given.tolist() == (2 * X.T).tolist()
    doubled = tc.compile(lambda x: x + x, device="cpu")(given)
    assert doubled.dtype == getattr(ml_dtypes if dtype == "bfloat16" else np, dtype)
    assert doubled.tolist() == tc.add(given, given, device="cpu").tolist() == (4 * X.T).tolist()


def test_a_lazily_negated_pytorch_tensor_is_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(ValueError, match="resolve_neg"):
        tc.from_dlpack(torch.tensor([1j]).conj().imag)


def test_repr_shows_the_values(backend):
    assert repr(tc.asarray([[1, 2]], "int8", device=backend)[0]) == (
        f"SubTensor([1, 2], dtype=int8, device={backend!r})"
    )
    large = np.arange(7 * 8 * 50, dtype="float32").reshape(7, 8, 50)
    values = np.array2string(large, separator=", ", prefix="Tensor(")
    assert repr(tc.asarray(large, device=backend)).startswith(f"Tensor({values}, shape=(7, 8, 50)")
    assert "1.+0.j, ..., 1.+0.j" in repr(tc.asarray(np.ones(2000, complex), device="cpu"))
    assert "([], shape=(0, 2)" in repr(tc.zeros((0, 2), device=backend))


def test_pyopencl_shares_a_tensor(opencl):
    t = tc.asarray(X, device=opencl)
    row = t[1].to_pyopencl()
    assert row.queue == tc.Scheduler.get(opencl).queue
    row.set(-X[1])
    t += t
    np.testing.assert_array_equal(row.get(), -2 * X[1])
    del t
    tc.asarray(X, device=opencl)  # It would take the same memory.
    np.testing.assert_array_equal(row.get(), -2 * X[1])


def test_a_tensor_shares_a_pyopencl_array(opencl):
    given = cl_array.to_device(tc.Scheduler.get(opencl).queue, X)
    t, copy = tc.asarray(given[1:, ::-2], copy=False), tc.asarray(given)
    assert t.device == copy.device == opencl
    t += t
    expected = X.copy()
    expected[1:, ::-2] *= 2
    np.testing.assert_array_equal(given.get(), expected)
    del given
    gc.collect()
    np.testing.assert_array_equal(t.numpy(), expected[1:, ::-2])
    np.testing.assert_array_equal(copy.numpy(), X)


def test_an_array_that_comes_back_keeps_its_place_in_a_pool(opencl):
    queue = tc.Scheduler.get(opencl).queue
    pool = cl_tools.MemoryPool(cl_tools.ImmediateAllocator(queue))
    back = tc.asarray(cl_array.to_device(queue, X, allocator=pool), copy=False).to_pyopencl()
    cl_array.to_device(queue, -X, allocator=pool)
    np.testing.assert_array_equal(back.get(), X)


def test_sub_buffers_are_seen_to_overlap(opencl):
    queue, values = tc.Scheduler.get(opencl).queue, np.arange(1 << 16, dtype="float32")
    whole, size = cl_array.to_device(queue, values), len(values) - 1024
    first, second = (
        tc.asarray(cl_array.Array(queue, size, "f", data=part), copy=False)
        for part in (whole.data[: 4 * size], whole.data[4096:])
    )
    tc.add(first, first, out=second)
    np.testing.assert_array_equal(whole.get()[1024:], 2 * values[:size])


def test_an_adopted_queue_keeps_its_order(opencl):
    code = f"""
        import pyopencl as cl, pyopencl.array as cl_array
        ours, count = tc.Scheduler.get({opencl!r}), len(tc.devices())
        context = cl.Context([ours.queue.device])
        queue, other = cl.CommandQueue(context), cl.CommandQueue(context)
        scheduler = tc.Scheduler.adopt(queue)
        assert [tc.Scheduler.adopt(x.queue) for x in (scheduler, ours)] == [scheduler, ours]
        assert scheduler.queue == queue and tc.devices()[count:] == [scheduler.device]

        fill = cl.Program(context, {LATE_FILL!r}).build().fill
        x = cl_array.to_device(queue, np.zeros(2, "f"))
        x.add_event(fill(other, (1,), None, x.data, np.float32(1)))
        t = tc.asarray(x, copy=False)
        first = t + t
        fill(queue, (1,), None, x.data, np.float32(5))
        second = tc.compile(lambda t: t + t)(t)
        assert second.device is scheduler.device
        print(first.tolist(), second.to_pyopencl().get().tolist())
        del context, queue, x, t
        print(tc.add(second, second, device=ours.device).tolist())
    """
    assert run(code).splitlines() == ["[2.0, 0.0] [10.0, 0.0]", "[20.0, 0.0]"]


def test_what_cannot_be_shared_with_pyopencl_is_refused(opencl):
    queue = tc.Scheduler.get(opencl).queue
    given = cl_array.to_device(queue, X)
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    for attempt, message in [
        (lambda: tc.Scheduler.adopt(cl.CommandQueue(queue.context, None, unordered)), "in order"),
        (lambda: tc.Scheduler.adopt(queue.context), "takes a pyopencl.CommandQueue"),
        (lambda: tc.Scheduler.get("cpu").queue, "not the CPU"),
        (tc.zeros(1, device="cpu").to_pyopencl, "not the CPU"),
        (lambda: tc.asarray(given.with_queue(None)), "no queue"),
        (lambda: tc.asarray(given, device="cpu", copy=False), "needs a copy"),
        (lambda: tc.asarray(given.view(">f4")), "byte-swapped"),
        (lambda: tc.asarray(cl_array.Array(queue, 13, "f", data=given.data)), "does not fit"),
        (lambda: tc.exp(given), "copy=False"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            attempt()
