"""Find the objects in a photo, and draw their boxes on a copy of it.

The model is a TFLite detector that ends in TFLite_Detection_PostProcess, such as TensorFlow's COCO
SSD MobileNet. The label file has one line for each class, from class 0.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import tentacl as tc


class Detection(NamedTuple):
    label: str
    score: float
    box: tuple[int, int, int, int]  # Left, top, right and bottom, in the photo's pixels.


def detect(model: tc.Model, photo: Image.Image, labels: list[str]) -> list[Detection]:
    port = model.inputs[0]
    if len(port.shape) != 4 or len(model.outputs) != 4:
        raise ValueError(f"{model} is not a detector of boxes, classes, scores and their count")
    size = (port.shape[2] or photo.width, port.shape[1] or photo.height)
    pixels = np.asarray(photo.resize(size, Image.Resampling.BILINEAR))[None]
    outputs = model(pixels if port.dtype == np.uint8 else pixels / 127.5 - 1)
    if outputs[0].ndim == 3:
        boxes, classes, scores, count = outputs
    else:  # As TensorFlow 2 orders them.
        scores, boxes, count, classes = outputs

    names, detections = dict(enumerate(labels)), []
    for i in range(int(count[0])):
        top, left, bottom, right = np.rint(boxes[0, i].clip(0, 1) * (photo.size[::-1] * 2))
        label = names.get(int(classes[0, i]), f"class {classes[0, i]:.0f}")
        box = (int(left), int(top), int(right), int(bottom))
        detections.append(Detection(label, float(scores[0, i]), box))
    return detections


def draw(photo: Image.Image, detections: list[Detection]) -> None:
    pen, width = ImageDraw.Draw(photo), max(2, max(photo.size) // 200)
    for label, score, box in reversed(detections):  # The surest goes on top.
        pen.rectangle(box, outline="yellow", width=width)
        corner, caption = (box[0] + width, box[1] + width), f"{label} {score:.0%}"
        pen.rectangle(pen.textbbox(corner, caption, font_size=6 * width, anchor="lt"), "yellow")
        pen.text(corner, caption, "black", font_size=6 * width, anchor="lt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--output", type=Path, default=Path("detections.png"))
    parser.add_argument("--threshold", type=float, default=0.5, help="the lowest score to draw")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    try:
        if arguments.output.exists() and arguments.output.samefile(arguments.photo):
            raise ValueError("--output is the photo itself; name another file")
        labels = arguments.labels.read_text("utf-8-sig").splitlines() if arguments.labels else []
        with Image.open(arguments.photo) as image:
            photo = ImageOps.exif_transpose(image).convert("RGB")
        found = detect(tc.load(arguments.model, device=arguments.device), photo, labels)
        found = [each for each in found if each.score >= arguments.threshold]
        draw(photo, found)
        photo.save(arguments.output)
    except (OSError, ValueError, tc.DeviceError, tc.UnsupportedError) as error:
        parser.error(str(error))

    for label, score, box in found:
        print(f"{score:6.1%}  {label} at {box}")
    print(f"Wrote {arguments.output}")


if __name__ == "__main__":
    main()
