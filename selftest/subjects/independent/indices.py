"""Interactions, group values and Banzhaf values, written from the public contract alone."""

import itertools
import math

import numpy as np

import conformance


def build_coalition_masks(feature_count):
    return (np.arange(2**feature_count)[:, None] >> np.arange(feature_count) & 1).astype(bool)


def compute_coalition_values(model, x, background):
    """Return the value of every coalition, indexed by its bit mask."""
    x, background = np.asarray(x, float), np.asarray(background, float)
    rows = np.where(build_coalition_masks(len(x))[:, None], x, background)
    return model(rows.reshape(-1, len(x))).reshape(len(rows), -1).mean(axis=1)


def to_bitmask(features):
    return sum(1 << int(i) for i in features)


def enumerate_unions(blocks):
    """Return each union of `blocks`, and the probability that exactly it precedes a new player."""
    block_count = len(blocks)
    masks = build_coalition_masks(block_count)
    probabilities = [
        1 / ((block_count + 1) * math.comb(block_count, size)) for size in masks.sum(axis=1)
    ]
    return masks @ np.array(blocks, int), np.array(probabilities)


def compute_block_values(coalition_values, blocks):
    values = []
    for k, block in enumerate(blocks):
        predecessors, probabilities = enumerate_unions(blocks[:k] + blocks[k + 1 :])
        values.append(
            probabilities
            @ (coalition_values[predecessors | block] - coalition_values[predecessors])
        )
    return np.array(values)


def compute_shapley_values(coalition_values, feature_count):
    return compute_block_values(coalition_values, [1 << i for i in range(feature_count)])


def compute_pair_indices(coalition_values, feature_count, uniform=False):
    pairs = np.zeros((feature_count, feature_count))
    for i, j in itertools.combinations(range(feature_count), 2):
        others, probabilities = enumerate_unions(
            [1 << k for k in range(feature_count) if k not in (i, j)]
        )
        bit_i, bit_j = 1 << i, 1 << j
        joint_gains = (
            coalition_values[others | bit_i | bit_j] - coalition_values[others | bit_i]
        ) - (coalition_values[others | bit_j] - coalition_values[others])
        pairs[i, j] = pairs[j, i] = joint_gains.mean() if uniform else probabilities @ joint_gains
    return pairs


def compute_interaction_matrix(coalition_values, feature_count, pair_fraction, uniform=False):
    pairs = compute_pair_indices(coalition_values, feature_count, uniform)
    return pair_fraction * pairs + np.diag(
        compute_shapley_values(coalition_values, feature_count) - pairs.sum(axis=1) / 2
    )


def compute_dividends(coalition_values):
    """Compute the Moebius transform, in extended precision since its terms cancel."""
    dividends = coalition_values.astype(np.longdouble)
    for i in range(len(coalition_values).bit_length() - 1):
        halves = dividends.reshape(-1, 2, 1 << i)
        halves[:, 1] -= halves[:, 0]
    return dividends


def distribute_dividends(coalition_values, fractions):
    return (compute_dividends(coalition_values) @ fractions).astype(float)


