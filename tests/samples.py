"""Random arrays for tests that need many. conftest.py seeds them again before each test."""

import numpy as np

RNG = np.random.default_rng(1)
START = RNG.bit_generator.state


def f32(*shape):
    return RNG.standard_normal(shape, "float32")
