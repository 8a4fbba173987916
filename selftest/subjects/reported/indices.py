"""Interaction, Owen, grouped and Banzhaf explainers with faults found in public bug reports."""

import itertools
import math

import numpy as np

import conformance

from .shapley import (
    build_coalition_masks,
    compute_coalition_values,
    compute_outputs,
    compute_reduced_game,
    compute_shapley_weights,
    solve_game,
)

OWEN_PLANS = {}


def compute_banzhaf_weights(player_count):
    return np.full(player_count, 2.0 ** (1 - player_count))


def compute_pair_indices(
    coalition_values, weights=lambda feature_count: compute_shapley_weights(feature_count - 1)
):
    feature_count = len(coalition_values).bit_length() - 1
    masks, pairs = build_coalition_masks(feature_count), np.zeros((feature_count, feature_count))
    sizes, size_weights = masks.sum(axis=1), weights(feature_count)
    for i, j in itertools.combinations(range(feature_count), 2):
        others, bit_i, bit_j = np.flatnonzero(~masks[:, i] & ~masks[:, j]), 1 << i, 1 << j
        joint_gains = (
            coalition_values[others + bit_i + bit_j] - coalition_values[others + bit_i]
        ) - (coalition_values[others + bit_j] - coalition_values[others])
        pairs[i, j] = pairs[j, i] = size_weights[sizes[others]] @ joint_gains
    return pairs


def build_interaction_matrix(values, pairs):
    return pairs / 2 + np.diag(values - pairs.sum(axis=1) / 2)


def list_leaves(tree):
    return (
        [leaf for child in tree for leaf in list_leaves(child)]
        if np.iterable(tree)
        else [int(tree)]
    )


def to_bitmask(tree):
    return sum(1 << leaf for leaf in list_leaves(tree))


def enumerate_unions(bitmasks):
    return build_coalition_masks(len(bitmasks)) @ np.array(bitmasks, dtype=int)


def build_owen_plan(tree, weights=compute_shapley_weights, predecessors=(0,), probabilities=(1.0,)):
    """Return (leaf, the coalitions that can precede it, their probabilities) for each leaf."""
    if not np.iterable(tree):
        return [(tree, predecessors, probabilities)]
    plan = []
    for k, child in enumerate(tree):
        others = [to_bitmask(other) for index, other in enumerate(tree) if index != k]
        sibling_probabilities = weights(len(tree))[build_coalition_masks(len(others)).sum(axis=1)]
        combined = np.add.outer(predecessors, enumerate_unions(others)).ravel()
        plan += build_owen_plan(
            child,
            compute_shapley_weights,
            combined,
            np.outer(probabilities, sibling_probabilities).ravel(),
        )
    return plan


def evaluate_plan(plan, coalition_values):
    values = np.zeros(len(plan))
    for leaf, predecessors, probabilities in plan:
        values[leaf] = probabilities @ (
            coalition_values[predecessors + (1 << leaf)] - coalition_values[predecessors]
        )
    return values


def compute_group_values(model, x, background, bitmasks):
    return solve_game(
        compute_coalition_values(
            model, x, background, build_coalition_masks(len(x))[enumerate_unions(bitmasks)]
        )
    )


@conformance.interactions
def pairs_from_conditional_values(model, x, background):
    """Takes a pair's index as the change in one's Shapley value when the other is present."""
    coalition_values, feature_count = compute_coalition_values(model, x, background), len(x)
    pairs = np.zeros((feature_count, feature_count))
    for j, is_member in enumerate(build_coalition_masks(feature_count).T):
        pairs[j, np.arange(feature_count) != j] = solve_game(
            coalition_values[is_member] - coalition_values[~is_member]
        )
    return build_interaction_matrix(solve_game(coalition_values), (pairs + pairs.T) / 2)


@conformance.owen
def two_step_shapley(model, x, background, groups):
    """Solves, within each group, the game of each subset's Shapley value among the groups."""
    coalition_values, values = compute_coalition_values(model, x, background), np.zeros(len(x))
    for k, group in enumerate(groups):
        others = enumerate_unions(
            [to_bitmask(other) for index, other in enumerate(groups) if index != k]
        )
        sizes = build_coalition_masks(len(groups) - 1).sum(axis=1)
        probabilities = compute_shapley_weights(len(groups))[sizes]
        subsets = enumerate_unions([to_bitmask(member) for member in group])
        values[list(group)] = solve_game(
            (coalition_values[subsets[:, None] + others] - coalition_values[others]) @ probabilities
        )
    return values


