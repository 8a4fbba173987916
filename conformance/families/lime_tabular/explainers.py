"""The reference explainer for tabular LIME, with no ridge penalty and no feature selection."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from conformance.families.lime_tabular.case import LimeConfig
from conformance.families.lime_tabular.sampling import build_column_distributions
from conformance.games.enumeration import BatchModel
from conformance.models.formulas import Array


def tabular_lime(
    model: BatchModel,
    x: ArrayLike,
    data: ArrayLike,
    categorical: Sequence[int] = (),
    *,
    bins: Literal["quartile", "decile"] | None = "quartile",
    kernel_width: float | None = None,
    samples: int = 5000,
    seed: int | None = None,
) -> tuple[float, Array, float]:
    """Return the intercept, the weights and the local prediction.

    A weight belongs to being in x's bin or category, or with `bins=None` to one standard deviation.
    """
    point, table = np.asarray(x, dtype=np.float64), np.asarray(data, dtype=np.float64)
    if table.ndim != 2 or table.shape[1:] != point.shape:
        raise ValueError(
            f"x and data must have shapes (d,) and (m, d), not {point.shape} and {table.shape}"
        )
    for name, values in (("x", point), ("data", table)):
        if not np.isfinite(values).all():
            raise ValueError(f"{name} must be finite, but has {values[~np.isfinite(values)][0]}")
    if bins not in ("quartile", "decile", None):
        raise ValueError(f"bins must be 'quartile', 'decile' or None, not {bins!r}")
    config, rng = LimeConfig(bins=bins, kernel_width=kernel_width), np.random.default_rng(seed)
    columns = list(build_column_distributions(point, table, categorical, config, np.empty(0)))
    inputs, codes = np.empty((len(point), samples)), np.empty((len(point), samples))
    for feature, column in enumerate(columns):
        counts = rng.multinomial(samples, column.probabilities)
        indices = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        inputs[feature], codes[feature] = column.values[indices], column.codes[indices]
    x_codes = np.array([column.x_code for column in columns])
    square_distances = np.square(codes.T - x_codes).sum(axis=1)
    sample_weights = np.exp(-square_distances / config.get_kernel_width(len(point)) ** 2 / 2)
    return fit_surrogate(codes.T, model(inputs.T), sample_weights, x_codes)


def fit_surrogate(
    codes: Array, outputs: ArrayLike, sample_weights: Array, x_codes: Array
) -> tuple[float, Array, float]:
    """Return the intercept, the weights and the value at `x_codes` of a weighted linear fit."""
    probabilities, targets = sample_weights / sample_weights.sum(), np.ravel(outputs)
    mean_codes, mean_target = probabilities @ codes, float(probabilities @ targets)
    centered = codes - mean_codes
    weighted = centered.T * probabilities
    weights = np.linalg.lstsq(weighted @ centered, weighted @ (targets - mean_target))[0]
    intercept = mean_target - float(weights @ mean_codes)
    return intercept, weights, intercept + float(weights @ x_codes)
