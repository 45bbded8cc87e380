"""Label a photo with ResNet-50, written with tentacl's functions.

Needs `pip install ".[examples]"`. The weights (100 MB) are downloaded from Hugging Face once.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import tentacl as tc

MODEL = "microsoft/resnet-50"
Array = NDArray[np.float32]
Layer = Callable[[tc.Tensor], tc.Tensor]


def convolution(
    weights: dict[str, Array],
    name: str,
    stride: int = 1,
    activation: str | None = None,
    *,
    device: str,
) -> Layer:
    """A convolution with the batch norm that follows it folded in."""
    gamma, beta, mean, variance = (
        weights[f"{name}.normalization.{part}"]
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    scale = gamma / np.sqrt(variance + 1e-5)
    kernel = weights[f"{name}.convolution.weight"].transpose(0, 2, 3, 1)
    return partial(
        tc.conv2d,
        weight=tc.asarray(kernel * scale[:, None, None, None], device=device),
        bias=tc.asarray(beta - mean * scale, device=device),
        stride=stride,
        padding=kernel.shape[1] // 2,
        activation=activation,
    )


def bottleneck(weights: dict[str, Array], name: str, stride: int, device: str) -> Layer:
    conv = partial(convolution, weights, device=device)
    narrow = conv(f"{name}.layer.0", 1, "relu")
    spatial = conv(f"{name}.layer.1", stride, "relu")
    widen = conv(f"{name}.layer.2")
    shortcut = conv(f"{name}.shortcut", stride) if name.endswith(".0") else lambda x: x
    return lambda x: tc.add(widen(spatial(narrow(x))), shortcut(x), activation="relu")


def resnet(weights: dict[str, Array], depths: list[int], device: str) -> list[Layer]:
    layers: list[Layer] = [
        convolution(weights, "resnet.embedder.embedder", 2, "relu", device=device),
        partial(tc.max_pool2d, kernel=3, stride=2, padding=1),
    ]
    for stage, depth in enumerate(depths):
        for block in range(depth):
            name = f"resnet.encoder.stages.{stage}.layers.{block}"
            layers.append(bottleneck(weights, name, 2 if stage > 0 and block == 0 else 1, device))
    weight, bias = (
        tc.asarray(weights[f"classifier.1.{part}"], device=device) for part in ("weight", "bias")
    )
    return [*layers, partial(tc.avg_pool2d, kernel=7), partial(tc.linear, weight=weight, bias=bias)]


def read_photo(path: Path) -> Array:
    """The central 224 x 224 pixels after scaling the shorter side to 256, normalised."""
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image).convert("RGB")
    square = ImageOps.fit(upright, (256, 256), Image.Resampling.BICUBIC).crop((16, 16, 240, 240))
    pixels = np.asarray(square)[None] / 255
    return np.asarray((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    try:
        photo = tc.asarray(read_photo(arguments.photo), device=arguments.device)
    except (OSError, ValueError, tc.DeviceError) as error:
        parser.error(str(error))

    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_bytes())
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    layers = resnet(weights, config["depths"], arguments.device)
    for _ in range(2):  # The first run also compiles kernels.
        start = time.perf_counter()
        x = photo
        for layer in layers:
            x = layer(x)
        logits = x.numpy().ravel()
        seconds = time.perf_counter() - start

    probabilities = np.exp(logits - np.logaddexp.reduce(logits))
    for index in np.argsort(-logits)[:5]:
        print(f"{probabilities[index]:6.1%}  {config['id2label'][str(index)]}")
    print(f"{seconds * 1e3:.1f} ms on {photo.device.name}")


if __name__ == "__main__":
    main()
