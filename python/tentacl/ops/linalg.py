"""Matrix products, and the Fourier transform."""

from typing import Literal

from tentacl._core.native import call
from tentacl._core.types import DeviceLike, Operand, Out, OutQuant, Result
from tentacl.ops.activation import ActivationLike


def matmul(
    a: Operand,
    b: Operand,
    *,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return a @ b, as NumPy does. Transposed and broadcast views are read in place.

    >>> tc.matmul([[1.0, 2.0]], [[3.0], [4.0]])
    array([[11.]])
    """
    return call("matmul", (a, b), out, device, {"out_quant": out_quant})


def linear(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    activation: ActivationLike = None,
    out_quant: OutQuant = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return activation(x @ weight.T + bias), with weight shaped (outputs, inputs).

    >>> tc.linear([1.0, 2.0], [[1.0, 1.0], [-1.0, -1.0]], [0.5, 0.5], activation="relu")
    array([3.5, 0. ])
    """
    operands = (x, weight) if bias is None else (x, weight, bias)
    return call("linear", operands, out, device, {"activation": activation, "out_quant": out_quant})


def einsum(
    subscripts: str, *operands: Operand, out: Out = None, device: DeviceLike = None
) -> Result:
    """Sum products as NumPy's subscripts say. Pairs are contracted as matrix products.

    >>> tc.einsum("ij,ij->i", [[1, 5], [4, 2]], [[1, 5], [4, 2]])
    array([26, 20])
    """
    return call("einsum", operands, out, device, {"subscripts": subscripts})


def scaled_dot_product_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return softmax(query @ key.T * scale + mask) @ value, over the last two axes.

    A boolean mask says what may be attended to, and a query with nothing left gives zeros. The
    scale defaults to 1 / sqrt(features).

    >>> tc.scaled_dot_product_attention([[1.0]], [[1.0], [1.0]], [[2.0], [4.0]])
    array([[3.]])
    """
    operands = (query, key, value) if attn_mask is None else (query, key, value, attn_mask)
    parameters = {"is_causal": is_causal, "scale": scale}
    return call("scaled_dot_product_attention", operands, out, device, parameters)


def rfft(
    x: Operand,
    n: int | None = None,
    axis: int = -1,
    norm: Literal["backward", "ortho", "forward"] | None = None,
    *,
    out: Out = None,
    device: DeviceLike = None,
) -> Result:
    """Return the n // 2 + 1 Fourier coefficients of real signals, cut or padded to any length n.

    >>> tc.rfft(np.float32([1, 1, 1, 1]))
    array([4.+0.j, 0.+0.j, 0.+0.j], dtype=complex64)
    """
    return call("rfft", (x,), out, device, {"n": n, "axis": axis, "norm": norm})
