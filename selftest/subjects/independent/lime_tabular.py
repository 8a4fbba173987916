"""Tabular LIME, correct and faulty, written from a description of the method alone."""

from functools import partial

import numpy as np

import conformance

SAMPLE_COUNT = 5000
QUARTILES = (25, 50, 75)
DECILES = tuple(range(10, 100, 10))

# A column sampler returns (values, their regressors, the regressor of x).


def sample_by_frequency(rng, column, x_value):
    values = rng.choice(column, SAMPLE_COUNT)
    return values, values == x_value, 1.0


def sample_uniform_categories(rng, column, x_value):
    return sample_by_frequency(rng, np.unique(column), x_value)


def sample_truncated_normal(rng, bin_values, low, high, size):
    if bin_values.min() == bin_values.max():
        return np.full(size, bin_values[0])
    accepted = np.empty(0)
    while accepted.size < size:
        candidates = rng.normal(bin_values.mean(), bin_values.std(), size + size // 4 + 8)
        accepted = np.append(accepted, candidates[(candidates >= low) & (candidates <= high)])
    return accepted[:size]


def sample_training_values(rng, bin_values, low, high, size):
    return rng.choice(bin_values, size)


def sample_untruncated_normal(rng, bin_values, low, high, size):
    return rng.normal(bin_values.mean(), bin_values.std(), size)


def sample_binned(
    rng,
    column,
    x_value,
    percentiles=QUARTILES,
    sample_in_bin=sample_truncated_normal,
    x_side="left",
):
    edges = np.unique(np.percentile(column, percentiles))
    limits = [column.min(), *edges, column.max()]
    training_bins = np.searchsorted(edges, column)
    sampled_bins, values = rng.choice(training_bins, SAMPLE_COUNT), np.empty(SAMPLE_COUNT)
    for bin_index in np.unique(training_bins):
        rows = np.flatnonzero(sampled_bins == bin_index)
        values[rows] = sample_in_bin(
            rng,
            column[training_bins == bin_index],
            limits[bin_index],
            limits[bin_index + 1],
            rows.size,
        )
    return values, sampled_bins == np.searchsorted(edges, x_value, x_side), 1.0


def sample_gaussian(rng, column, x_value, around_instance=False):
    if column.min() == column.max():
        return (
            np.full(SAMPLE_COUNT, x_value if around_instance else column[0]),
            np.zeros(SAMPLE_COUNT),
            0.0,
        )
    mean, deviation = column.mean(), column.std()
    values = rng.normal(x_value if around_instance else mean, deviation, SAMPLE_COUNT)
    return values, (values - mean) / deviation, (x_value - mean) / deviation


def sample_neighborhood(
    model,
    x,
    data,
    categorical,
    seed,
    sample_numeric=sample_binned,
    sample_categorical=sample_by_frequency,
):
    """Return (regressors, outputs, the regressors of `x`)."""
    rng = np.random.default_rng(seed)
    columns = [
        (sample_categorical if j in categorical else sample_numeric)(rng, column, float(x[j]))
        for j, column in enumerate(np.asarray(data, float).T)
    ]
    values, regressors, x_regressors = (
        np.array(part, float) for part in zip(*columns, strict=True)
    )
    return regressors.T, model(np.ascontiguousarray(values.T)), x_regressors


def fit_surrogate(regressors, outputs, x_regressors, width=None, ridge=0.0, selected=slice(None)):
    width = width or 0.75 * np.sqrt(x_regressors.size)
    squared_distances = ((regressors - x_regressors) ** 2).sum(axis=1)
    # The weights are relative to the nearest sample, so they do not all underflow for an outlier x.
    kernel_weights = np.exp((squared_distances.min() - squared_distances) / (2 * width**2))
    # Shifting by a row makes a constant regressor exactly zero.
    design = regressors[:, selected] - regressors[0, selected]
    mean_regressors, mean_output = (
        np.average(design, 0, kernel_weights),
        np.average(outputs, 0, kernel_weights),
    )
    weighted = (design - mean_regressors).T * kernel_weights
    gram = weighted @ (design - mean_regressors) + ridge * np.eye(mean_regressors.size)
    weights = np.zeros(x_regressors.size)
    weights[selected] = np.linalg.lstsq(gram, weighted @ (outputs - mean_output), rcond=None)[0]
    intercept = mean_output - weights[selected] @ (mean_regressors + regressors[0, selected])
    return intercept, weights, intercept + weights @ x_regressors


def refit_top_features(sample, top, score):
    selected = np.argsort(-score(fit_surrogate(*sample)[1]))[:top]
    intercept, weights, local_prediction = fit_surrogate(*sample, selected=selected)
    return intercept, {int(j): weights[j] for j in selected}, local_prediction


@conformance.lime_tabular(sampled=True)
def quartile_lime(model, x, data, categorical, seed=None):
    """Uses the defaults: quartiles, truncated normals and a ridge of 1."""
    return fit_surrogate(*sample_neighborhood(model, x, data, categorical, seed), ridge=1.0)


@conformance.lime_tabular(sampled=True, bins="decile", in_bin="rows", top=3)
def sparse_decile_lime(model, x, data, categorical, seed=None):
    """Samples deciles from the training rows, and refits on the three largest weights."""
    sample_numeric = partial(
        sample_binned, percentiles=DECILES, sample_in_bin=sample_training_values
    )
    return refit_top_features(
        sample_neighborhood(model, x, data, categorical, seed, sample_numeric), 3, np.abs
    )


@conformance.lime_tabular(sampled=True, bins=None, around_instance=True, kernel_width=2.0)
def continuous_lime(model, x, data, categorical, seed=None):
    """Uses no bins: samples a Gaussian around x and regresses on standard scores."""
    sample_numeric = partial(sample_gaussian, around_instance=True)
    return fit_surrogate(
        *sample_neighborhood(model, x, data, categorical, seed, sample_numeric), width=2.0
    )


@conformance.lime_tabular(sampled=True)
def edge_goes_up(model, x, data, categorical, seed=None):
    """Puts x in the upper bin when it lies exactly on an edge."""
    return fit_surrogate(
        *sample_neighborhood(
            model, x, data, categorical, seed, partial(sample_binned, x_side="right")
        )
    )


@conformance.lime_tabular(sampled=True)
def uniform_categories(model, x, data, categorical, seed=None):
    """Draws all categories equally often, whatever their frequency."""
    return fit_surrogate(
        *sample_neighborhood(
            model, x, data, categorical, seed, sample_categorical=sample_uniform_categories
        )
    )


@conformance.lime_tabular(sampled=True)
def spills_over_bins(model, x, data, categorical, seed=None):
    """Does not truncate the normal to its bin."""
    sample_numeric = partial(sample_binned, sample_in_bin=sample_untruncated_normal)
    return fit_surrogate(*sample_neighborhood(model, x, data, categorical, seed, sample_numeric))


@conformance.lime_tabular(sampled=True, bins=None)
def kernel_without_root(model, x, data, categorical, seed=None):
    """Weights by exp(-distance**2 / k**2), leaving out the square root."""
    sample = sample_neighborhood(model, x, data, categorical, seed, sample_gaussian)
    return fit_surrogate(*sample, width=0.75 * np.sqrt(len(x) / 2))


@conformance.lime_tabular(sampled=True, top=2)
def top_by_signed_weight(model, x, data, categorical, seed=None):
    """Keeps the most positive weights instead of the largest in magnitude."""
    return refit_top_features(
        sample_neighborhood(model, x, data, categorical, seed), 2, np.positive
    )


@conformance.lime_tabular(sampled=True, bins=None, around_instance=True)
def prediction_at_ones(model, x, data, categorical, seed=None):
    """Sums the weights for the local prediction, as if the regressors were binary."""
    sample_numeric = partial(sample_gaussian, around_instance=True)
    intercept, weights, _ = fit_surrogate(
        *sample_neighborhood(model, x, data, categorical, seed, sample_numeric)
    )
    return intercept, weights, intercept + weights.sum()


@conformance.lime_tabular(sampled=True)
def heavy_ridge(model, x, data, categorical, seed=None):
    """Applies a ridge of 0.01 to the mean loss, which shrinks weights by several percent."""
    return fit_surrogate(
        *sample_neighborhood(model, x, data, categorical, seed), ridge=0.01 * SAMPLE_COUNT
    )


CORRECT = [quartile_lime, sparse_decile_lime, continuous_lime]
FAULTY = [
    edge_goes_up,
    uniform_categories,
    spills_over_bins,
    kernel_without_root,
    top_by_signed_weight,
    prediction_at_ones,
    heavy_ridge,
]
