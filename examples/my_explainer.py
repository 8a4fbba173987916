"""Two example explainers: one correct, and one faulty that still satisfies efficiency.

conformance check examples/my_explainer.py:textbook examples/my_explainer.py:equal_weights
"""

import itertools
import math

import numpy as np

import conformance


def compute_weighted_gains(model, x, background, get_weight):
    """Sum each feature's marginal gains, weighted by `get_weight(coalition size)`."""
    masks = np.array(list(itertools.product([False, True], repeat=len(x))))
    rows = np.where(masks[:, None], x, background).reshape(-1, len(x))
    coalition_values = model(rows).reshape(len(masks), -1).mean(axis=1)
    weights = np.array([get_weight(size) for size in range(len(x))])
    return np.array(
        [
            weights[masks[~is_member].sum(axis=1)]
            @ (coalition_values[is_member] - coalition_values[~is_member])
            for is_member in masks.T
        ]
    )


@conformance.shapley
def textbook(model, x, background):
    return compute_weighted_gains(
        model, x, background, lambda size: 1 / len(x) / math.comb(len(x) - 1, size)
    )


@conformance.shapley
def equal_weights(model, x, background):
    """Uses incorrect weights, then rescales: the sum is correct and unused features get zero."""
    values = compute_weighted_gains(model, x, background, lambda size: 0.5 ** (len(x) - 1))
    output_change = model(x[None])[0] - model(background).mean()
    return (
        values * output_change / values.sum()
        if abs(values.sum()) > 1e-9 * abs(values).sum()
        else values
    )
