"""Run one convolution on every device, and compare the results and the times."""

import timeit
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import tentacl as tc

rng = np.random.default_rng(0)
x = rng.standard_normal((4, 56, 56, 64), np.float32)  # (images, height, width, channels)
w = rng.standard_normal((64, 3, 3, 64), np.float32)  # (outputs, height, width, channels)
b = rng.standard_normal(64, np.float32)

patches = sliding_window_view(x.astype(np.float64), (3, 3), axis=(1, 2))
expected = np.maximum(np.einsum("nhwcyx,oyxc->nhwo", patches, w) + b, 0)
flops = 2 * expected.size * w[0].size

print(f"conv2d of {x.shape} by {w.shape}, NumPy arrays in and out\n")
print(f"{'device':10}{'error':>9}{'ms':>10}{'GFLOP/s':>10}  name")
for device in tc.devices():
    convolve = partial(tc.conv2d, x, w, b, activation="relu", device=device)
    error = np.linalg.norm(convolve() - expected) / np.linalg.norm(expected)
    seconds = min(timeit.repeat(convolve, number=1, repeat=10))
    rate = flops / seconds / 1e9
    print(f"{device.id:10}{error:9.1e}{seconds * 1e3:10.2f}{rate:10.0f}  {device.name}")
    if not error < 1e-5:
        raise SystemExit(f"{device.id} disagrees with NumPy")
print("\nAll agree with NumPy in float64 (the error is relative L2).")
