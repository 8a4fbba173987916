"""Shapley, Banzhaf, Owen and grouped values and interaction indices of a coalition table."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from conformance.models.formulas import Array

Groups = list[Any]  # each item is a feature index or a nested group
# The fraction of a pair's interaction in each of its two matrix entries.
OffDiagonal = Literal["half", "full"]


def _compute_mean_difference(
    table: Array, players: tuple[int, ...], weights: Sequence[float]
) -> float:
    """Average the finite difference in `players` over the coalitions of the other players.

    `weights` is indexed by the size of a coalition.
    """
    for player in players:
        table = np.diff(table, axis=player)
    return float((table * np.take(weights, np.indices(table.shape).sum(axis=0))).sum())


def _compute_shapley_weights(other_count: int) -> list[float]:
    """Return the weight of a coalition of each size, among `other_count` other players."""
    return [
        1 / ((other_count + 1) * math.comb(other_count, size)) for size in range(other_count + 1)
    ]


def compute_shapley_values(table: Array) -> Array:
    weights = _compute_shapley_weights(table.ndim - 1)
    players = range(table.ndim)
    return np.array([_compute_mean_difference(table, (player,), weights) for player in players])


def compute_interaction_matrix(
    table: Array, off_diagonal: OffDiagonal, taylor: bool = False
) -> Array:
    """Return the index of Grabisch and Roubens, or with `taylor` the order-2 Shapley-Taylor index.

    A diagonal entry is the feature's Shapley value minus half of each of its interactions.
    """
    feature_count = table.ndim
    if taylor:
        weights = [2 * weight for weight in _compute_shapley_weights(feature_count - 1)]
    else:
        weights = _compute_shapley_weights(feature_count - 2)
    pairs = np.zeros((feature_count, feature_count))
    for first, second in itertools.combinations(range(feature_count), 2):
        pairs[first, second] = _compute_mean_difference(table, (first, second), weights)
    pairs = pairs + pairs.T
    main_effects = np.diag(compute_shapley_values(table) - pairs.sum(axis=1) / 2)
    matrix: Array = main_effects + (pairs / 2 if off_diagonal == "half" else pairs)
    return matrix


def sum_interaction_rows(matrices: Array, feature_count: int, off_diagonal: OffDiagonal) -> Array:
    """Sum the rows of each flattened matrix, counting half of each pair's interaction."""
    weights = np.where(np.eye(feature_count), 1.0, 1.0 if off_diagonal == "half" else 0.5)
    sums: Array = (matrices.reshape(-1, feature_count, feature_count) * weights).sum(axis=2)
    return sums


def compute_banzhaf_values(table: Array) -> Array:
    return np.array([np.diff(table, axis=player).mean() for player in range(table.ndim)])


def compute_group_values(table: Array, groups: Groups) -> Array:
    """Return the Shapley values of the game whose players are the flat `groups`."""
    group_masks = np.indices((2,) * len(groups))
    group_indices = {feature: index for index, group in enumerate(groups) for feature in group}
    feature_masks = tuple(group_masks[group_indices[feature]] for feature in range(table.ndim))
    return compute_shapley_values(table[feature_masks])


def compute_owen_values(table: Array, groups: Groups) -> Array:
    return np.array([_compute_owen_value(table, groups, feature) for feature in range(table.ndim)])


def _compute_owen_value(table: Array, groups: Groups, feature: int) -> float:
    """Average the marginal contribution over the permutations in which each group is contiguous."""
    probabilities = {frozenset[int](): 1.0}  # of each set of predecessors of `feature`
    node: Groups | int = groups
    while isinstance(node, list):
        child = next(member for member in node if feature in _collect_features(member))
        siblings = [_collect_features(member) for member in node if member is not child]
        level_probabilities = {}
        for mask in np.ndindex((2,) * len(siblings)):
            predecessors = frozenset[int]().union(*itertools.compress(siblings, mask))
            subset_count = math.comb(len(siblings), sum(mask))
            level_probabilities[predecessors] = 1 / (len(node) * subset_count)
        probabilities = {
            outer | inner: outer_probability * inner_probability
            for outer, outer_probability in probabilities.items()
            for inner, inner_probability in level_probabilities.items()
        }
        node = child
    gains = np.diff(table, axis=feature)
    return math.fsum(
        probability * gains[tuple(int(j in predecessors) for j in range(table.ndim))]
        for predecessors, probability in probabilities.items()
    )


def _collect_features(node: Groups | int) -> frozenset[int]:
    if isinstance(node, int):
        return frozenset([node])
    return frozenset().union(*map(_collect_features, node))
