"""Exact Shapley explainers, one per algorithm, written from the public contract alone."""

from functools import cache
from itertools import combinations, permutations
from math import comb, factorial

import numpy as np

import conformance

ROWS_PER_CALL = 65_536


def to_float_arrays(x, background):
    return np.asarray(x, dtype=float), np.asarray(background, dtype=float)


def build_coalition_masks(feature_count):
    """Return masks whose row k holds the bits of k, so a coalition's bit pattern is its index."""
    return (np.arange(2**feature_count)[:, None] >> np.arange(feature_count) & 1).astype(bool)


def generate_output_batches(model, x, background, masks):
    """Yield outputs shaped (coalitions, background rows), in batches that bound the memory."""
    x, background = to_float_arrays(x, background)
    batch_size = max(1, ROWS_PER_CALL // len(background))
    for start in range(0, len(masks), batch_size):
        rows = np.where(masks[start : start + batch_size, None], x, background)
        yield np.asarray(model(rows.reshape(-1, len(x)))).reshape(rows.shape[:2])


def compute_centered_coalition_values(model, x, background):
    """Return the value of every coalition minus the value of the empty coalition."""
    batches = generate_output_batches(model, x, background, build_coalition_masks(len(x)))
    coalition_values = np.concatenate([outputs.mean(axis=1) for outputs in batches])
    return coalition_values - coalition_values[0]


def compute_kernel_weights(masks):
    feature_count = masks.shape[1]
    return np.array(
        [
            (feature_count - 1) / (comb(feature_count, size) * size * (feature_count - size))
            for size in masks.sum(axis=1).tolist()
        ]
    )


@conformance.shapley
def subset_formula(model, x, background):
    """Evaluates Shapley's weighted sum over subsets, and caches each coalition value."""
    x, background = to_float_arrays(x, background)
    feature_count = len(x)

    @cache
    def compute_coalition_value(coalition):
        rows = background.copy()
        rows[:, list(coalition)] = x[list(coalition)]
        return float(np.mean(model(rows)))

    values = np.zeros(feature_count)
    for i in range(feature_count):
        others = [j for j in range(feature_count) if j != i]
        for size in range(feature_count):
            gains = (
                compute_coalition_value(subset | {i}) - compute_coalition_value(subset)
                for subset in map(frozenset, combinations(others, size))
            )
            values[i] += sum(gains) / (feature_count * comb(feature_count - 1, size))
    return values


@conformance.shapley(max_features=7)
def all_permutations(model, x, background):
    """Averages the marginal contributions over all permutations of the features."""
    feature_count = len(x)
    coalition_values = compute_centered_coalition_values(model, x, background)
    orders = np.array(list(permutations(range(feature_count))))
    gains = np.diff(coalition_values[np.cumsum(1 << orders, axis=1)], axis=1, prepend=0.0)
    return np.bincount(orders.ravel(), weights=gains.ravel()) / factorial(feature_count)


@conformance.shapley
def constrained_least_squares(model, x, background):
    """Solves the kernel regression by lstsq, with the last value eliminated through efficiency."""
    coalition_values = compute_centered_coalition_values(model, x, background)
    total = coalition_values[-1]
    if len(x) == 1:
        return np.array([total])
    masks = build_coalition_masks(len(x))[1:-1]
    root_weights = np.sqrt(compute_kernel_weights(masks))
    design = masks[:, :-1].astype(float) - masks[:, -1:]
    target = coalition_values[1:-1] - masks[:, -1] * total
    leading_values = np.linalg.lstsq(
        design * root_weights[:, None], target * root_weights, rcond=None
    )[0]
    return np.append(leading_values, total - leading_values.sum())


@conformance.shapley
def kkt_system(model, x, background):
    """Solves the kernel regression's normal equations, bordered by a multiplier for efficiency."""
    feature_count = len(x)
    coalition_values = compute_centered_coalition_values(model, x, background)
    masks = build_coalition_masks(feature_count)[1:-1]
    weighted = masks.T * compute_kernel_weights(masks)
    system = np.block(
        [
            [weighted @ masks, np.ones((feature_count, 1))],
            [np.ones((1, feature_count)), np.zeros((1, 1))],
        ]
    )
    return np.linalg.solve(
        system, np.append(weighted @ coalition_values[1:-1], coalition_values[-1])
    )[:feature_count]


@conformance.shapley
def moebius_transform(model, x, background):
    """Splits each Harsanyi dividend, from the fast Moebius transform, equally among its members."""
    dividends = compute_centered_coalition_values(model, x, background)
    for i in range(len(x)):
        pairs = dividends.reshape(-1, 2, 2**i)
        pairs[:, 1] -= pairs[:, 0]
    masks = build_coalition_masks(len(x))[1:]
    return (dividends[1:] / masks.sum(axis=1)) @ masks


@conformance.shapley
def multilinear_extension(model, x, background):
    """Evaluates Owen's integral of the multilinear extension's gradient along the diagonal."""
    feature_count = len(x)
    coalition_values = compute_centered_coalition_values(model, x, background)
    cube = coalition_values.reshape((2,) * feature_count, order="F")
    # The integrand has degree feature_count - 1, so this many Gauss-Legendre nodes are exact.
    nodes, weights = np.polynomial.legendre.leggauss(feature_count // 2 + 1)
    values = np.zeros(feature_count)
    for i in range(feature_count):
        for t, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            slope = np.diff(cube, axis=i).squeeze(axis=i)
            while slope.ndim:
                slope = (1 - t) * slope[0] + t * slope[1]
            values[i] += weight * slope
    return values


@conformance.shapley
def hart_mas_colell_potential(model, x, background):
    """Each value is the drop in potential when its feature leaves the grand coalition."""
    coalition_values = compute_centered_coalition_values(model, x, background).tolist()
    bits = [1 << i for i in range(len(x))]
    potential = [0.0]
    for coalition in range(1, len(coalition_values)):
        subset_potentials = [potential[coalition ^ bit] for bit in bits if coalition & bit]
        potential.append(
            (coalition_values[coalition] + sum(subset_potentials)) / len(subset_potentials)
        )
    return [potential[-1] - potential[-1 - bit] for bit in bits]


@conformance.shapley(precision="float32")
def single_precision(model, x, background):
    """Uses one signed coefficient per coalition and feature, and averages and sums in float32."""
    feature_count = len(x)
    masks = build_coalition_masks(feature_count)
    # Centring comes before the cast, or a large offset would consume all 24 bits.
    base_value = np.mean(model(np.array(background, dtype=float)))
    batches = generate_output_batches(model, x, background, masks)
    coalition_values = np.concatenate(
        [(outputs - base_value).astype(np.float32).mean(axis=1) for outputs in batches]
    )
    weights = np.array(
        [1 / (feature_count * comb(feature_count - 1, size)) for size in range(feature_count)]
        + [0],
        dtype=np.float32,
    )
    sizes = masks.sum(axis=1)
    terms = np.where(masks.T, weights[sizes - 1], -weights[sizes]) * coalition_values
    # NumPy sums pairwise only along a contiguous axis.
    return np.ascontiguousarray(terms).sum(axis=1)


@conformance.shapley(models=["linear"], max_features=200)
def probed_linear_weights(model, x, background):
    """Recovers each weight from one probe, then multiplies by x minus the background mean."""
    x, background = to_float_arrays(x, background)
    feature_count = len(x)
    differences = x - background
    # A step to the farthest background value suits the feature's scale, where a fixed one may not.
    farthest = background[np.abs(differences).argmax(axis=0), np.arange(feature_count)]
    outputs = model(np.vstack([x, np.where(np.eye(feature_count, dtype=bool), farthest, x)]))
    steps = x - farthest
    weights = np.divide(
        outputs[0] - outputs[1:], steps, out=np.zeros(feature_count), where=steps != 0
    )
    return weights * differences.mean(axis=0)


@conformance.shapley(models=["linear", "additive"], max_features=200)
def additive_main_effects(model, x, background):
    """Without interactions, a feature's value is its gain on joining the empty coalition."""
    feature_count = len(x)
    masks = np.eye(feature_count + 1, feature_count, k=-1, dtype=bool)
    outputs = np.concatenate(list(generate_output_batches(model, x, background, masks)))
    return (outputs[1:] - outputs[0]).mean(axis=1)


CORRECT = [
    subset_formula,
    all_permutations,
    constrained_least_squares,
    kkt_system,
    moebius_transform,
    multilinear_extension,
    hart_mas_colell_potential,
    single_precision,
    probed_linear_weights,
    additive_main_effects,
]
