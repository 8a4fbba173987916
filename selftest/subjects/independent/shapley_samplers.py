"""Unbiased Shapley estimators of different kinds, written from the public contract alone."""

import numpy as np

import conformance


def evaluate_masks(model, x, masks, rows):
    """Call `model` once, on `x` where `masks` is true and `rows` elsewhere, with broadcasting."""
    inputs = np.where(masks, np.asarray(x, dtype=float), np.asarray(rows, dtype=float))
    return np.asarray(model(inputs.reshape(-1, len(x)))).reshape(inputs.shape[:-1])


def compute_permutation_gains(model, x, ranks, rows):
    """Return marginal gains shaped (permutations, features). `ranks` holds feature positions.

    `rows` has shape (rows, features) for a shared background, or (permutations, 1, 1, features)
    for one row per permutation.
    """
    masks = ranks[:, None, :] < np.arange(len(x) + 1)[:, None]
    outputs = evaluate_masks(model, x, masks[:, :, None, :], rows)
    return np.take_along_axis(np.diff(outputs, axis=1).mean(axis=2), ranks, axis=1)


def sample_ranks(rng, count, feature_count):
    return rng.permuted(np.tile(np.arange(feature_count), (count, 1)), axis=1)


@conformance.shapley(sampled=True)
def looped_permutations(model, x, background, seed=0):
    """Evaluates sixteen random permutations, one feature at a time."""
    rng = np.random.default_rng(seed)
    values = np.zeros(len(x))
    for _ in range(16):
        rows = np.array(background, dtype=float)
        previous_output = np.mean(model(rows))
        for i in rng.permutation(len(x)):
            rows[:, i] = x[i]
            output = np.mean(model(rows))
            values[i] += output - previous_output
            previous_output = output
    return values / 16


@conformance.shapley(sampled=True)
def antithetic_global_generator(model, x, background):
    """Draws four permutations from NumPy's global generator, each paired with its reverse."""
    ranks = np.array([np.random.permutation(len(x)) for _ in range(4)])
    ranks = np.vstack([ranks, len(x) - 1 - ranks])
    return compute_permutation_gains(model, x, ranks, background).mean(axis=0)


@conformance.shapley(sampled=True)
def one_row_per_permutation(model, x, background, seed=0):
    """Draws one background row per permutation, so efficiency holds only on average."""
    rng = np.random.default_rng(seed)
    rows = np.asarray(background)[rng.integers(len(background), size=(64, 1, 1))]
    return compute_permutation_gains(model, x, sample_ranks(rng, 64, len(x)), rows).mean(axis=0)


@conformance.shapley(sampled=True)
def random_coalitions(model, x, background, seed=0):
    """For each feature, draws a uniform size and then a uniform subset of the other features."""
    rng = np.random.default_rng(seed)
    feature_count, draw_count = len(x), 8
    identity = np.eye(feature_count, dtype=bool)
    sizes = rng.integers(feature_count, size=(draw_count, feature_count, 1))
    # The feature itself sorts last, which keeps it out of its own subset.
    keys = np.where(identity, np.inf, rng.random((draw_count, feature_count, feature_count)))
    subsets = keys.argsort(axis=2).argsort(axis=2) < sizes
    masks = np.stack([subsets, subsets | identity])
    output_without, output_with = evaluate_masks(model, x, masks[..., None, :], background)
    return (output_with - output_without).mean(axis=(0, 2))


@conformance.shapley(sampled=True)
def russian_roulette(model, x, background, seed=0):
    """Is 5% low, except that one call in 50 adds 50 times that bias, so the mean is unbiased."""
    rng = np.random.default_rng(seed)
    bias, probability = 0.05, 0.02
    gains = compute_permutation_gains(model, x, sample_ranks(rng, 8, len(x)), background)
    values = gains.mean(axis=0)
    return values * (1 - bias + (rng.random() < probability) * bias / probability)


@conformance.shapley(sampled=True)
def single_marginal_gain(model, x, background, seed=0):
    """Has high variance: scales one gain of one feature against one row by the feature count."""
    rng = np.random.default_rng(seed)
    feature_count = len(x)
    ranks = rng.permutation(feature_count)
    feature = rng.integers(feature_count)
    masks = np.stack([ranks < ranks[feature], ranks <= ranks[feature]])
    output_without, output_with = evaluate_masks(
        model, x, masks, background[rng.integers(len(background))]
    )
    values = np.zeros(feature_count)
    values[feature] = feature_count * (output_with - output_without)
    return values


CORRECT = [
    looped_permutations,
    antithetic_global_generator,
    one_row_per_permutation,
    random_coalitions,
    russian_roulette,
    single_marginal_gain,
]
