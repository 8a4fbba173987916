"""Sampling Shapley explainers with faults of the kinds found in public bug reports."""

import numpy as np

import conformance


def sample_orderings(rng, count, feature_count):
    return rng.random((count, feature_count)).argsort(axis=1)


def draw_rows(rng, background, count):
    return background[rng.integers(len(background), size=count)]


def compute_step_gains(model, x, rows, orders):
    """Return the gain at each step of the path from each of `rows` to `x`."""
    feature_count = len(x)
    masks = orders.argsort(axis=1)[:, None] < np.arange(feature_count + 1)[:, None]
    points = np.where(masks, x.astype(float), rows[:, None])
    return np.diff(
        model(points.reshape(-1, feature_count)).reshape(len(rows), feature_count + 1), axis=1
    )


def compute_feature_gains(model, x, rows, orders):
    """Return the step gains, indexed by feature."""
    return np.take_along_axis(
        compute_step_gains(model, x, rows, orders), orders.argsort(axis=1), axis=1
    )


@conformance.shapley(sampled=True)
def rotated_orderings(model, x, background, seed=None):
    """Evaluates every rotation of a few orderings, from systematically sampled rows."""
    rng, feature_count = np.random.default_rng(seed), len(x)
    starts = sample_orderings(rng, 256 // feature_count + 1, feature_count)
    orders = np.concatenate([np.roll(starts, shift, axis=1) for shift in range(feature_count)])
    row_indices = (np.arange(len(orders)) * len(background) + rng.integers(len(background))) // len(
        orders
    )
    return compute_feature_gains(model, x, background[row_indices], orders).mean(axis=0)


@conformance.shapley(sampled=True)
def last_row_never_drawn(model, x, background, seed=None):
    """Treats the exclusive upper bound of a random integer as inclusive.

    After ur-whitelab/exmol#43.
    """
    rng = np.random.default_rng(seed)
    rows = background[rng.integers(max(len(background) - 1, 1), size=256)]
    return compute_feature_gains(model, x, rows, sample_orderings(rng, 256, len(x))).mean(axis=0)


@conformance.shapley(sampled=True)
def coalitions_by_coin_flips(model, x, background, seed=None):
    """Averages gains over uniformly sampled coalitions.

    After amazon-science/explainable-trajectory-prediction#9.
    """
    rng, feature_count = np.random.default_rng(seed), len(x)
    rows, masks = (
        draw_rows(rng, background, 256)[:, None],
        rng.random((256, 1, feature_count)) < 0.5,
    )
    identity = np.eye(feature_count, dtype=bool)
    rows_with, rows_without = (
        np.where(mask, x.astype(float), rows).reshape(-1, feature_count)
        for mask in (masks | identity, masks & ~identity)
    )
    return (model(rows_with) - model(rows_without)).reshape(-1, feature_count).mean(axis=0)


@conformance.shapley(sampled=True)
def seed_zero_ignored(model, x, background, seed=None):
    """Treats seed=0 as None.

    After deepchecks/deepchecks#1182.
    """
    rng = np.random.default_rng(seed or None)
    return compute_feature_gains(
        model, x, draw_rows(rng, background, 256), sample_orderings(rng, 256, len(x))
    ).mean(axis=0)


@conformance.shapley(sampled=True)
def same_orderings_on_every_run(model, x, background, seed=None):
    """Does not pass the seed on, so the orderings always come from seed 0.

    After Ekeany/Boruta-Shap#97.
    """
    rows = draw_rows(np.random.default_rng(seed), background, 256)
    orders = np.tile(sample_orderings(np.random.default_rng(0), 16, len(x)), (8, 1))
    gains = compute_feature_gains(model, x, rows, np.concatenate([orders, orders[:, ::-1]]))
    return gains.mean(axis=0)


@conformance.shapley(sampled=True)
def gains_indexed_by_the_ordering(model, x, background, seed=None):
    """Maps gains to features with the ordering and not with its inverse.

    After NVIDIA/cuml#3332.
    """
    rng = np.random.default_rng(seed)
    orders = sample_orderings(rng, 256, len(x))
    steps = compute_step_gains(model, x, draw_rows(rng, background, 256), orders)
    return np.take_along_axis(steps, orders, axis=1).mean(axis=0)


@conformance.shapley(sampled=True)
def fewer_walks_than_it_divides_by(model, x, background, seed=None):
    """Counts feature_count evaluations per path in the divisor, where each takes one more.

    After shap/shap#4433.
    """
    rng, feature_count, evaluation_count = np.random.default_rng(seed), len(x), 2048
    path_count = evaluation_count // (feature_count + 1)
    total = compute_feature_gains(
        model,
        x,
        draw_rows(rng, background, path_count),
        sample_orderings(rng, path_count, feature_count),
    ).sum(axis=0)
    return total / (evaluation_count // feature_count)


CORRECT = [rotated_orderings]
FAULTY = [
    last_row_never_drawn,
    coalitions_by_coin_flips,
    seed_zero_ignored,
    same_orderings_on_every_run,
    gains_indexed_by_the_ordering,
    fewer_walks_than_it_divides_by,
]
