"""Shapley enumerations with one subtle fault each, written from the public contract alone."""

from math import comb

import numpy as np

import conformance

ROWS_PER_CALL = 65_536


def build_coalition_masks(feature_count):
    """Return masks whose row k holds the bits of k, so a coalition's bit pattern is its index."""
    return (np.arange(2**feature_count)[:, None] >> np.arange(feature_count) & 1).astype(bool)


def compute_outputs(model, x, background):
    """Return the model's outputs, shaped (coalitions, background rows)."""
    x, background = np.asarray(x, dtype=float), np.asarray(background, dtype=float)
    masks = build_coalition_masks(len(x))
    batch_size = max(1, ROWS_PER_CALL // len(background))
    batches = (
        np.where(masks[start : start + batch_size, None], x, background)
        for start in range(0, 2 ** len(x), batch_size)
    )
    outputs = np.concatenate([model(rows.reshape(-1, len(x))) for rows in batches])
    return outputs.reshape(len(masks), len(background))


def compute_coalition_values(model, x, background):
    return compute_outputs(model, x, background).mean(axis=1)


def compute_size_weights(feature_count):
    return np.array(
        [1 / (feature_count * comb(feature_count - 1, size)) for size in range(feature_count)]
    )


def combine_coalition_values(coalition_values, weights=None, adjust_gains=lambda gains: gains):
    """Compute Shapley values from an array with one entry per coalition."""
    feature_count = len(coalition_values).bit_length() - 1
    weights = compute_size_weights(feature_count) if weights is None else weights
    masks = build_coalition_masks(feature_count)
    sizes = masks.sum(axis=1)
    return np.array(
        [
            weights[sizes[~is_member]]
            @ adjust_gains(coalition_values[is_member] - coalition_values[~is_member])
            for is_member in masks.T
        ]
    )


def compute_shapley_values(model, x, background):
    return combine_coalition_values(compute_coalition_values(model, x, background))


def explain_active_features(is_active, model, x, background):
    """Compute Shapley values with the features where `is_active` is false fixed at `x`."""
    return compute_shapley_values(model, x, np.where(is_active, background, x))


def restore_efficiency(values, model, x, background):
    """Restore efficiency in proportion to magnitude, which leaves dummies at zero."""
    total_magnitude = np.abs(values).sum()
    if total_magnitude == 0:
        return values
    outputs = model(np.vstack([x, background]).astype(float))
    return (
        values + (outputs[0] - outputs[1:].mean() - values.sum()) * np.abs(values) / total_magnitude
    )


@conformance.shapley
def close_features_skipped(model, x, background):
    """Treats a feature as fixed when np.isclose is true, which fails at large offsets."""
    return explain_active_features(
        ~np.isclose(background, x, atol=0).all(axis=0), model, x, background
    )


@conformance.shapley
def feature_at_mean_skipped(model, x, background):
    """Skips a feature that equals its background mean, which is safe only for linear models."""
    return explain_active_features(x != np.mean(background, axis=0), model, x, background)


@conformance.shapley
def constant_column_skipped(model, x, background):
    """Skips a column that is constant over several rows, even if x differs from it."""
    varies = (np.ptp(background, axis=0) > 0) | (len(background) == 1)
    return explain_active_features(varies, model, x, background)


@conformance.shapley
def dummies_screened_at_the_ends(model, x, background):
    """Drops features whose first and last gains are zero, although other gains may not be."""
    outputs = compute_outputs(model, x, background)
    bits = 1 << np.arange(len(x))
    is_active = ((outputs[bits] != outputs[0]) | (outputs[-1 - bits] != outputs[-1])).any(axis=1)
    return explain_active_features(is_active, model, x, background)


@conformance.shapley
def zeros_read_as_missing(model, x, background):
    """Takes a sparse path when x is mostly zeros, and explains only its stored entries."""
    is_sparse = np.count_nonzero(x) < len(x) / 4
    return explain_active_features((x != 0) | (not is_sparse), model, x, background)


@conformance.shapley
def adjacent_duplicates_collapsed(model, x, background):
    """Collapses runs of identical rows without their counts, then restores efficiency."""
    starts_run = np.append(True, (background[1:] != background[:-1]).any(axis=1))
    values = compute_shapley_values(model, x, background[starts_run])
    return restore_efficiency(values, model, x, background)


@conformance.shapley
def rows_grouped_by_checksum(model, x, background):
    """Merges different background rows that have the same sum, then restores efficiency."""
    sums = np.sum(background, axis=1, dtype=float)
    _, first_indices, inverse_indices = np.unique(sums, return_index=True, return_inverse=True)
    values = compute_shapley_values(model, x, background[first_indices[inverse_indices]])
    return restore_efficiency(values, model, x, background)


@conformance.shapley
def duplicate_counts_wrap(model, x, background):
    """Stores the counts of repeated rows in a byte, which wraps at 256."""
    rows, counts = np.unique(background, axis=0, return_counts=True)
    return combine_coalition_values(
        compute_outputs(model, x, rows) @ counts.astype(np.uint8) / len(background)
    )


@conformance.shapley
def own_row_left_out(model, x, background):
    """Removes background rows equal to x, which changes the divisor of the mean."""
    differs = (background != x).any(axis=1)
    return compute_shapley_values(model, x, background[differs] if differs.any() else background)


@conformance.shapley
def background_thinned(model, x, background):
    """Silently subsamples the background to at most 300 rows, then restores efficiency."""
    row_count = len(background)
    values = compute_shapley_values(
        model, x, background[np.linspace(0, row_count - 1, min(row_count, 300)).round().astype(int)]
    )
    return restore_efficiency(values, model, x, background)


@conformance.shapley
def mean_of_batch_means(model, x, background):
    """Weights a short last batch like the full ones of 256 rows, then restores efficiency."""
    starts = range(0, len(background), 256)
    values = np.mean(
        [compute_shapley_values(model, x, background[start : start + 256]) for start in starts],
        axis=0,
    )
    return restore_efficiency(values, model, x, background)


@conformance.shapley
def lone_last_row_dropped(model, x, background):
    """Stops batching one row early, which loses a final batch of exactly one row in 64."""
    last_start = range(0, max(len(background) - 1, 1), 64)[-1]
    return compute_shapley_values(model, x, background[: last_start + 64])


@conformance.shapley
def evaluation_budget_trims_rows(model, x, background):
    """Trims the background to stay within 2**18 evaluations, then restores efficiency."""
    values = compute_shapley_values(model, x, background[: 2**18 >> len(x)])
    return restore_efficiency(values, model, x, background)


@conformance.shapley
def x_cast_to_background_dtype(model, x, background):
    """Writes x into a copy of the background, which truncates it if that holds integers."""
    return compute_shapley_values(model, np.asarray(x).astype(background.dtype), background)


@conformance.shapley
def integer_result_buffer(model, x, background):
    """Allocates the result in the inputs' common dtype, which truncates if both are integers."""
    values = compute_shapley_values(model, x, background)
    return values.astype(np.result_type(x, background, np.int64))


@conformance.shapley
def worths_in_input_precision(model, x, background):
    """Stores uncentred coalition values in float32 for float32 input, so offsets cost digits."""
    dtype = np.float32 if x.dtype == background.dtype == np.float32 else float
    return combine_coalition_values(
        compute_coalition_values(model, x, background).astype(dtype).astype(float)
    )


@conformance.shapley
def cache_keyed_on_rounded_rows(model, x, background):
    """Keys cached outputs on inputs rounded to eight decimals, so tiny features collide."""
    collides = np.round(background, 8) == np.round(x, 8)
    return explain_active_features(~collides, model, x, background)


@conformance.shapley
def coalition_keys_collide(model, x, background):
    """Keys coalition values on 1-based indices joined without a separator, so {1, 2} is {12}."""
    cache = {}
    keys = (
        "".join(str(i + 1) for i in np.flatnonzero(mask)) for mask in build_coalition_masks(len(x))
    )
    pairs = zip(keys, compute_coalition_values(model, x, background), strict=True)
    return combine_coalition_values(
        np.array([cache.setdefault(key, value) for key, value in pairs])
    )


BASELINE_CACHE = {}


@conformance.shapley
def stale_baseline(model, x, background):
    """Reuses the last baseline if the model and the background's shape are unchanged."""
    coalition_values = compute_coalition_values(model, x, background)
    if BASELINE_CACHE.get("model") is not model or BASELINE_CACHE["shape"] != background.shape:
        BASELINE_CACHE.update(model=model, shape=background.shape, value=coalition_values[0])
    coalition_values[0] = BASELINE_CACHE["value"]
    return combine_coalition_values(coalition_values)


@conformance.shapley
def square_background_transposed(model, x, background):
    """Infers the layout from the first axis, which transposes a square background."""
    return compute_shapley_values(
        model, x, background.T if len(background) == len(x) else background
    )


@conformance.shapley
def column_major_buffer_misread(model, x, background):
    """Reads the background's memory as row-major, which permutes a column-major array."""
    return compute_shapley_values(model, x, background.ravel(order="K").reshape(background.shape))


@conformance.shapley
def columns_sorted_as_text(model, x, background):
    """Returns values in the order of their sorted names, where f10 comes before f2."""
    order = sorted(range(len(x)), key=lambda i: f"f{i}")
    return compute_shapley_values(model, x, background)[order]


@conformance.shapley
def only_ten_features_kept(model, x, background):
    """Explains with the ten largest features only, then restores efficiency."""
    ranks = np.argsort(np.argsort(-np.abs(compute_shapley_values(model, x, background))))
    values = explain_active_features(ranks < 10, model, x, background)
    return restore_efficiency(values, model, x, background)


@conformance.shapley
def small_weights_pruned(model, x, background):
    """Drops coalitions weighted below 1/3000, which needs 12 features, and renormalises."""
    weights = compute_size_weights(len(x))
    pruned_weights = np.where(weights < 1 / 3000, 0, weights)
    coalition_values = compute_coalition_values(model, x, background)
    return restore_efficiency(
        combine_coalition_values(
            coalition_values, pruned_weights / np.mean(pruned_weights / weights)
        ),
        model,
        x,
        background,
    )


@conformance.shapley
def high_order_dividends_dropped(model, x, background):
    """Ignores interactions among more than six features, then restores efficiency."""
    coalition_values = compute_coalition_values(model, x, background)
    dividends = coalition_values - coalition_values[0]
    for i in range(len(x)):
        pairs = dividends.reshape(-1, 2, 2**i)
        pairs[:, 1] -= pairs[:, 0]
    masks = build_coalition_masks(len(x))[1:]
    sizes = masks.sum(axis=1)
    return restore_efficiency(
        np.where(sizes <= 6, dividends[1:] / sizes, 0) @ masks, model, x, background
    )


@conformance.shapley
def additivity_shortcut(model, x, background):
    """Returns the main effects if they satisfy efficiency, although interactions can cancel."""
    coalition_values = compute_coalition_values(model, x, background)
    main_effects = coalition_values[1 << np.arange(len(x))] - coalition_values[0]
    is_additive = abs(
        coalition_values[-1] - coalition_values[0] - main_effects.sum()
    ) <= 1e-12 * np.ptp(coalition_values)
    return main_effects if is_additive else combine_coalition_values(coalition_values)


@conformance.shapley
def nothing_to_explain_shortcut(model, x, background):
    """Returns zeros when the output equals the baseline, although the values may only cancel."""
    coalition_values = compute_coalition_values(model, x, background)
    is_total_zero = abs(coalition_values[-1] - coalition_values[0]) <= 1e-12 * np.ptp(
        coalition_values
    )
    return np.zeros(len(x)) if is_total_zero else combine_coalition_values(coalition_values)


@conformance.shapley
def tiny_gains_flushed(model, x, background):
    """Flushes marginal gains below an absolute 1e-10, whatever the model's scale."""
    coalition_values = compute_coalition_values(model, x, background)
    return combine_coalition_values(
        coalition_values, adjust_gains=lambda gains: np.where(np.abs(gains) < 1e-10, 0, gains)
    )


@conformance.shapley
def outlier_rows_clipped(model, x, background):
    """Clips the background to eight standard deviations, then restores efficiency."""
    background = np.asarray(background, dtype=float)
    mean, radius = background.mean(axis=0), 8 * background.std(axis=0)
    values = compute_shapley_values(model, x, np.clip(background, mean - radius, mean + radius))
    return restore_efficiency(values, model, x, background)


@conformance.shapley
def twin_columns_share_credit(model, x, background):
    """Averages the values of features with equal data, although their effects differ."""
    columns = np.vstack([x, background]).T
    is_duplicate = (columns[:, None] == columns).all(axis=2)
    return is_duplicate @ compute_shapley_values(model, x, background) / is_duplicate.sum(axis=1)


FAULTY = [
    close_features_skipped,
    feature_at_mean_skipped,
    constant_column_skipped,
    dummies_screened_at_the_ends,
    zeros_read_as_missing,
    adjacent_duplicates_collapsed,
    rows_grouped_by_checksum,
    duplicate_counts_wrap,
    own_row_left_out,
    background_thinned,
    mean_of_batch_means,
    lone_last_row_dropped,
    evaluation_budget_trims_rows,
    x_cast_to_background_dtype,
    integer_result_buffer,
    worths_in_input_precision,
    cache_keyed_on_rounded_rows,
    coalition_keys_collide,
    stale_baseline,
    square_background_transposed,
    column_major_buffer_misread,
    columns_sorted_as_text,
    only_ten_features_kept,
    small_weights_pruned,
    high_order_dividends_dropped,
    additivity_shortcut,
    nothing_to_explain_shortcut,
    tiny_gains_flushed,
    outlier_rows_clipped,
    twin_columns_share_credit,
]
