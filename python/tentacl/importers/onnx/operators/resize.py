"""Resampling on a regular grid."""

import math
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

import tentacl as tc
from tentacl._core.dims import derive, same
from tentacl.graph import limits
from tentacl.graph.value import Value
from tentacl.importers.axes import spread
from tentacl.importers.onnx.table import Call, choose, like, operator, widened

_HALF_PIXEL = ("half_pixel", "pytorch_half_pixel")
_ROUNDINGS: dict[str, Any] = {
    "round_prefer_floor": lambda xp, x: xp.ceil(x - 0.5),
    "round_prefer_ceil": lambda xp, x: xp.floor(x + 0.5),
    "floor": lambda xp, x: xp.floor(x),
    "ceil": lambda xp, x: xp.ceil(x),
}
_OLD_ROUNDING = "old"  # Before opset 11: up where an axis shrinks, and down where it grows.
_BYTES_PER_TAP = 32  # The float64 tables that are alive at once.


def cubic_weight(distance: Any, a: float, where: Any) -> Any:
    """Keys's kernel, up to a distance of 2."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    return where(distance <= 1, near, (((distance - 5) * distance + 8) * distance - 4) * a)


@dataclass(frozen=True)
class _Method:
    mode: str
    transformation: str
    rounding: str
    cubic: float = -0.75
    exclude_outside: int = 0
    antialias: int = 0
    outside: float = 0

    def rounding_at(self, scale: float | None) -> str:
        if self.rounding != _OLD_ROUNDING:
            return self.rounding
        return "ceil" if scale and scale < 1 else "floor"

    def positions(self, x: Any, size: Any, scale: Any, roi: Any) -> Any:
        """Where each output, numbered in x, lies in the input."""
        count, name = x.shape[0], self.transformation
        if name == "align_corners":
            return x * (size - 1) / derive(max, count - 1, 1)
        if name == "tf_crop_and_resize":
            fraction = x / (count - 1) if count > 1 else x * 0 + 0.5
            return (roi[0] + fraction * (roi[1] - roi[0])) * (size - 1)
        if name in ("asymmetric", "tf_half_pixel_for_nn"):
            return (x + 0.5 * (name != "asymmetric")) / scale
        centres = (x + 0.5) / scale - 0.5
        if name == "half_pixel_symmetric":
            return centres + (size - count / scale) / 2
        return centres * derive(min, count - 1, 1) if name == "pytorch_half_pixel" else centres

    def reach(self, scale: Any) -> tuple[int, Any, int]:
        """The kernel's radius, how far it is stretched, and the taps on each side."""
        radius = 2 if self.mode == "cubic" else 1
        stretch = max(1 / scale, 1) if self.antialias and self.mode != "nearest" else 1
        reach = math.ceil(radius * stretch)
        limits.LIST.check(2 * reach)
        return radius, stretch, reach

    def taps(self, xp: Any, positions: Any, size: Any, scale: Any) -> tuple[Any, Any]:
        """The indices that each output reads, and their weights. `xp` is NumPy or tentacl."""
        radius, stretch, reach = self.reach(scale)
        below = xp.floor(positions)
        indices = xp.stack([below + step for step in range(1 - reach, reach + 1)], 1)
        distance = abs(indices - positions[:, None]) / stretch
        weights = cubic_weight(distance, self.cubic, xp.where) if radius == 2 else 1 - distance
        weights = xp.where(distance < radius, weights, 0)
        if self.exclude_outside:
            weights = xp.where((indices >= 0) & (indices < size), weights, 0)
        total = xp.sum(weights, 1, keepdims=True)
        return indices, weights / xp.where(total == 0, 1, total)

    def resample(self, call: Call, x: Any, axis: int, count: Any, given: Any, roi: Any) -> Any:
        """The tables are constants, unless data decides a size; then the graph computes them."""
        size, xp = x.shape[axis], cast(Any, tc)
        if call.replay.can_know((size, count)):
            size, count, xp = int(size), int(count), np
            taps = 2 * self.reach(given or count / size)[2] if count else 0
            call.replay.graph.constant_budget.spend(max(count, 0) * taps * _BYTES_PER_TAP)
            # A file's scale is a float32, and only in that type is 17 / 1.7 a whole 10.
            is_narrow = given and self.mode == "nearest"
            outputs: Any = np.arange(count, dtype="float32" if is_narrow else "float64")
        else:
            outputs = call.replay.arange(count, "float32")

        def table(data: Any, dtype: Any) -> Any:
            return call.replay.constant(data, dtype) if xp is np else data.astype(dtype)

        scale = given or count / size
        positions = self.positions(outputs, size, scale, roi)
        if self.mode == "nearest":
            # Float64 may land a hair to one side of a position that is whole or halfway.
            snapped = positions.astype(float).round(9) if xp is np else positions
            indices, weights = _ROUNDINGS[self.rounding_at(given)](xp, snapped), None
        else:
            indices, weights = self.taps(xp, positions, size, scale)
        y = tc.take(x, table(xp.clip(indices, 0, size - 1), "int32"), axis)
        if weights is not None:
            y = tc.sum(y * spread(table(weights, x.dtype), axis + 1, y.ndim), axis + 1)
        if self.transformation != "tf_crop_and_resize":
            return y
        is_inside = spread(table((positions >= 0) & (positions <= size - 1), "bool"), axis, x.ndim)
        return tc.where(is_inside, y, call.replay.constant(self.outside, x.dtype))

    def as_interpolation(
        self, sizes: list[Any], scales: list[Any], are_known: bool
    ) -> dict[str, Any] | None:
        """The parameters with which tentacl's operator does the same to two axes, if it can."""
        name, is_whole = (
            self.transformation,
            all(type(s) is float and s.is_integer() for s in scales),
        )
        is_exact = is_whole or name == "align_corners" or all(scale is None for scale in scales)
        extent: dict[str, Any] = {"size": sizes} if is_exact else {"scale_factor": scales}
        if self.mode == "nearest":
            is_floor = name == "asymmetric" and set(map(self.rounding_at, scales)) == {"floor"}
            if is_whole and (
                is_floor or (name in _HALF_PIXEL and self.rounding.startswith("round"))
            ):
                return extent | {"mode": "nearest-exact"}
            is_fixed = all(isinstance(size, int) for size in sizes)
            # Other scales round, and tentacl's operator would round them in its own way.
            is_safe = is_exact or all(math.log2(scale).is_integer() for scale in scales)
            return extent | {"mode": "nearest"} if is_floor and is_safe and not is_fixed else None
        if self.mode != "linear" or self.antialias or not is_exact:
            return None
        if name == "pytorch_half_pixel" and (not are_known or any(size == 1 for size in sizes)):
            return None
        if name not in (*_HALF_PIXEL, "asymmetric", "align_corners"):
            return None
        corners, half_pixel = name == "align_corners", name in _HALF_PIXEL
        return extent | {"mode": "bilinear", "align_corners": corners, "half_pixel": half_pixel}


