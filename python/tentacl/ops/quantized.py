"""Quantised tensors: integers that stand for (value - zero point) * scale."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from tentacl._core.dims import differ, same
from tentacl._core.native import Tensor, TensorBase, call
from tentacl._core.types import DeviceLike, Operand, Out, Result
from tentacl.ops.arithmetic import PLAIN_DEFAULTS

# The weight's axis of output channels, with channels last and with channels first.
_OUTPUT_AXES = {
    **dict.fromkeys(["conv1d", "conv2d", "conv3d", "linear"], (0, 0)),
    "conv_transpose2d": (0, 1),
    "depthwise_conv2d": (3, 0),
    "matmul": (-1, -1),
}
# Their results stay within their inputs' range, so they keep that quantisation by default.
_KEEPING = {
    "avg_pool2d",
    "concatenate",
    "depth_concatenate",
    "interpolate",
    "max_pool2d",
    "mean",
    "relu",
    "relu6",
}


def _checked(name: str, value: Any, dtype: np.dtype[Any]) -> Any:
    """Return a scale or zero point as one Python number, or as a vector. Tensors are not read."""
    if isinstance(value, TensorBase):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or array.ndim > 1:
        raise TypeError(f"QTensor: {name} must be a number or a vector, but is {value!r}")
    if name == "scale":
        array = array.astype(np.float32)
        valid, rule = (array > 0) & (array < math.inf), "positive and finite"
    else:
        limits = np.iinfo(dtype)
        valid, rule = (
            (array >= limits.min) & (array <= limits.max) & (array % 1 == 0),
            f"in {dtype}",
        )
    if not valid.all():
        raise ValueError(f"QTensor: {name} is {value}, but must be {rule}")
    array = array if name == "scale" else array.astype(np.int32)
    is_uniform = array.size == 1 or (name == "zero_point" and array.size and not array.any())
    return array.flat[0].item() if is_uniform else array


@dataclass(frozen=True, eq=False)
class QTensor:
    """int8, uint8 or int16 values, with one scale and zero point, or one per position of `axis`.

    The fields may be arrays, Tensors or a network's values. A bias may be int32.

    >>> tc.dequantize(tc.QTensor(np.uint8([10, 14]), 0.5, 10))
    array([0., 2.], dtype=float32)
    """

    values: Any
    scale: Any
    zero_point: Any = 0
    axis: int | None = None

    def __post_init__(self) -> None:
        values: Any = (
            self.values if isinstance(self.values, TensorBase) else np.asarray(self.values)
        )
        if values.dtype.newbyteorder("=") not in ("int8", "uint8", "int16", "int32"):
            raise TypeError(f"QTensor: values are {values.dtype}, but must be int8, uint8 or int16")
        axis = (
            None if self.axis is None else normalize_axis_index(self.axis, values.ndim, "QTensor")
        )
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "axis", axis)
        for name in ("scale", "zero_point"):
            value = _checked(name, getattr(self, name), values.dtype)
            size = getattr(value, "size", 1)
            if differ(size, 1) and (axis is None or differ(size, values.shape[axis])):
                raise ValueError(
                    f"QTensor: {name} has {size} values, but axis={axis} of {values.shape} has not"
                )
            object.__setattr__(self, name, value)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self.values.dtype
        return dtype

    @property
    def is_per_channel(self) -> bool:
        return not all(same(getattr(part, "size", 1), 1) for part in (self.scale, self.zero_point))

    def has_quantization(self, scale: Any, zero_point: Any, dtype: DTypeLike) -> bool:
        """Whether it is known to have this one scale, this one zero point and this dtype."""
        own = (self.scale, self.zero_point)
        given = (
            _checked("scale", scale, self.dtype),
            _checked("zero_point", zero_point, np.dtype(dtype)),
        )
        return (
            self.dtype == dtype
            and not self.is_per_channel
            and all(
                a is b or (isinstance(a, int | float) and isinstance(b, int | float) and a == b)
                for a, b in zip(own, given, strict=True)
            )
        )

    def counts_steps_of(self, *factors: Any) -> bool:
        """Whether it is known to have no zero point, and the product of these for its scale."""
        parts = (self.scale, self.zero_point, *factors)
        if any(isinstance(part, TensorBase) for part in parts) or np.any(self.zero_point):
            return False
        return bool(np.all(np.abs(self.scale / math.prod(factors) - 1) < 1e-6))

    def with_values(self, values: Any) -> "QTensor":
        """Return other values, of any shape, in the same per-tensor quantisation."""
        if self.is_per_channel:
            raise ValueError("a QTensor with a scale per channel cannot be rearranged")
        return _unchecked(self.__dict__, values)

    def __tentacl_call__(
        self,
        name: str,
        operands: tuple[Operand, ...],
        out: Out,
        device: DeviceLike,
        parameters: dict[str, Any],
    ) -> Result:
        """Run an operator on the values, with the scales and zero points as further operands."""
        # This runs on every call, so it makes few calls and no comprehensions.
        output_axes = _OUTPUT_AXES.get(name)
        quantized: Any = operands[:2] if output_axes else operands
        values = []
        quantizations: list[Any] = []
        for x in quantized:
            if not isinstance(x, QTensor):
                raise TypeError(
                    f"{name}: QTensors cannot be mixed with plain operands here; "
                    "quantize or dequantize"
                )
            values.append(x.values)
            quantizations += (x.scale, x.zero_point)
        parameters = parameters.copy()
        if output_axes:
            weight = quantized[1]
            if weight.axis is not None:
                _check_weight(
                    name, weight, output_axes[str(parameters.get("layout", ""))[:2] == "NC"]
                )
            parameters["symmetric"] = isinstance(weight.zero_point, int) and weight.zero_point == 0
            for bias in operands[2:]:
                values.append(_bias_values(bias, *quantized) if isinstance(bias, QTensor) else bias)
        else:
            for key, default in PLAIN_DEFAULTS.items():
                if key in parameters and parameters[key] == default:
                    del parameters[key]
            if parameters.get("dtype") is not None:
                raise TypeError(
                    f"{name}: a quantised result's dtype is the third item of out_quant"
                )
        result = _result_like(
            name, quantized[0], parameters.pop("out_quant", None), out, parameters
        )
        if result is quantized[0] and _only_picks(name, quantized, parameters):
            return result.with_values(call(name, tuple(values), None, device, parameters))
        if result is not None:
            parameters["dtype"] = result.values.dtype
            quantizations += (result.scale, result.zero_point)
        parameters["quantized"] = len(quantized)
        target = out.values if isinstance(out, QTensor) else out
        written = call(name, (*values, *quantizations), target, device, parameters)
        return written if result is None else out or _unchecked(result.__dict__, written)


def _unchecked(fields: dict[str, Any], values: Any, axis: int | None = None) -> QTensor:
    """A QTensor whose scale and zero point have been checked already."""
    result = object.__new__(QTensor)
    own = result.__dict__
    own["values"], own["axis"] = values, axis
    own["scale"], own["zero_point"] = fields["scale"], fields["zero_point"]
    return result


def _only_picks(name: str, operands: tuple[QTensor, ...], parameters: dict[str, Any]) -> bool:
    """Whether each result is one of the operands' values, which all have one known quantisation."""
    if (
        name not in ("concatenate", "max_pool2d", "interpolate")
        or parameters.get("mode") == "bilinear"
    ):
        return False
    kinds = [(x.dtype, x.scale, x.zero_point) for x in operands]
    return (
        all(isinstance(s, float) and isinstance(z, int) for _, s, z in kinds)
        and len(set(kinds)) == 1
    )


