"""The operators that a stored network may hold, by what they do to a signal.

Each is a pure ATen function. A name that is not listed here is never looked up.
"""

import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import torch


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


MOVES = _names("""
    reshape flatten.using_ints unflatten.int permute transpose.int t squeeze squeeze.dim squeeze.dims unsqueeze expand
    repeat select.int slice.Tensor narrow split_with_sizes unbind.int cat stack roll flip index.Tensor index_select
    gather constant_pad_nd slice_scatter select_scatter copy diagonal unfold pixel_shuffle pixel_unshuffle
    upsample_nearest2d.vec where.self masked_fill.Scalar _to_copy embedding triu tril index_put
""")
"""They copy values to other places."""

SUMS = _names("""
    add.Tensor add.Scalar sub.Tensor sub.Scalar rsub.Scalar sum.dim_IntList mean.dim cumsum avg_pool1d avg_pool2d
    avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d upsample_bilinear2d.vec
    upsample_bicubic2d.vec
""")
"""They add values up, with fixed weights."""

PRODUCTS = _names("mul.Tensor mul.Scalar div.Tensor div.Scalar neg matmul bmm mm addmm linear convolution batch_norm")
"""They are linear while one factor is fixed."""

MAX_POOLS = _names("max_pool1d max_pool2d max_pool3d")
PICKS = MAX_POOLS | _names("amax amin max.dim min.dim maximum minimum adaptive_max_pool2d topk sort")
"""They pass on the winners among some values."""

GATES = _names("sigmoid hardsigmoid")
ACTIVATIONS = GATES | _names(
    "relu hardtanh clamp leaky_relu prelu elu celu selu gelu silu mish hardswish softplus tanh"
)
POINTWISE = ACTIVATIONS | _names("""
    abs exp expm1 log log1p log2 sqrt rsqrt reciprocal erf sin cos atan pow.Tensor_Scalar pow.Scalar log_sigmoid
""")
"""They map each value by itself."""

KINKS = PICKS | _names("relu hardtanh clamp leaky_relu prelu hardswish abs")
"""Their slopes jump."""

SOFTMAXES = _names("softmax.int log_softmax.int _softmax _log_softmax")
MIXES = SOFTMAXES | _names("""
    layer_norm group_norm rms_norm native_layer_norm native_group_norm var.correction var_mean.correction
    std.correction linalg_vector_norm scaled_dot_product_attention pow.Tensor_Tensor prod.dim_int
""")
"""They are smooth, and none of the above."""

JUMPS = _names("""
    eq.Scalar eq.Tensor ne.Scalar ne.Tensor lt.Scalar lt.Tensor le.Scalar le.Tensor gt.Scalar gt.Tensor ge.Scalar
    ge.Tensor logical_not logical_and logical_or bitwise_not bitwise_and.Tensor bitwise_or.Tensor any.dim any.dims
    argmax argmin isnan isinf sign floor ceil round trunc remainder.Scalar div.Tensor_mode
""")
"""They have no useful gradient."""

FILLS = _names("sym_size.int arange arange.start arange.start_step full full_like scalar_tensor")
"""They read no tensor's values."""

SIZE_ARITHMETIC = {
    f"size.{function.__name__}": function
    for function in (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.neg)
}
LISTED = MOVES | SUMS | PRODUCTS | PICKS | POINTWISE | MIXES | JUMPS | FILLS | frozenset(SIZE_ARITHMETIC)


@cache
def function_of(op: str) -> Callable[..., Any]:
    """It takes its arguments by the names in its schema."""
    if op not in LISTED:
        raise KeyError(op)
    if op in SIZE_ARITHMETIC:
        return lambda operands: SIZE_ARITHMETIC[op](*operands)
    return reduce(getattr, (op if "." in op else f"{op}.default").split("."), torch.ops.aten)
