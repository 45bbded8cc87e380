"""Movement and indexing."""

import numpy as np

from oracles.elementwise import promoted


def concatenate(arrays, axis=0):
    return np.concatenate(arrays, axis).astype(promoted(*arrays))


def depth_concatenate(images, layout="NHWC"):
    largest = np.max([x.shape for x in images], 0)
    spatial = np.array([axis in "HW" for axis in layout])
    margins = [np.repeat(((largest - x.shape) // 2 * spatial)[:, None], 2, 1) for x in images]
    return concatenate(list(map(np.pad, images, margins)), layout.index("C"))


def slice_(x, begin, size):
    return x[tuple(slice(b, None if n == -1 else b + n) for b, n in zip(begin, size, strict=True))]


def block_channels(x, block, mode, layout):
    """For each place in a block: the deep image's channels, and the large image's pixels."""
    depth = x.shape[layout.index("C")]
    for y, x_ in np.ndindex(block, block):
        place, count = y * block + x_, depth // block**2
        channels = (
            slice(place * count, (place + 1) * count)
            if mode == "DCR"
            else slice(place, None, block**2)
        )
        pixels = {"H": slice(y, None, block), "W": slice(x_, None, block)}
        yield (
            tuple(channels if a == "C" else slice(None) for a in layout),
            tuple(pixels.get(a, slice(None)) for a in layout),
        )


def scaled_image(x, layout, factor):
    scales = {"N": 1, "H": factor, "W": factor, "C": factor**-2}
    return np.empty(
        [round(size * scales[axis]) for size, axis in zip(x.shape, layout, strict=True)], x.dtype
    )


def depth_to_space(x, block, mode="DCR", layout="NHWC"):
    result = scaled_image(x, layout, block)
    for channels, pixels in block_channels(x, block, mode, layout):
        result[pixels] = x[channels]
    return result


def space_to_depth(x, block, mode="DCR", layout="NHWC"):
    result = scaled_image(x, layout, 1 / block)
    for channels, pixels in block_channels(result, block, mode, layout):
        result[channels] = x[pixels]
    return result


def gather_nd(x, indices, batch_dims=0):
    if batch_dims:
        return np.stack([gather_nd(*item, batch_dims - 1) for item in zip(x, indices, strict=True)])
    return x[tuple(np.moveaxis(indices, -1, 0))]


def scatter_nd(x, indices, updates, reduction="none"):
    combine = {
        "none": lambda _, b: b,
        "add": np.add,
        "multiply": np.multiply,
        "max": np.maximum,
        "min": np.minimum,
    }[reduction]
    result = x.copy()
    for item in np.ndindex(indices.shape[:-1]):
        place = tuple(indices[item])
        result[place] = combine(result[place], updates[item])
    return result


ORACLES = {
    **{
        name: getattr(np, name)
        for name in (
            "reshape transpose broadcast_to split stack tile pad take take_along_axis"
        ).split()
    },
    **{
        f.__name__: f
        for f in (
            concatenate,
            depth_concatenate,
            depth_to_space,
            space_to_depth,
            gather_nd,
            scatter_nd,
        )
    },
    "slice": slice_,
}
