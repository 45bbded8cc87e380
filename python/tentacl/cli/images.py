"""From an image file to a model's input."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from tentacl.cli.display import note
from tentacl.cli.shapes import shape_text
from tentacl.importers.replay import Declared

_LAYOUTS = ("NCHW", "NHWC", "CHW", "HWC", "NHW")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class Colours(NamedTuple):
    """--mean, --std and --bgr."""

    mean: str | None = None
    std: str | None = None
    bgr: bool = False


def decode_image(data: bytes) -> Image.Image:
    """Return it upright, as RGBA; or as grey floats from 0 to 255 if it has more than 8 bits."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if image.mode.startswith("I"):  # Pillow's own conversion would clip these at 255.
        return Image.fromarray(np.asarray(image, np.float32) / 257)
    return image if image.mode == "F" else image.convert("RGBA")


def _axes(name: str, shape: Sequence[int | None]) -> dict[str, int | None]:
    """The sizes by their letters, in the layout that has the fewest channels."""
    layouts = [dict(zip(each, shape, strict=True)) for each in _LAYOUTS if len(each) == len(shape)]
    fitting = [
        axes for axes in layouts if axes.get("C", 1) in _MODES and axes.get("N") in (1, None)
    ]
    if not fitting:
        raise ValueError(
            f"input {name!r} is {shape_text(shape)}, which is not one image with 1, 3 or 4 "
            "channels, first or last; give an array, or settle dynamic sizes with --shape"
        )
    return min(fitting, key=lambda axes: axes.get("C") or max(_MODES) + 1)


def _pixels(image: Image.Image, size: tuple[int, int], channels: int) -> NDArray[np.float32]:
    """(height, width, channels), from 0 to 255."""
    if image.mode == "RGBA":
        if channels < 4:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
        image = image.convert(_MODES[channels])
    pixels = np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.BILINEAR), np.float32))
    if pixels.shape[2] < channels:
        pixels = pixels.repeat(channels, 2)
        pixels[..., 3:] = 255
    return pixels


def _numbers(option: str, text: str, channels: int) -> NDArray[np.float32]:
    try:
        numbers = np.array(text.split(","), np.float32)
    except ValueError:
        numbers = np.empty(0, np.float32)
    if numbers.size not in (1, channels) or not np.isfinite(numbers).all():
        raise ValueError(
            f"{option} is {text!r}, but must be one number, or one for each of the input's "
            f"{channels} channels with commas between"
        )
    return numbers


def _scaled(pixels: NDArray[np.float32], port: Declared, colours: Colours) -> NDArray[Any]:
    if port.dtype.kind in "iu":
        # A quantised input's range stands for the whole scaled range, whatever that is.
        if colours.mean or colours.std:
            note(f"input {port.name!r} is {port.dtype}, so --mean and --std do not apply to it")
        whole: NDArray[Any] = np.rint(pixels.clip(0, 255)) - (128 if port.dtype == np.int8 else 0)
        return whole
    mean = _numbers("--mean", colours.mean or "0", pixels.shape[2])
    std = _numbers("--std", colours.std or "255", pixels.shape[2])
    if not std.all():
        raise ValueError(f"--std is {colours.std}, but must not be zero")
    if ((mean > 0) & (mean < 1)).all():
        raise ValueError(
            f"--mean is {colours.mean}, but pixels go from 0 to 255; multiply it and --std by 255"
        )
    return (pixels - mean) / std


def image_input(
    image: Image.Image, port: Declared, shape: Sequence[int | None], colours: Colours
) -> NDArray[Any]:
    """Stretch, scale and lay out an image. It keeps its own height or width where that is None."""
    axes = _axes(port.name, shape)
    size = (axes["W"] or image.width, axes["H"] or image.height)
    pixels = _pixels(image, size, axes.get("C") or 1)
    if colours.bgr:
        pixels = np.dstack([pixels[..., 2::-1], pixels[..., 3:]])
    batch = _scaled(pixels, port, colours)[None]
    # An axis that the layout lacks has one element, and goes last.
    order = ["NHWC".index(axis) for axis in dict.fromkeys([*axes, *"NC"])]
    laid_out = batch.transpose(order)
    return np.ascontiguousarray(laid_out.reshape(laid_out.shape[: len(axes)]), port.dtype)
