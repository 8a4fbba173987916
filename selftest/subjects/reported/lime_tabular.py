"""Tabular LIME with faults of the kinds found in public bug reports."""

from collections import Counter

import numpy as np
from scipy.special import ndtr, ndtri

import conformance

ADDITIVE_MODELS = ["linear", "additive"]
declare_binned = conformance.lime_tabular(in_bin="rows", models=ADDITIVE_MODELS)
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(96)
NODE_WEIGHTS = NODE_WEIGHTS / NODE_WEIGHTS.sum()


def compute_quartiles(column):
    return np.unique(np.percentile(column, [25, 50, 75]))


def compute_deciles(column):
    return np.unique(np.percentile(column, np.arange(10, 100, 10)))


def count_values(column):
    return np.unique(column, return_counts=True)


def compute_effects(model, x, j, values, dtype=float):
    """Return the change in output when only column `j` of `x` takes each of `values`."""
    rows = np.tile(x, (len(values) + 1, 1))
    rows[1:, j] = values
    outputs = model(rows.astype(dtype))
    return outputs[1:] - outputs[0]


def fit_indicator(effects, counts, indicator):
    """Return the intercept and the weight of one indicator. A constant indicator has weight 0."""
    if not counts[indicator].sum() or not counts[~indicator].sum():
        return effects @ counts / max(counts.sum(), 1), 0.0
    offset = np.average(effects[~indicator], weights=counts[~indicator])
    return offset, np.average(effects[indicator], weights=counts[indicator]) - offset


def compute_binned_limit(
    model, x, data, categorical, compute_edges=compute_quartiles, count_categories=count_values
):
    """Return LIME's limit on an additive model, where columns decouple and the kernel cancels."""
    x, data = np.asarray(x, float), np.asarray(data, float)
    intercept, weights = model(x[None])[0], np.zeros(len(x))
    for j, column in enumerate(data.T):
        if j in categorical:
            values, counts = count_categories(column)
            indicator = values == x[j]
        else:
            (values, counts), edges = count_values(column), compute_edges(column)
            indicator = np.searchsorted(edges, values) == np.searchsorted(edges, x[j])
        offset, weights[j] = fit_indicator(compute_effects(model, x, j, values), counts, indicator)
        intercept += offset
    return intercept, weights, intercept + weights.sum()


def compute_unbinned_limit(
    model, x, data, categorical, width=None, around_instance=False, dtype=float
):
    """Return the intercept and weights of LIME's limit without bins, and the regressors of `x`."""
    x, data = np.asarray(x, float), np.asarray(data, float)
    width = 0.75 * np.sqrt(len(x)) if width is None else width
    shrinkage = 1 / (1 + width**2)
    intercept, weights, x_regressors = model(x[None])[0], np.zeros(len(x)), np.ones(len(x))
    for j, column in enumerate(data.T):
        if j in categorical:
            values, counts = count_values(column)
            offset, weights[j] = fit_indicator(
                compute_effects(model, x, j, values), counts, values == x[j]
            )
        else:
            mean, scale = column.mean(), column.std() if np.ptp(column) else 1.0
            x_regressors[j] = (x[j] - mean) / scale
            center, deviation = (
                x_regressors[j] * (1 if around_instance else shrinkage),
                np.sqrt(1 - shrinkage),
            )
            effects = compute_effects(
                model, x, j, mean + scale * (center + deviation * NODES), dtype
            )
            weights[j] = (NODE_WEIGHTS * NODES) @ effects / deviation
            offset = NODE_WEIGHTS @ effects - weights[j] * center
        intercept += offset
    return intercept, weights, x_regressors


def sample_truncated_normal(rng, mean, scale, low, high):
    limits = ndtr((low - mean) / scale), ndtr((high - mean) / scale)
    return np.clip(mean + scale * ndtri(rng.uniform(*limits)), low, high)


def explain_by_sampling(
    model, x, data, categorical, seed, sample_in_bin=sample_truncated_normal, sample_count=5000
):
    """Run quartile LIME on samples, each drawn within its bin by `sample_in_bin`."""
    x, data, rng = np.asarray(x, float), np.asarray(data, float), np.random.default_rng(seed)
    rows, indicator = np.empty((2, sample_count, len(x)))
    for j, column in enumerate(data.T):
        rows[:, j] = rng.choice(column, sample_count)
        if j in categorical:
            indicator[:, j] = rows[:, j] == x[j]
            continue
        edges = compute_quartiles(column)
        bins, sampled_bins = np.searchsorted(edges, column), np.searchsorted(edges, rows[:, j])
        limits = np.r_[column.min(), edges, column.max()]
        indicator[:, j] = sampled_bins == np.searchsorted(edges, x[j])
        for bin_index in np.unique(sampled_bins):
            bin_values, is_in_bin = column[bins == bin_index], sampled_bins == bin_index
            if np.ptp(bin_values):
                means = np.full(is_in_bin.sum(), bin_values.mean())
                rows[is_in_bin, j] = sample_in_bin(
                    rng, means, bin_values.std(), limits[bin_index], limits[bin_index + 1]
                )
    kernel = np.exp(-(1 - indicator).sum(axis=1) / (2 * 0.75**2 * len(x)))
    outputs = model(rows)
    mean_indicator, mean_output = np.average(indicator, 0, kernel), np.average(outputs, 0, kernel)
    design = (indicator - mean_indicator) * (np.ptp(indicator, axis=0) > 0)
    gram = design.T @ (design * kernel[:, None]) + np.eye(len(x))
    weights = np.linalg.solve(gram, design.T @ (kernel * (outputs - mean_output)))
    intercept = mean_output - mean_indicator @ weights
    return intercept, weights, intercept + weights.sum()


