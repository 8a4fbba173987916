"""Exact Shapley explainers with faults of the kinds found in public bug reports."""

import math

import numpy as np

import conformance
from conformance import exact_shapley

BASE_VALUES = {}
RESULT_BUFFERS = {}


def build_coalition_masks(feature_count):
    """Return masks whose row k holds the bits of k."""
    return (np.arange(2**feature_count)[:, None] >> np.arange(feature_count) & 1).astype(bool)


def compute_outputs(model, x, background, masks, mix=np.where):
    """Return the model's output for each mask and background row."""
    x, background = np.asarray(x, float), np.asarray(background, float)
    batch_size = max(1, 2**15 // len(background))
    blocks = (
        mix(masks[start : start + batch_size, None], x, background)
        for start in range(0, len(masks), batch_size)
    )
    outputs = np.concatenate([model(block.reshape(-1, len(x))) for block in blocks])
    return outputs.reshape(len(masks), -1)


def compute_coalition_values(model, x, background, masks=None):
    masks = build_coalition_masks(len(x)) if masks is None else masks
    return compute_outputs(model, x, background, masks).mean(axis=1)


def compute_shapley_weights(player_count):
    return np.array(
        [1 / (player_count * math.comb(player_count - 1, size)) for size in range(player_count)]
    )


def solve_game(coalition_values, weights=compute_shapley_weights):
    """Return each player's mean gain, with coalitions weighted by their size."""
    player_count = len(coalition_values).bit_length() - 1
    masks = build_coalition_masks(player_count)
    sizes, size_weights = masks.sum(axis=1), weights(player_count)
    return np.array(
        [
            size_weights[sizes[~is_member]]
            @ (coalition_values[is_member] - coalition_values[~is_member])
            for is_member in masks.T
        ]
    )


def compute_reduced_game(model, x, background, players):
    """Return the coalition values of the features that the boolean array `players` selects."""
    masks = np.zeros((2 ** int(players.sum()), len(x)), bool)
    masks[:, players] = build_coalition_masks(int(players.sum()))
    return compute_coalition_values(model, x, background, masks)


def explain_players(model, x, background, players):
    values = np.zeros(len(x))
    values[players] = solve_game(compute_reduced_game(model, x, background, players))
    return values


def compute_kernel_weights(feature_count):
    return np.array(
        [
            (feature_count - 1) / (math.comb(feature_count, size) * size * (feature_count - size))
            if 0 < size < feature_count
            else 0
            for size in range(feature_count + 1)
        ]
    )


@conformance.shapley
def multilinear_quadrature(model, x, background):
    """Integrates the multilinear extension's gradient, over distinct rows and their counts."""
    rows, counts = np.unique(background, axis=0, return_counts=True)
    coalition_values = (
        compute_outputs(model, x, rows, build_coalition_masks(len(x))) * counts
    ).sum(axis=1) / counts.sum()
    nodes, weights = np.polynomial.legendre.leggauss(len(x))
    t = (nodes + 1) / 2
    return solve_game(
        coalition_values,
        lambda player_count: np.array(
            [
                weights / 2 @ (t**size * (1 - t) ** (player_count - 1 - size))
                for size in range(player_count)
            ]
        ),
    )


@conformance.shapley
def varying_features_only(model, x, background):
    """Leaves out the features that equal the whole background, and returns a tuple."""
    return tuple(
        explain_players(model, x, background[::-1], (background != x).any(axis=0)).tolist()
    )


@conformance.shapley
def instance_cast_to_background_dtype(model, x, background):
    """Writes x into an array of the background's dtype.

    After meta-pytorch/captum#1644.
    """
    return exact_shapley(model, x.astype(background.dtype), background)


@conformance.shapley
def close_features_count_as_fixed(model, x, background):
    """Skips features within a relative 1e-5 of the background.

    After shap/shap#2586.
    """
    return explain_players(model, x, background, ~np.isclose(background, x, atol=0).all(axis=0))


@conformance.shapley
def background_capped(model, x, background):
    """Silently keeps at most 500 background rows.

    After shap/shap#3680.
    """
    indices = np.random.default_rng(0).permutation(len(background))[:500]
    return exact_shapley(model, x, background[indices])


@conformance.shapley
def short_batch_gets_full_weight(model, x, background):
    """Averages the results of batches of 128 rows, whatever their size.

    After catalyst-team/catalyst#799.
    """
    starts = range(0, len(background), 128)
    return np.mean(
        [exact_shapley(model, x, background[start : start + 128]) for start in starts], axis=0
    )


@conformance.shapley
def inputs_rounded_to_single(model, x, background):
    """Converts double-precision inputs to single precision.

    After NVIDIA/cuml#4670.
    """
    return exact_shapley(model, x.astype(np.float32), background.astype(np.float32))


@conformance.shapley
def ten_features_selected(model, x, background):
    """Keeps the ten largest values and distributes the rest among them.

    After shap/shap#3858.
    """
    values = exact_shapley(model, x, background)
    order = np.argsort(-np.abs(values))
    values[order[:10]] += values[order[10:]].sum() / 10
    values[order[10:]] = 0
    return values


@conformance.shapley
def row_offsets_overflow(model, x, background):
    """Holds each coalition's offset into the outputs in 16 bits.

    After shap/shap#5163.
    """
    outputs = compute_outputs(model, x, background, build_coalition_masks(len(x))).ravel()
    starts = np.arange(0, len(outputs), len(background)).astype(np.uint16)
    return solve_game(outputs[starts[:, None] + np.arange(len(background))].mean(axis=1))


@conformance.shapley
def base_value_cached_across_models(model, x, background):
    """Caches the last base value by the background alone.

    After aidotse/LeakPro#415.
    """
    coalition_values = compute_coalition_values(model, x, background)
    key = background.shape, background.tobytes()
    if key not in BASE_VALUES:
        BASE_VALUES.clear()
    coalition_values[0] = BASE_VALUES.setdefault(key, coalition_values[0])
    return solve_game(coalition_values)


@conformance.shapley(max_features=8)
def background_left_overwritten(model, x, background):
    """Iterates over a Gray code in the caller's own array when that needs no conversion.

    After NVIDIA/cuml#5482.
    """
    original, rows = background.astype(float), np.require(background, float, "W")
    coalition_values, bitmask = np.empty(2 ** len(x)), 0
    coalition_values[0] = model(rows.copy()).mean()
    for step in range(1, len(coalition_values)):
        j = (step & -step).bit_length() - 1
        bitmask ^= 1 << j
        rows[:, j] = x[j] if bitmask >> j & 1 else original[:, j]
        coalition_values[bitmask] = model(rows.copy()).mean()
    return solve_game(coalition_values)


@conformance.shapley
def result_buffer_reused(model, x, background):
    """Returns a buffer that the next call overwrites.

    After GarageGames/Torque3D#2233.
    """
    values = RESULT_BUFFERS.setdefault(len(x), np.empty(len(x)))
    values[:] = exact_shapley(model, x, background)
    return values


@conformance.shapley
def repeated_rows_count_once(model, x, background):
    """Merges repeated rows without giving them their weight.

    After scikit-learn/scikit-learn#30750.
    """
    return exact_shapley(model, x, np.unique(background, axis=0))


@conformance.shapley(weighted=True)
def weights_repeated_not_tiled(model, x, background, weights=None):
    """Expands the row weights with repeat where tile is needed.

    After msracver/Deformable-ConvNets#40.
    """
    outputs = compute_outputs(model, x, background, build_coalition_masks(len(x)))
    weights = np.ones(len(background)) if weights is None else np.asarray(weights, float)
    expanded = np.repeat(weights / weights.sum(), len(outputs)).reshape(outputs.shape)
    return solve_game((outputs * expanded).sum(axis=1))


@conformance.shapley
def column_major_read_as_row_major(model, x, background):
    """Reads the background's memory as rows, whatever its layout.

    After OP2/PyOP2#224.
    """
    return exact_shapley(model, x, background.ravel(order="K").reshape(background.shape))


@conformance.shapley
def varying_values_not_scattered_back(model, x, background):
    """Leaves the values of the varying features at their compacted positions.

    After shap/shap#5115.
    """
    values = solve_game(compute_reduced_game(model, x, background, (background != x).any(axis=0)))
    return np.pad(values, (0, len(x) - len(values)))


@conformance.shapley
def masks_by_arithmetic(model, x, background):
    """Mixes rows as b + mask * (x - b), which can round x across a split.

    After meta-pytorch/captum#1921.
    """
    outputs = compute_outputs(
        model, x, background, build_coalition_masks(len(x)), lambda mask, x, b: b + mask * (x - b)
    )
    return solve_game(outputs.mean(axis=1))


@conformance.shapley(models=["linear", "additive"], max_features=256)
def last_feature_batch_dropped(model, x, background):
    """Drops the incomplete last batch of 32 features.

    After OHDSI/DeepPatientLevelPrediction#151.
    """
    feature_count, batch_size = len(x), min(len(x), 32)
    processed_count = feature_count // batch_size * batch_size
    coalition_values = compute_coalition_values(
        model, x, background, np.eye(processed_count + 1, feature_count, -1, dtype=bool)
    )
    return np.pad(coalition_values[1:] - coalition_values[0], (0, feature_count - processed_count))


@conformance.shapley
def additivity_judged_from_two_ablations(model, x, background):
    """Treats a feature as additive if its first and last marginal gains are equal.

    After meta-pytorch/captum#1897.
    """
    coalition_values, bits = compute_coalition_values(model, x, background), 1 << np.arange(len(x))
    first_gains, last_gains = (
        coalition_values[bits] - coalition_values[0],
        coalition_values[-1] - coalition_values[-1 - bits],
    )
    return np.where(first_gains == last_gains, last_gains, solve_game(coalition_values))


@conformance.shapley
def infinite_weight_made_finite(model, x, background):
    """Enforces the sum by a weight of a million instead of a constraint.

    After NorskRegnesentral/shapr#137.
    """
    masks, coalition_values = (
        build_coalition_masks(len(x)),
        compute_coalition_values(model, x, background),
    )
    root_weights = np.sqrt(compute_kernel_weights(len(x))[masks.sum(axis=1)])
    root_weights[-1] = 1e3
    return np.linalg.lstsq(
        root_weights[:, None] * masks,
        root_weights * (coalition_values - coalition_values[0]),
        rcond=None,
    )[0]


@conformance.shapley
def largest_difference_without_abs(model, x, background):
    """Finds the varying features by their largest signed difference.

    After py-why/dowhy#897.
    """
    return explain_players(model, x, background, (x.astype(float) - background).max(axis=0) != 0)


@conformance.shapley
def middle_size_paired_twice(model, x, background):
    """Doubles the kernel weight of the size that is its own complement.

    After shap/shap#4117.
    """
    feature_count = len(x)
    masks, coalition_values = (
        build_coalition_masks(feature_count).astype(float),
        compute_coalition_values(model, x, background),
    )
    sizes, gains = masks.sum(axis=1).astype(int), coalition_values - coalition_values[0]
    root_weights = np.sqrt(
        compute_kernel_weights(feature_count)[sizes] * np.where(2 * sizes == feature_count, 2, 1)
    )
    design, target = masks[:, :-1] - masks[:, -1:], gains - masks[:, -1] * gains[-1]
    values = np.linalg.lstsq(root_weights[:, None] * design, root_weights * target, rcond=None)[0]
    return np.append(values, gains[-1] - values.sum())


CORRECT = [
    masks_by_arithmetic,  # its error is within the rounding that the laws allow
    multilinear_quadrature,
    varying_features_only,
]
FAULTY = [
    instance_cast_to_background_dtype,
    close_features_count_as_fixed,
    background_capped,
    short_batch_gets_full_weight,
    inputs_rounded_to_single,
    ten_features_selected,
    row_offsets_overflow,
    base_value_cached_across_models,
    background_left_overwritten,
    result_buffer_reused,
    repeated_rows_count_once,
    weights_repeated_not_tiled,
    column_major_read_as_row_major,
    varying_values_not_scattered_back,
    last_feature_batch_dropped,
    additivity_judged_from_two_ablations,
    infinite_weight_made_finite,
    largest_difference_without_abs,
    middle_size_paired_twice,
]
