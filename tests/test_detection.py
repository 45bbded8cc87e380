import numpy as np
import pytest

import tentacl as tc
from cases.recurrent import detection_inputs
from checks import assert_agrees
from oracles import litert

MODES = ["fast", "regular"]


@pytest.mark.small
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("boxes", "most", "threshold", "per_class"),
    [(300, 10, 0.1, 100), (37, 50, 0.5, 2), (3, 20, 0.0, 100), (20, 5, 2.0, 100)],
)
def test_detections_match_litert(boxes, most, threshold, per_class, mode, device, rng):
    inputs = detection_inputs(rng, boxes, 4)
    parameters = {
        "max_detections": most,
        "score_threshold": threshold,
        "iou_threshold": 0.3,
        "mode": mode,
        "detections_per_class": per_class,
    }
    found = tc.detection_postprocess(*inputs, device=device, **parameters)
    *expected, count = (
        result[0] for result in litert.detection_postprocess(*inputs, **parameters)()
    )
    assert found.count == count
    for ours, theirs in zip(found, expected, strict=False):
        assert_agrees(ours[: found.count], theirs[: found.count].astype(ours.dtype))
        assert len(ours) == most
        assert not ours[found.count :].any()


@pytest.mark.parametrize("mode", MODES)
def test_batches_and_quantised_inputs(mode, device, rng):
    (first, _, anchors), (second, _, _) = (detection_inputs(rng, 50, 3) for _ in range(2))
    encodings = tc.quantize(np.stack([first, second]), 0.05, 128, "uint8")
    scores = tc.quantize(rng.random((2, 50, 4)), 1 / 16, 0, "uint8")  # Coarse, so that many tie.
    found = tc.detection_postprocess(encodings, scores, anchors, mode=mode, device=device)
    for item in range(2):
        real = tc.dequantize(encodings)[item], tc.dequantize(scores)[item]
        alone = tc.detection_postprocess(*real, anchors, mode=mode, device="cpu")
        assert_agrees([part[item, ...] for part in found], list(alone))


def test_only_a_kept_box_suppresses(device):
    anchors = [[0, centre, 1, 1] for centre in (0, 0.3, 0.6, 9)]
    scores = [[0, 0.9], [0, 0.8], [0, 0.5], [0, np.nan]]
    found = tc.detection_postprocess(
        np.zeros((4, 4)), scores, anchors, score_threshold=0.5, device=device
    )
    assert found.scores[: found.count].tolist() == pytest.approx([0.9, 0.5])