@conformance.grouped
def sums_of_owen_values(model, x, background, groups):
    """Sums the Owen values of each group's members."""
    values = evaluate_plan(build_owen_plan(groups), compute_coalition_values(model, x, background))
    return [math.fsum(values[list(group)]) for group in groups]


@conformance.banzhaf
def linear_fit_of_the_game(model, x, background):
    """Fits the coalition values by unweighted least squares, on an orthogonal design."""
    coalition_values, signs = (
        compute_coalition_values(model, x, background),
        2.0 * build_coalition_masks(len(x)) - 1,
    )
    return np.array(
        [2 * math.fsum(sign * coalition_values) / len(coalition_values) for sign in signs.T]
    )


@conformance.interactions
def diagonal_keeps_whole_value(model, x, background):
    """Leaves the Shapley values on the diagonal instead of the main effects.

    After shap/shap#723.
    """
    coalition_values = compute_coalition_values(model, x, background)
    return compute_pair_indices(coalition_values) / 2 + np.diag(solve_game(coalition_values))


@conformance.interactions(off_diagonal="full")
def full_cells_hold_half(model, x, background):
    """Does not double the half indices that it reports as full indices.

    After MAIF/shapash#497.
    """
    coalition_values = compute_coalition_values(model, x, background)
    return build_interaction_matrix(
        solve_game(coalition_values), compute_pair_indices(coalition_values)
    )


@conformance.interactions
def pair_weights_count_fixed_features(model, x, background):
    """Leaves fixed features out of the game but not out of the pair weights.

    After shap/shap#5115.
    """
    is_varying, result = (background != x).any(axis=0), np.zeros((len(x), len(x)))
    coalition_values = compute_reduced_game(model, x, background, is_varying)
    pairs = compute_pair_indices(coalition_values, lambda _: compute_shapley_weights(len(x) - 1))
    result[np.ix_(is_varying, is_varying)] = build_interaction_matrix(
        solve_game(coalition_values), pairs
    )
    return result


@conformance.interactions
def small_pairs_zeroed(model, x, background):
    """Treats any index below an absolute 1e-10 as rounding noise.

    After scikit-learn/scikit-learn#19726.
    """
    coalition_values = compute_coalition_values(model, x, background)
    pairs = compute_pair_indices(coalition_values)
    return build_interaction_matrix(
        solve_game(coalition_values), np.where(np.abs(pairs) < 1e-10, 0, pairs)
    )


