"""From an SSD's raw outputs to boxes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tentacl._core.native import call
from tentacl._core.types import DeviceLike, Operand, Result
from tentacl.ops.quantized import QTensor, dequantize


class Detections(NamedTuple):
    """Best first, and padded with zeros after `count`."""

    boxes: Result  # float32 (ymin, xmin, ymax, xmax).
    classes: Result  # int32, not counting the background.
    scores: Result
    count: Result


def detection_postprocess(
    encodings: Operand,
    scores: Operand,
    anchors: Operand,
    *,
    max_detections: int = 10,
    score_threshold: float = 0.0,
    iou_threshold: float = 0.5,
    scales: Sequence[float] = (10, 10, 5, 5),
    mode: Literal["fast", "regular"] = "fast",
    detections_per_class: int = 100,
    num_classes: int | None = None,
    device: DeviceLike = None,
) -> Detections:
    """Decode boxes against their anchors, and keep the best that do not overlap.

    Encodings are (N, 4) as (y, x, h, w), and `scales` divide those. Scores are (N, classes + 1)
    with the background first, unless `num_classes` says otherwise. Both may have a batch axis in
    front. Anchors are (N, 4) as (y centre, x centre, h, w).

    A box is dropped if its score is below that threshold, or if its IoU with a better box that was
    kept is above the other. "regular" does so for each class, and "fast" once, for each box's best.

    >>> operands = [[0, 0, 0, 0]], [[0, 0.2, 0.7]], [[2, 2, 2, 2]]
    >>> found = tc.detection_postprocess(*operands, max_detections=1)
    >>> found.boxes, found.classes
    (array([[1., 1., 3., 3.]], dtype=float32), array([1], dtype=int32))
    """
    operands = [
        dequantize(x, device=device) if isinstance(x, QTensor) else x
        for x in (encodings, scores, anchors)
    ]
    parameters = {
        "max_detections": max_detections,
        "score_threshold": score_threshold,
        "iou_threshold": iou_threshold,
        "scales": scales,
        "mode": mode,
        "detections_per_class": detections_per_class,
        "num_classes": num_classes,
    }
    return Detections(*call("detection_postprocess", tuple(operands), None, device, parameters))