def _check_weight(name: str, weight: QTensor, output_axis: int) -> None:
    expected = output_axis % weight.values.ndim
    if weight.axis != expected and weight.is_per_channel:
        raise ValueError(
            f"{name}: the weight is quantised along axis {weight.axis}, "
            f"but its outputs are axis {expected}"
        )


def _bias_values(bias: QTensor, x: QTensor, weight: QTensor) -> Any:
    """Integers count steps of x.scale * weight.scale; floats are real values."""
    return bias.values if bias.counts_steps_of(x.scale, weight.scale) else dequantize(bias)


def _result_like(
    name: str, first: QTensor, out_quant: Any, out: Out, parameters: dict[str, Any]
) -> QTensor | None:
    """A QTensor with the result's dtype and quantisation; None for float32."""
    if isinstance(out, QTensor):
        if out_quant is not None:
            raise ValueError(
                f"{name}: a QTensor for out brings its own quantisation; drop out_quant"
            )
        return out
    if name == "activate":
        given = parameters["activation"]
        name = given[0] if isinstance(given, tuple) and len(given) == 1 else str(given)
    if out_quant is None and name in ("softmax", "sigmoid", "tanh"):
        out_quant = _full_range(name, first.values.dtype)
    if out_quant is None and name not in _KEEPING:
        return None
    if out is not None:
        raise TypeError(f"{name}: the result is quantised, so out must be a QTensor")
    if out_quant is None:
        return first
    if not isinstance(out_quant, (tuple, list)) or len(out_quant) not in (2, 3):
        raise TypeError(
            f"{name}: out_quant is {out_quant!r}, but must be (scale, zero_point[, dtype])"
        )
    key = out_quant if len(out_quant) == 3 else (*out_quant, first.values.dtype)
    return (
        _cached_template if isinstance(key[0], float) and isinstance(key[1], int) else _template
    )(*key)