@conformance.interactions
def pairs_from_last_batch_only(model, x, background):
    """Overwrites the pairs with each batch of 256 rows.

    After hannamw/MIB-circuit-track#5.
    """
    outputs = compute_outputs(model, x, background, build_coalition_masks(len(x)))
    last_batch = outputs[:, (len(background) - 1) // 256 * 256 :]
    return build_interaction_matrix(
        solve_game(outputs.mean(axis=1)), compute_pair_indices(last_batch.mean(axis=1))
    )


@conformance.interactions(taylor=True)
def taylor_pairs_with_shapley_weights(model, x, background):
    """Weights coalition sizes as for the Shapley interaction index.

    After ModelOriented/kernelshap#168.
    """
    coalition_values = compute_coalition_values(model, x, background)
    return compute_pair_indices(coalition_values) / 2 + np.diag(
        coalition_values[1 << np.arange(len(x))] - coalition_values[0]
    )


@conformance.owen
def grouping_order_applied_twice(model, x, background, groups):
    """Returns to feature order with the permutation and not with its inverse.

    After NVIDIA/cuml#3332.
    """
    order = list_leaves(groups)
    by_group = evaluate_plan(
        build_owen_plan(groups), compute_coalition_values(model, x, background)
    )[order]
    return by_group[order]


@conformance.owen
def other_groups_weighted_equally(model, x, background, groups):
    """Weights all sets of other groups equally.

    After amazon-science/explainable-trajectory-prediction#9.
    """
    return evaluate_plan(
        build_owen_plan(groups, compute_banzhaf_weights),
        compute_coalition_values(model, x, background),
    )


@conformance.owen(binary=True)
def deep_subtrees_flattened(model, x, background, groups):
    """Treats a subtree three levels down as one flat group.

    After shap/shap#3666.
    """

    def flatten_below(tree, depth):
        if not np.iterable(tree):
            return tree
        return [flatten_below(child, depth - 1) for child in tree] if depth else list_leaves(tree)

    return evaluate_plan(
        build_owen_plan(flatten_below(groups, 3)), compute_coalition_values(model, x, background)
    )


@conformance.owen
def plan_cached_by_group_sizes(model, x, background, groups):
    """Caches the coalitions by the sizes of the groups, without their members.

    After openvax/topiary#229.
    """
    key = tuple(map(len, groups))
    if key not in OWEN_PLANS:
        OWEN_PLANS[key] = build_owen_plan(groups)
    return evaluate_plan(OWEN_PLANS[key], compute_coalition_values(model, x, background))


@conformance.owen
def background_cast_to_instance_dtype(model, x, background, groups):
    """Converts the background to the dtype of x.

    After meta-pytorch/captum#1924.
    """
    return evaluate_plan(
        build_owen_plan(groups), compute_coalition_values(model, x, background.astype(x.dtype))
    )


@conformance.grouped
def feature_values_summed(model, x, background, groups):
    """Sums the features' Shapley values instead of treating the groups as players.

    After iancovert/sage#24.
    """
    values = conformance.exact_shapley(model, x, background)
    return [values[list(group)].sum() for group in groups]


@conformance.grouped
def groups_reported_in_column_order(model, x, background, groups):
    """Reports the groups by their first column and not in the given order.

    After giuseppec/iml#150.
    """
    return compute_group_values(
        model, x, background, [to_bitmask(group) for group in sorted(groups, key=min)]
    )


@conformance.grouped
def one_fixed_member_fixes_the_group(model, x, background, groups):
    """Skips a group as invariant as soon as one of its features is.

    After shap/shap#5115.
    """
    is_varying = (background != x).any(axis=0)
    bitmasks = [to_bitmask(group) if is_varying[list(group)].all() else 0 for group in groups]
    return compute_group_values(model, x, background, bitmasks)


@conformance.grouped
def member_bits_overflow(model, x, background, groups):
    """Holds each group's members in the bits of one byte.

    After shap/shap#4002.
    """
    bitmasks = np.array([to_bitmask(group) for group in groups]).astype(np.uint8)
    return compute_group_values(model, x, background, bitmasks)


@conformance.banzhaf
def values_stored_in_input_dtype(model, x, background):
    """Allocates the result with the dtype of x.

    After meta-pytorch/captum#515.
    """
    values = np.zeros_like(x)
    values[:] = solve_game(compute_coalition_values(model, x, background), compute_banzhaf_weights)
    return values


@conformance.banzhaf
def flat_game_detected_by_moments(model, x, background):
    """Finds a constant game by a variance that cancels.

    After scikit-learn/scikit-learn#34834.
    """
    coalition_values = compute_coalition_values(model, x, background)
    if np.mean(coalition_values**2) - np.mean(coalition_values) ** 2 <= 0:
        return np.zeros(len(x))
    return solve_game(coalition_values, compute_banzhaf_weights)


@conformance.banzhaf
def large_background_thinned(model, x, background):
    """Silently strides through a background of 400 rows or more.

    After shap/shap#3461.
    """
    rows = background[:: max(1, len(background) // 200)]
    return solve_game(compute_coalition_values(model, x, rows), compute_banzhaf_weights)


CORRECT = [
    pairs_from_conditional_values,
    two_step_shapley,
    sums_of_owen_values,
    linear_fit_of_the_game,
]
FAULTY = [
    diagonal_keeps_whole_value,
    full_cells_hold_half,
    pair_weights_count_fixed_features,
    small_pairs_zeroed,
    pairs_from_last_batch_only,
    taylor_pairs_with_shapley_weights,
    grouping_order_applied_twice,
    other_groups_weighted_equally,
    deep_subtrees_flattened,
    plan_cached_by_group_sizes,
    background_cast_to_instance_dtype,
    feature_values_summed,
    groups_reported_in_column_order,
    one_fixed_member_fixes_the_group,
    member_bits_overflow,
    values_stored_in_input_dtype,
    flat_game_detected_by_moments,
    large_background_thinned,
]