def compute_taylor_matrix(coalition_values, feature_count, pair_fraction):
    masks, dividends = build_coalition_masks(feature_count), compute_dividends(coalition_values)
    sizes = masks.sum(axis=1)
    matrix = (
        (masks.T * (dividends / np.maximum(sizes * (sizes - 1) // 2, 1))) @ masks * pair_fraction
    )
    np.fill_diagonal(matrix, dividends[1 << np.arange(feature_count)])
    return matrix.astype(float)


def compute_owen_values(coalition_values, groups, uniform=False):
    values = np.zeros(sum(map(len, groups)))
    for k, group in enumerate(groups):
        outer_coalitions, outer_weights = enumerate_unions(
            [to_bitmask(other) for other in groups[:k] + groups[k + 1 :]]
        )
        if uniform:
            outer_weights = np.full(len(outer_weights), 1 / len(outer_weights))
        for i in group:
            inner_coalitions, inner_weights = enumerate_unions([1 << j for j in group if j != i])
            predecessors = outer_coalitions[:, None] | inner_coalitions
            values[i] = (
                outer_weights
                @ (coalition_values[predecessors | 1 << i] - coalition_values[predecessors])
                @ inner_weights
            )
    return values


def list_leaves(tree):
    return [i for child in tree for i in list_leaves(child)] if np.iterable(tree) else [tree]


def list_orderings(tree):
    if not np.iterable(tree):
        return [[tree]]
    return [
        list(itertools.chain(*parts))
        for children in itertools.permutations(tree)
        for parts in itertools.product(*map(list_orderings, children))
    ]


def compute_mean_gains(coalition_values, orders):
    orders = np.array(orders)
    gains = np.diff(
        coalition_values[np.cumsum(1 << orders, axis=1)], axis=1, prepend=coalition_values[0]
    )
    return np.take_along_axis(gains, orders.argsort(axis=1), axis=1).mean(axis=0)


def compute_banzhaf_values(coalition_values, feature_count):
    return np.array(
        [
            (coalition_values[is_member] - coalition_values[~is_member]).mean()
            for is_member in build_coalition_masks(feature_count).T
        ]
    )


def compute_gains_at_masks(coalition_values, masks, feature_count):
    return np.array(
        [
            (coalition_values[masks | 1 << i] - coalition_values[masks & ~(1 << i)]).mean()
            for i in range(feature_count)
        ]
    )


@conformance.interactions
def halved_pairs(model, x, background):
    return compute_interaction_matrix(compute_coalition_values(model, x, background), len(x), 0.5)


@conformance.interactions(off_diagonal="full")
def whole_pairs(model, x, background):
    return compute_interaction_matrix(compute_coalition_values(model, x, background), len(x), 1)


@conformance.interactions(taylor=True)
def halved_taylor(model, x, background):
    return compute_taylor_matrix(compute_coalition_values(model, x, background), len(x), 0.5)


@conformance.interactions(taylor=True, off_diagonal="full")
def whole_taylor(model, x, background):
    return compute_taylor_matrix(compute_coalition_values(model, x, background), len(x), 1)


@conformance.owen
def owen_by_subsets(model, x, background, groups):
    return compute_owen_values(compute_coalition_values(model, x, background), groups)


@conformance.owen(max_features=6)
def owen_by_orderings(model, x, background, groups):
    return compute_mean_gains(
        compute_coalition_values(model, x, background), list_orderings(groups)
    )


@conformance.owen(binary=True)
def nested_owen(model, x, background, groups):
    return compute_mean_gains(
        compute_coalition_values(model, x, background), list_orderings(groups)
    )


@conformance.owen(sampled=True, budget="samples")
def sampled_owen(model, x, background, groups, seed=0, samples=64):
    rng = np.random.default_rng(seed)
    orders = [
        np.concatenate([rng.permutation(groups[k]) for k in rng.permutation(len(groups))])
        for _ in range(samples)
    ]
    return compute_mean_gains(compute_coalition_values(model, x, background), orders)


@conformance.grouped
def groups_by_subsets(model, x, background, groups):
    return compute_block_values(
        compute_coalition_values(model, x, background), [to_bitmask(group) for group in groups]
    )


@conformance.grouped
def groups_by_dividends(model, x, background, groups):
    intersects_group = np.stack(
        [build_coalition_masks(len(x))[:, group].any(axis=1) for group in groups], axis=1
    )
    counts = np.maximum(intersects_group.sum(axis=1, keepdims=True), 1).astype(np.longdouble)
    return distribute_dividends(
        compute_coalition_values(model, x, background), intersects_group / counts
    )


@conformance.banzhaf
def banzhaf_by_subsets(model, x, background):
    return compute_banzhaf_values(compute_coalition_values(model, x, background), len(x))


@conformance.banzhaf
def banzhaf_by_dividends(model, x, background):
    masks = build_coalition_masks(len(x))
    return distribute_dividends(
        compute_coalition_values(model, x, background), masks * 2 / 2 ** masks.sum(axis=1)[:, None]
    )


@conformance.banzhaf(sampled=True)
def sampled_banzhaf(model, x, background, seed=0):
    masks = np.random.default_rng(seed).integers(2 ** len(x), size=64)
    return compute_gains_at_masks(compute_coalition_values(model, x, background), masks, len(x))


@conformance.interactions
def uniform_pair_weights(model, x, background):
    """Weights all coalitions equally, which gives pairs their Banzhaf index."""
    return compute_interaction_matrix(
        compute_coalition_values(model, x, background), len(x), 0.5, uniform=True
    )


@conformance.interactions(off_diagonal="full")
def diagonal_pays_twice(model, x, background):
    """Subtracts each pair's full index from both of its features."""
    coalition_values = compute_coalition_values(model, x, background)
    pairs = compute_pair_indices(coalition_values, len(x))
    return pairs + np.diag(compute_shapley_values(coalition_values, len(x)) - pairs.sum(axis=1))


@conformance.interactions(taylor=True)
def truncated_taylor(model, x, background):
    """Gives a pair its own dividend and drops those of larger coalitions."""
    dividends, singletons = (
        compute_dividends(compute_coalition_values(model, x, background)),
        1 << np.arange(len(x)),
    )
    return (dividends[singletons[:, None] | singletons] * (1 + np.eye(len(x))) / 2).astype(float)


@conformance.owen
def uniform_outer_weights(model, x, background, groups):
    """Weights all coalitions of the other groups equally."""
    return compute_owen_values(compute_coalition_values(model, x, background), groups, uniform=True)


@conformance.owen
def values_in_group_order(model, x, background, groups):
    """Returns the values in the order in which the groups list the features."""
    values = compute_owen_values(compute_coalition_values(model, x, background), groups)
    return values[list_leaves(groups)]


@conformance.owen(binary=True)
def top_split_only(model, x, background, groups):
    """Keeps the two top subtrees together and ignores the nesting below."""
    halves = [list_leaves(half) for half in groups] if np.iterable(groups) else [[groups]]
    return compute_owen_values(compute_coalition_values(model, x, background), halves)


@conformance.owen(sampled=True)
def unshuffled_members(model, x, background, groups, seed=0):
    """Shuffles the groups but never their members."""
    rng = np.random.default_rng(seed)
    orders = [list_leaves([groups[k] for k in rng.permutation(len(groups))]) for _ in range(64)]
    return compute_mean_gains(compute_coalition_values(model, x, background), orders)


@conformance.grouped
def summed_members(model, x, background, groups):
    """Sums the members' individual Shapley values."""
    values = compute_shapley_values(compute_coalition_values(model, x, background), len(x))
    return [values[group].sum() for group in groups]


@conformance.grouped
def mean_row_background(model, x, background, groups):
    """Replaces the background with its mean row."""
    coalition_values = compute_coalition_values(
        model, x, np.mean(background, axis=0, keepdims=True, dtype=float)
    )
    return compute_block_values(coalition_values, [to_bitmask(group) for group in groups])


@conformance.banzhaf
def normalised_banzhaf(model, x, background):
    """Rescales the values to sum to the change in output."""
    coalition_values = compute_coalition_values(model, x, background)
    values = compute_banzhaf_values(coalition_values, len(x))
    return values * (coalition_values[-1] - coalition_values[0]) / (values.sum() or 1)


@conformance.banzhaf
def background_in_dtype_of_x(model, x, background):
    """Casts the background to the dtype of x, truncating it if x holds integers."""
    return compute_banzhaf_values(
        compute_coalition_values(model, x, background.astype(x.dtype)), len(x)
    )


CORRECT = [
    halved_pairs,
    whole_pairs,
    halved_taylor,
    whole_taylor,
    owen_by_subsets,
    owen_by_orderings,
    nested_owen,
    sampled_owen,
    groups_by_subsets,
    groups_by_dividends,
    banzhaf_by_subsets,
    banzhaf_by_dividends,
    sampled_banzhaf,
]

FAULTY = [
    uniform_pair_weights,
    diagonal_pays_twice,
    truncated_taylor,
    uniform_outer_weights,
    values_in_group_order,
    top_split_only,
    unshuffled_members,
    summed_members,
    mean_row_background,
    normalised_banzhaf,
    background_in_dtype_of_x,
]
