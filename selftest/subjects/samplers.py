"""Random estimators: correct ones with heavy-tailed noise or a declared bias, and faulty ones."""

import numpy as np

import conformance


def compute_mean_gains(orders, model, x, background):
    """Return each feature's mean marginal gain over the permutations in `orders`."""
    ranks = np.argsort(orders, axis=1)
    masks = ranks[:, None, None, :] < np.arange(len(x) + 1)[:, None, None]
    outputs = model(np.where(masks, x, background).reshape(-1, len(x)))
    gains = np.diff(outputs.reshape(len(orders), len(x) + 1, -1).mean(axis=2), axis=1)
    return np.take_along_axis(gains, ranks, axis=1).mean(axis=0)


def estimate_shapley_values(model, x, background, seed, permutation_count=16):
    orders = np.random.default_rng(seed).random((permutation_count, len(x))).argsort(axis=1)
    return compute_mean_gains(orders, model, x, background)


@conformance.shapley(sampled=True)
def one_jump_in_300(model, x, background, seed):
    has_jump = np.random.default_rng([seed, 1]).random() < 1 / 300
    return estimate_shapley_values(model, x, background, seed) * (0.9 + 30 * has_jump)


@conformance.shapley(sampled=True)
def five_percent_high(model, x, background, seed):
    return 1.05 * estimate_shapley_values(model, x, background, seed)


@conformance.shapley(sampled=True, bias=0.06)
def five_percent_declared(model, x, background, seed):
    return 1.05 * estimate_shapley_values(model, x, background, seed)


@conformance.shapley(sampled=True)
def two_percent_low(model, x, background, seed):
    return 0.98 * estimate_shapley_values(model, x, background, seed)


@conformance.shapley(sampled=True)
def five_percent_under_noise(model, x, background, seed):
    noise = 0.2 * np.random.default_rng([seed, 1]).normal()
    return (1.05 + noise) * estimate_shapley_values(model, x, background, seed)


@conformance.shapley(sampled=True)
def loses_one_run_in_20(model, x, background, seed):
    return estimate_shapley_values(model, x, background, seed) * (
        np.random.default_rng([seed, 1]).random() > 0.05
    )


@conformance.shapley(sampled=True)
def naive_shuffle(model, x, background, seed):
    """Swaps each position with any position, where Fisher and Yates swap with a later one."""
    orders, row_indices = np.tile(np.arange(len(x)), (16, 1)), np.arange(16)
    for position, swap_indices in enumerate(
        np.random.default_rng(seed).integers(len(x), size=(len(x), 16))
    ):
        swapped = orders[row_indices, swap_indices]
        orders[row_indices, swap_indices] = orders[:, position]
        orders[:, position] = swapped
    return compute_mean_gains(orders, model, x, background)


@conformance.shapley(sampled=True)
def sampled_mean_baseline(model, x, background, seed):
    return estimate_shapley_values(model, x, background.mean(axis=0, keepdims=True), seed)


@conformance.shapley(sampled=True)
def ignores_its_seed(model, x, background, seed):
    return estimate_shapley_values(model, x, background, None)


@conformance.shapley(sampled=True, budget="count")
def ignores_its_budget(model, x, background, seed, count=16):
    return estimate_shapley_values(model, x, background, seed)


CORRECT = [one_jump_in_300, five_percent_declared]
FAULTY = [
    five_percent_high,
    five_percent_under_noise,
    two_percent_low,
    loses_one_run_in_20,
    naive_shuffle,
    sampled_mean_baseline,
    ignores_its_seed,
    ignores_its_budget,
]
