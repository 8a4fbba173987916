"""The distribution from which tabular LIME samples each column."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from conformance.families.lime_tabular.case import LimeConfig
from conformance.models.formulas import Array

DEFAULT_NODE_COUNT = 512  # of the quadrature of one normal distribution

_MAX_DEVIATIONS = 8  # a normal distribution has negligible mass beyond this
_ENTROPY_TREE_DEPTH = 3
_PERCENTILES = {"quartile": np.arange(25, 100, 25), "decile": np.arange(10, 100, 10)}


class ColumnDistribution(NamedTuple):
    """The samples of one column, as a discrete distribution."""

    values: Array  # the model's input
    probabilities: Array
    codes: Array  # the surrogate's input: an indicator of x's bin, or the standard score
    x_code: float = 1.0
    has_unique_bins: bool = True  # false if two entropy splits tie


def build_column_distributions(
    x: Array,
    data: Array,
    categorical: Sequence[int],
    config: LimeConfig,
    classes: Array,
    node_count: int = DEFAULT_NODE_COUNT,
) -> Iterator[ColumnDistribution]:
    """Yield the distribution of each column. Only entropy bins use the rows' `classes`."""
    for feature, (x_value, column) in enumerate(zip(x.tolist(), data.T, strict=True)):
        if feature in categorical:
            values, counts = np.unique(column, return_counts=True)
            yield ColumnDistribution(
                values=values,
                probabilities=counts / len(column),
                codes=(values == x_value).astype(np.float64),
            )
        elif config.bins is None:
            mean, deviation = column.mean(), column.std() or 1.0
            center = x_value if config.around_instance else mean
            values, probabilities = _discretize_normal(
                center, deviation, -np.inf, np.inf, node_count
            )
            yield ColumnDistribution(
                values=values,
                probabilities=probabilities,
                codes=(values - mean) / deviation,
                x_code=(x_value - mean) / deviation,
            )
        else:
            yield _build_binned_distribution(x_value, column, config, classes, node_count)


def _build_binned_distribution(
    x_value: float, column: Array, config: LimeConfig, classes: Array, node_count: int
) -> ColumnDistribution:
    if config.bins in _PERCENTILES:
        edges, has_unique_bins = np.percentile(column, _PERCENTILES[config.bins]), True
    else:
        splits = list(_find_entropy_splits(column, classes, _ENTROPY_TREE_DEPTH))
        edges = np.array([threshold for threshold, _ in splits] or [np.median(column)])
        has_unique_bins = all(is_unique for _, is_unique in splits)
    edges = np.unique(edges)
    row_bins, x_bin = np.searchsorted(edges, column), np.searchsorted(edges, x_value)
    bounds = np.r_[column.min(), edges, column.max()]
    bin_distributions = []
    for bin_index in np.unique(row_bins):
        members = column[row_bins == bin_index]
        values, probabilities = members, np.full(len(members), 1 / len(members))
        if config.in_bin == "normal" and np.ptp(members):
            low, high = bounds[bin_index : bin_index + 2]
            values, probabilities = _discretize_normal(
                members.mean(), members.std(), low, high, node_count
            )
        codes = np.full(len(values), float(bin_index == x_bin))
        bin_distributions.append([values, probabilities * len(members) / len(column), codes])
    values, probabilities, codes = np.concatenate(bin_distributions, axis=1)
    return ColumnDistribution(
        values=values, probabilities=probabilities, codes=codes, has_unique_bins=has_unique_bins
    )


def _discretize_normal(
    mean: float, deviation: float, low: float, high: float, node_count: int
) -> tuple[Array, Array]:
    """Return the midpoint-rule nodes and probabilities of a normal truncated to [low, high]."""
    radius = _MAX_DEVIATIONS * deviation
    low, high = max(low, mean - radius), min(high, mean + radius)
    values = low + (high - low) * (np.arange(node_count) + 0.5) / node_count
    density = np.exp(-(((values - mean) / deviation) ** 2) / 2)
    return values, density / density.sum()


def _find_entropy_splits(column: Array, classes: Array, depth: int) -> Iterator[tuple[float, bool]]:
    """Yield each threshold of a greedy tree on two classes, and whether it is the only optimum."""
    distinct = np.unique(column)
    if not depth or len(distinct) < 2 or not np.ptp(classes):
        return
    thresholds = (distinct[1:] + distinct[:-1]) / 2
    left = column <= thresholds[:, None]
    impurity = np.zeros(len(thresholds))
    for side in (left, ~left):
        for count in (side @ classes, side @ (1 - classes)):
            impurity -= count * np.log(np.maximum(count, 1) / side.sum(axis=1))
    best = int(impurity.argmin())
    yield float(thresholds[best]), bool(np.count_nonzero(impurity < impurity[best] + 1e-9) == 1)
    for rows in (left[best], ~left[best]):
        yield from _find_entropy_splits(column[rows], classes[rows], depth - 1)