@declare_binned
def closed_form(model, x, data, categorical):
    """Draws no samples and solves no regression."""
    return compute_binned_limit(model, x, data, categorical)


@conformance.lime_tabular(bins="decile", in_bin="rows", models=ADDITIVE_MODELS)
def deciles_by_size(model, x, data, categorical):
    """Lists the weights from the largest down and leaves out the zeros."""
    intercept, weights, prediction = compute_binned_limit(
        model, x, data, categorical, compute_edges=compute_deciles
    )
    order = np.argsort(-np.abs(weights))
    return intercept, {int(j): weights[j] for j in order if weights[j]}, prediction


@declare_binned
def counts_in_order_of_appearance(model, x, data, categorical):
    """Pairs sorted categories with counts in order of appearance. After marcotcr/lime#281."""

    def count_categories(column):
        return np.unique(column), np.array(list(Counter(column).values()))

    return compute_binned_limit(model, x, data, categorical, count_categories=count_categories)


@declare_binned
def codes_assumed_consecutive(model, x, data, categorical):
    """Counts only the codes from 0 up to the number of categories. After marcotcr/lime#142."""

    def count_categories(column):
        codes = np.arange(len(np.unique(column)))
        return codes, (column == codes[:, None]).sum(axis=1)

    return compute_binned_limit(model, x, data, categorical, count_categories=count_categories)


@declare_binned
def categories_binned(model, x, data, categorical):
    """Bins the categorical columns into quartiles too. After marcotcr/lime#273."""
    return compute_binned_limit(model, x, data, [])


@declare_binned
def narrow_bins_merged(model, x, data, categorical):
    """Drops edges that are within 1e-8 of the last. After scikit-learn/scikit-learn#19416."""

    def compute_edges(column):
        edges = compute_quartiles(column)
        return edges[np.diff(edges, prepend=-np.inf) > 1e-8]

    return compute_binned_limit(model, x, data, categorical, compute_edges=compute_edges)


@declare_binned
def bin_of_the_minimum_merged(model, x, data, categorical):
    """Merges a non-empty first bin of zero width into the next. After apache/flink-ml#222."""

    def compute_edges(column):
        edges = compute_quartiles(column)
        return edges[edges > column.min()]

    return compute_binned_limit(model, x, data, categorical, compute_edges=compute_edges)


@conformance.lime_tabular(bins=None, around_instance=True, models=["linear"])
def two_centres(model, x, data, categorical):
    """Fits on columns centred on x, but predicts as if on the mean. After marcotcr/lime#636."""
    intercept, weights, x_regressors = compute_unbinned_limit(
        model, x, data, categorical, around_instance=True
    )
    intercept += sum(weights[j] * x_regressors[j] for j in range(len(x)) if j not in categorical)
    return intercept, weights, intercept + weights @ x_regressors


@conformance.lime_tabular(bins=None, adjustable_kernel=True, models=ADDITIVE_MODELS)
def kernel_width_unused(model, x, data, categorical, kernel_width=None):
    """Accepts a kernel width and never passes it on. After tidymodels/lime#121."""
    intercept, weights, x_regressors = compute_unbinned_limit(model, x, data, categorical)
    return intercept, weights, intercept + weights @ x_regressors


@conformance.lime_tabular(bins=None, models=["linear"])
def samples_in_dtype_of_data(model, x, data, categorical):
    """Stores samples in the data's dtype, which truncates on integers. After marcotcr/lime#12."""
    intercept, weights, x_regressors = compute_unbinned_limit(
        model, x, data, categorical, dtype=data.dtype
    )
    return intercept, weights, intercept + weights @ x_regressors


@conformance.lime_tabular(sampled=True)
def normal_clipped_to_bin(model, x, data, categorical, seed=None):
    """Clips the normal to the bin, which puts mass on its edges. After marcotcr/lime#188."""

    def sample_in_bin(rng, mean, scale, low, high):
        return np.clip(rng.normal(mean, scale), low, high)

    return explain_by_sampling(model, x, data, categorical, seed, sample_in_bin)


@conformance.lime_tabular(sampled=True)
def bins_sampled_without_seed(model, x, data, categorical, seed=None):
    """The seed does not reach the draws within a bin. After marcotcr/lime#389."""
    unseeded_rng = np.random.default_rng()
    return explain_by_sampling(
        model,
        x,
        data,
        categorical,
        seed,
        lambda _, *arguments: sample_truncated_normal(unseeded_rng, *arguments),
    )


CORRECT = [closed_form, deciles_by_size]
FAULTY = [
    counts_in_order_of_appearance,
    codes_assumed_consecutive,
    categories_binned,
    narrow_bins_merged,
    bin_of_the_minimum_merged,
    two_centres,
    kernel_width_unused,
    samples_in_dtype_of_data,
    normal_clipped_to_bin,
    bins_sampled_without_seed,
]