@cache
def _full_range(name: str, dtype: np.dtype[Any]) -> tuple[float, int]:
    """LiteRT's quantisation, in which the whole range of the dtype covers that of the function."""
    limits = np.iinfo(dtype)
    is_centred = name == "tanh" or limits.bits == 16
    zero_point = (limits.min + limits.max + 1) // 2 if is_centred else limits.min
    return 2.0 ** (is_centred - limits.bits), zero_point


def _template(scale: Any, zero_point: Any, dtype: DTypeLike) -> QTensor:
    return QTensor(np.empty(0, dtype), scale, zero_point)


_cached_template = lru_cache(maxsize=1024)(_template)


def quantize(
    x: Operand,
    scale: Operand,
    zero_point: Operand = 0,
    dtype: DTypeLike = "int8",
    *,
    axis: int | None = None,
    rounding: Literal["half_even", "half_away"] = "half_even",
    out: Out = None,
    device: DeviceLike = None,
) -> QTensor:
    """Return round(x / scale) + zero_point, saturated. NaN gives the zero point.

    ONNX rounds ties to even, and LiteRT away from zero. `out` receives the values.

    >>> tc.quantize([0.25, 0.75, 99.0], 0.5).values
    array([  0,   2, 127], dtype=int8)
    """
    if np.dtype(dtype) not in ("int8", "uint8", "int16"):
        raise TypeError(f"quantize: dtype is {dtype}, but must be int8, uint8 or int16")
    if isinstance(out, np.ndarray | Tensor) and out.dtype != np.dtype(dtype):
        raise TypeError(f"quantize: out is {out.dtype}, but dtype is {np.dtype(dtype)}")
    if isinstance(scale, float) and isinstance(zero_point, int):
        fields = _cached_template(scale, zero_point, np.dtype(dtype)).__dict__
    else:
        given = {"scale": scale, "zero_point": zero_point}
        fields = {name: _checked(name, value, np.dtype(dtype)) for name, value in given.items()}
    parameters = {"dtype": dtype, "axis": axis, "rounding": rounding}
    values = call("quantize", (x, fields["scale"], fields["zero_point"]), out, device, parameters)
    return _unchecked(fields, values, None if axis is None else axis % values.ndim)


def dequantize(x: QTensor, *, out: Out = None, device: DeviceLike = None) -> Result:
    """Return (values - zero_point) * scale, as float32.

    >>> tc.dequantize(tc.quantize([0.3, 1.0], 0.25))
    array([0.25, 1.  ], dtype=float32)
    """
    if not isinstance(x, QTensor):
        raise TypeError(f"dequantize: x is a {type(x).__name__}, but must be a QTensor")
    return call("dequantize", (x.values, x.scale, x.zero_point), out, device, {"axis": x.axis})
