"""Exact Shapley values of any model, by evaluating every coalition."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance.models.formulas import Array

MAX_FEATURES = 30
BatchModel = Callable[[Array], ArrayLike]

_BLOCK_BITS = 12  # two copies of 4,096 rows of 12 features fit in a core's L2 cache
_REUSE_BITS = 5  # a block is costly to build, so it should serve at least 32 model calls

# Freeing an allocation this large raises glibc's mmap and trim thresholds. Otherwise it returns a
# model's temporaries to the OS after every call, and the page faults can cost three times as much
# as the model.
np.empty(1 << 21)


def exact_shapley(
    model: BatchModel, x: ArrayLike, background: ArrayLike, *, weights: ArrayLike | None = None
) -> Array:
    """Return the interventional Shapley values of `model` at `x`, over every row of `background`.

    `model` maps `(n, d)` float64 rows to `(n,)` outputs. It receives `m * 2**d` rows in total, at
    most 4,096 in one call, and may overwrite or retain its input. `weights` are the weights of the
    `m` rows of `background`. More than 30 features raise `ValueError`.
    """
    point, rows, row_weights = _validate_arguments(x, background, weights)
    feature_count = len(point)
    min_low_count = min(max(feature_count - _REUSE_BITS, 0), _BLOCK_BITS)
    chunk_size = min(len(rows), 1 << (_BLOCK_BITS - min_low_count))
    low_count = min(feature_count, _BLOCK_BITS - (chunk_size - 1).bit_length())
    values = np.zeros(feature_count)
    for start in range(0, len(rows), chunk_size):
        chunk = slice(start, start + chunk_size)
        values += _compute_chunk_values(model, point, rows[chunk], row_weights[chunk], low_count)
    if not np.isfinite(values).all():
        raise ValueError("model returned NaN or infinity for at least one coalition")
    return values


def _compute_chunk_values(
    model: BatchModel, x: Array, rows: Array, row_weights: Array, low_count: int
) -> Array:
    """Return the contribution of the background `rows` to the Shapley values.

    One block holds every coalition of the first `low_count` features. The coalitions of the other,
    high features follow a Gray code, so each step rewrites one feature of the block.
    """
    feature_count = len(x)
    high_count = feature_count - low_count
    masks, float_masks = _build_coalition_masks(low_count)
    member_weights, common_weights = _compute_coalition_weights(feature_count, low_count)

    block = np.empty((feature_count, len(rows), 1 << low_count))
    block[:] = rows.T[:, :, None]
    np.copyto(block[:low_count], x[:low_count, None, None], where=masks[:, None, :])
    batch = block.reshape(feature_count, -1).T

    # A coalition's value is added to its members with one weight, and subtracted from the other
    # features with a second weight. So add both weights for the members, and subtract the second
    # from every feature at the end.
    totals_by_size = np.zeros((high_count + 1, 1 << low_count))
    high_totals = np.empty(1 << high_count)
    coalition, offset = 0, None
    for step in range(1 << high_count):
        if step:
            bit = (step & -step).bit_length() - 1
            coalition ^= 1 << bit
            feature = low_count + bit
            block[feature] = x[feature] if coalition >> bit & 1 else rows[:, feature, None]
        # The block is reused, and the model may overwrite or retain its input.
        model_input = batch.copy(order="F") if high_count else batch
        outputs = _call_model(model, model_input).reshape(len(rows), -1)
        if offset is None:
            offset = outputs[0, 0]  # a large constant in the output then costs no accuracy
        if len(rows) > 1:
            coalition_values = row_weights @ (outputs - offset)
        else:
            coalition_values = row_weights[0] * (outputs[0] - offset)
        size = coalition.bit_count()
        totals_by_size[size] += coalition_values
        high_totals[coalition] = member_weights[size] @ coalition_values

    values = np.empty(feature_count)
    values[:low_count] = float_masks @ (totals_by_size * member_weights).sum(axis=0)
    for bit in range(high_count):
        values[low_count + bit] = high_totals.reshape(-1, 2, 1 << bit)[:, 1].sum()
    # np.vdot would start BLAS threads at this size, which takes milliseconds on a busy machine.
    values -= (totals_by_size * common_weights).sum()
    return values


def _call_model(model: BatchModel, batch: Array) -> Array:
    outputs = np.asarray(model(batch), dtype=np.float64)
    if outputs.shape not in ((len(batch),), (len(batch), 1)):
        raise ValueError(
            f"model must return one number per row, but returned shape {outputs.shape} "
            f"for {len(batch)} rows"
        )
    return outputs


@functools.cache
def _build_coalition_masks(feature_count: int) -> tuple[NDArray[np.bool_], Array]:
    """Return the (feature, coalition) membership matrix, as booleans and as floats."""
    masks = (np.arange(1 << feature_count) >> np.arange(feature_count)[:, None] & 1).astype(bool)
    return masks, masks.astype(np.float64)


@functools.lru_cache(maxsize=32)
def _compute_coalition_weights(feature_count: int, low_count: int) -> tuple[Array, Array]:
    """Return the weights that are added for members, and those subtracted from every feature.

    Both are indexed by the number of high members and by the coalition of the low features.
    """
    shapley_weights = (
        1 / (feature_count * math.comb(feature_count - 1, size)) for size in range(feature_count)
    )
    by_size = np.array([0, *shapley_weights, 0])
    low_sizes = _build_coalition_masks(low_count)[0].sum(axis=0)
    sizes = np.arange(feature_count - low_count + 1)[:, None] + low_sizes
    return by_size[sizes] + by_size[sizes + 1], by_size[sizes + 1]


def _validate_arguments(
    x: ArrayLike, background: ArrayLike, weights: ArrayLike | None
) -> tuple[Array, Array, Array]:
    """Return the arguments as float64 arrays, with `weights` normalized to sum to 1."""
    point = np.asarray(x, dtype=np.float64)
    rows = np.asarray(background, dtype=np.float64)
    if point.ndim != 1 or not point.size:
        raise ValueError(f"x must have shape (d,) with d at least 1, not {point.shape}")
    feature_count = len(point)
    if rows.ndim != 2 or rows.shape[1] != feature_count or not len(rows):
        raise ValueError(
            f"background must have shape (m, {feature_count}) with m at least 1, not {rows.shape}"
        )
    if feature_count > MAX_FEATURES:
        log_row_count = math.log10(len(rows)) + feature_count * math.log10(2)
        raise ValueError(
            f"x has {feature_count} features, above the limit of {MAX_FEATURES}: enumeration would "
            f"evaluate the model on {len(rows)} x 2**{feature_count} rows, about "
            f"{10 ** (log_row_count % 1):.1f}e{int(log_row_count)}. Use a sampled explainer."
        )
    if weights is None:
        return point, rows, np.full(len(rows), 1 / len(rows))
    row_weights = np.asarray(weights, dtype=np.float64)
    if row_weights.shape != (len(rows),):
        raise ValueError(f"weights must have shape ({len(rows)},), not {row_weights.shape}")
    if (row_weights < 0).any() or not 0 < row_weights.sum() < math.inf:
        raise ValueError(f"weights must be finite, non-negative and not all 0, not {row_weights}")
    return point, rows, row_weights / float(row_weights.sum())
