"""The reference explainer: a least-squares fit under a Gaussian kernel."""

import functools
import math

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.typing import ArrayLike

from conformance.games.enumeration import BatchModel
from conformance.models.formulas import Array

MAX_FEATURES = 13
MAX_NODES = 40  # for each feature
_MIN_NODES = 3
_TARGET_GRID_SIZE = 4096


def gaussian_surrogate(model: BatchModel, x: ArrayLike, width: float) -> tuple[float, Array]:
    """Return the intercept and the slopes of the least-squares fit to `model` around `x`.

    The weights are a Gaussian with standard deviation `width`. The fit uses Gauss-Hermite
    quadrature on a grid with at least three nodes for each feature.
    """
    point = np.asarray(x, dtype=np.float64)
    if point.ndim != 1 or not 1 <= len(point) <= MAX_FEATURES:
        raise ValueError(f"x has shape {point.shape}; it must have 1 to {MAX_FEATURES} features")
    if not 0 < width < math.inf:
        raise ValueError(f"width={width!r} must be positive and finite")
    feature_count = len(point)
    node_count = min(max(int(_TARGET_GRID_SIZE ** (1 / feature_count)), _MIN_NODES), MAX_NODES)
    nodes, node_weights = compute_quadrature_rule(node_count)
    grid = np.indices((node_count,) * feature_count).reshape(feature_count, -1)
    offsets, weights = nodes[grid], node_weights[grid].prod(axis=0)
    outputs = np.reshape(model(point + width * offsets.T), len(weights))
    mean_output = float(np.sum(weights * outputs))
    slopes = (offsets * (weights * (outputs - mean_output))).sum(axis=1) / width
    return mean_output - float(slopes @ point), slopes


@functools.cache
def compute_quadrature_rule(node_count: int) -> tuple[Array, Array]:
    """Return the Gauss-Hermite nodes and weights of the standard normal distribution."""
    nodes, weights = hermegauss(node_count)
    return nodes, weights / weights.sum()