def _scaled(size: int, scale: float) -> int:
    return math.floor(np.float32(size) * np.float32(scale))


def _resize(
    call: Call, x: Value, method: _Method, targets: dict[int, tuple[Any, Any]], roi: Any
) -> Any:
    """`targets` has the size of each resized axis, and its scale if that is not just the ratio."""
    crops = method.transformation == "tf_crop_and_resize"
    changed = {
        axis: (size, scale)
        for axis, (size, scale) in targets.items()
        if crops or not (same(size, x.shape[axis]) and scale in (None, 1))
    }
    is_float = x.dtype.kind not in "iub"
    for layout, axes in (("NCHW", (2, 3)), ("NHWC", (1, 2))):
        if (
            x.ndim == 4
            and tuple(sorted(changed)) == axes
            and (is_float or method.mode == "nearest")
        ):
            sizes, scales = (list(each) for each in zip(*map(changed.get, axes), strict=True))
            if parameters := method.as_interpolation(
                sizes, scales, call.replay.can_know(tuple(sizes))
            ):
                return tc.interpolate(x, layout=layout, **parameters)  # type: ignore[arg-type]
    y = x if method.mode == "nearest" else widened(x) if is_float else x.astype("float32")
    for axis, (size, scale) in changed.items():
        y = method.resample(call, y, axis, size, scale, roi.get(axis))
    return like(x, y if is_float else tc.round(y))


def _by_scales(call: Call, x: Value, axes: Any, scales: Any) -> dict[int, tuple[Any, Any]]:
    factors = call.replay.known(scales, "scales").tolist() if isinstance(scales, Value) else scales
    return {
        axis: (size * int(scale) if scale.is_integer() else derive(_scaled, size, scale), scale)
        for axis, scale, size in zip(axes, factors, [x.shape[axis] for axis in axes], strict=True)
    }


@operator("Upsample")
def upsample(
    call: Call, x: Value, given: Any = None, *, mode: str = "nearest", scales: Any = None
) -> Any:
    choose("mode", mode, "nearest", "linear", "bilinear")
    targets = _by_scales(call, x, range(x.ndim), scales if given is None else given)
    method = _Method(mode.removeprefix("bi"), "asymmetric", _OLD_ROUNDING)
    return _resize(call, x, method, targets, {})


@operator("Resize")
def resize(
    call: Call,
    x: Value,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    antialias: int = 0,
    axes: Any = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Any:
    if call.opset < 11:
        return upsample(call, x, roi, mode=mode)
    name, policy = coordinate_transformation_mode, keep_aspect_ratio_policy
    others = "half_pixel_symmetric align_corners asymmetric tf_crop_and_resize tf_half_pixel_for_nn"
    choose("coordinate_transformation_mode", name, *_HALF_PIXEL, *others.split())
    choose("keep_aspect_ratio_policy", policy, "stretch", "not_larger", "not_smaller")
    choose("mode", mode, "nearest", "linear", "cubic")
    choose("nearest_mode", nearest_mode, *_ROUNDINGS)
    axes = call.axes(range(x.ndim) if axes is None else axes, x.ndim)
    if sizes is None or same(sizes.size, 0):
        targets = _by_scales(call, x, axes, scales)
    else:
        targets = {axis: (size, None) for axis, size in zip(axes, call.sizes(sizes), strict=True)}
        if policy != "stretch":
            ratios = [int(size) / int(x.shape[axis]) for axis, (size, _) in targets.items()]
            scale = min(ratios) if policy == "not_larger" else max(ratios)
            targets = {axis: (int(scale * int(x.shape[axis]) + 0.5), scale) for axis in axes}
    regions = {}
    if name == "tf_crop_and_resize":
        bounds = call.replay.known(roi, "roi").astype(float).reshape(2, -1)
        regions = dict(zip(axes, bounds.T, strict=True))
    method = _Method(
        mode, name, nearest_mode, cubic_coeff_a, exclude_outside, antialias, extrapolation_value
    )
    return _resize(call, x, method, targets, regions)
