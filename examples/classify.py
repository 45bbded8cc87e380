"""Label a photo with ResNet-50, written with tentacl's functions and compiled.

Needs `pip install ".[examples]"`. The weights (100 MB) are downloaded from Hugging Face once.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import tentacl as tc

MODEL = "microsoft/resnet-50"
Array = NDArray[np.float32]


def resnet(photos: tc.Value, weights: dict[str, Array], depths: list[int]) -> tc.Value:
    """Layer by layer, as it was trained. Compiling folds each batch norm into its convolution."""

    def layer(x: tc.Value, name: str, stride: int = 1) -> Any:
        kernel = weights[f"{name}.convolution.weight"]
        x = tc.conv2d(x, kernel, stride=stride, padding=kernel.shape[2] // 2, layout="NCHW")
        parts = ("running_mean", "running_var", "weight", "bias")
        mean, variance, scale, shift = (weights[f"{name}.normalization.{part}"] for part in parts)
        return tc.batch_norm(x, mean, variance, scale, shift, layout="NCHW")

    x = tc.relu(layer(photos.transpose(0, 3, 1, 2), "resnet.embedder.embedder", 2))
    x = tc.max_pool2d(x, 3, stride=2, padding=1, layout="NCHW")
    for stage, depth in enumerate(depths):
        for block in range(depth):
            name = f"resnet.encoder.stages.{stage}.layers.{block}"
            stride = 2 if stage > 0 and block == 0 else 1
            y = tc.relu(layer(x, f"{name}.layer.0"))
            y = tc.relu(layer(y, f"{name}.layer.1", stride))
            shortcut = layer(x, f"{name}.shortcut", stride) if block == 0 else x
            x = tc.relu(layer(y, f"{name}.layer.2") + shortcut)
    logits = tc.linear(
        tc.mean(x, (2, 3)), weights["classifier.1.weight"], weights["classifier.1.bias"]
    )
    probabilities: tc.Value = tc.softmax(logits)
    return probabilities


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
        photo, device = read_photo(arguments.photo), tc.Scheduler.get(arguments.device).device
    except (OSError, ValueError, tc.DeviceError) as error:
        parser.error(str(error))

    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_bytes())
    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    model = tc.compile(partial(resnet, weights=weights, depths=config["depths"]), device=device)
    model(photo)  # The first call traces the function, and compiles its kernels.
    start = time.perf_counter()
    (probabilities,) = model(photo)
    seconds = time.perf_counter() - start

    for index in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[index]:6.1%}  {config['id2label'][str(index)]}")
    print(f"{seconds * 1e3:.1f} ms on {device.name}")


if __name__ == "__main__":
    main()
