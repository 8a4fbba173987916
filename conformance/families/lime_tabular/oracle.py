"""The fit to which tabular LIME converges as its number of samples grows.

LIME draws the columns independently, and its kernel is a product over columns. So the weighted
samples are again independent by column, and each weight is a regression on its own column.
"""

import functools
from typing import NamedTuple

import numpy as np

from conformance.families.lime_tabular.case import TableCase
from conformance.families.lime_tabular.claims import LimeTabularClaims
from conformance.families.lime_tabular.sampling import (
    DEFAULT_NODE_COUNT,
    ColumnDistribution,
    build_column_distributions,
)
from conformance.models.formulas import Array, Product, collect_features
from conformance.models.rounding import compute_output_error


class LimitFit(NamedTuple):
    weights: Array
    prediction: float
    # The shifts that a unit ridge and the sample at x cause, times the number of samples.
    weight_shifts: Array
    prediction_shift: float


def list_column_distributions(
    case: TableCase, node_count: int = DEFAULT_NODE_COUNT
) -> list[ColumnDistribution]:
    x, data, classes = map(np.array, (case.x, case.data, case.classes))
    config = case.effective_config
    return list(build_column_distributions(x, data, case.categorical, config, classes, node_count))


@functools.lru_cache(maxsize=4096)
def compute_limit_fit(case: TableCase, node_count: int = DEFAULT_NODE_COUNT) -> LimitFit | None:
    """Return the fit, or None if it is not unique.

    The model must be a sum of products of one-feature factors.
    """
    columns = list_column_distributions(case, node_count)
    kernel_width = case.effective_config.get_kernel_width(case.feature_count)
    kernel_weights = [
        column.probabilities * np.exp(-(((column.codes - column.x_code) / kernel_width) ** 2) / 2)
        for column in columns
    ]
    mass = float(np.prod([weights.sum() for weights in kernel_weights]))
    # The bins of a column that the model does not read change no weight.
    has_unique_bins = all(columns[j].has_unique_bins for j in collect_features(case.model.body))
    if not (mass and has_unique_bins and all(np.ptp(column.codes) for column in columns)):
        return None
    probabilities = [weights / weights.sum() for weights in kernel_weights]
    weighted_columns = list(zip(columns, probabilities, strict=True))
    centered = [column.codes - p @ column.codes for column, p in weighted_columns]
    variances = np.array([p @ codes**2 for codes, p in zip(centered, probabilities, strict=True)])
    leverage = np.array([column.x_code - p @ column.codes for column, p in weighted_columns])

    mean_output, covariances = case.model.body.constant, np.zeros(case.feature_count)
    grid = [column.values for column in columns]
    for coefficient, term in case.model.body.terms:
        factors: dict[int, Array] = {}
        for factor in term.factors if isinstance(term, Product) else (term,):
            (j,) = collect_features(factor)
            factors[j] = factors.get(j, 1.0) * factor.evaluate(grid)  # type: ignore[arg-type]
        means = {j: float(probabilities[j] @ values) for j, values in factors.items()}
        mean_output += coefficient * float(np.prod([*means.values()]))
        for j, values in factors.items():
            other_means = np.prod([mean for k, mean in means.items() if k != j])
            covariance = probabilities[j] * centered[j] @ (values - means[j])
            covariances[j] += coefficient * other_means * covariance

    weights = covariances / variances
    prediction = mean_output + float(weights @ leverage)
    residual = abs(float(case.model([case.x])[0]) - prediction)
    weight_shifts = (np.abs(weights) + residual * np.abs(leverage)) / (mass * variances)
    return LimitFit(
        weights=weights,
        prediction=prediction,
        weight_shifts=weight_shifts,
        prediction_shift=residual / mass + float(weight_shifts @ np.abs(leverage)),
    )


def compute_expected_weights(case: TableCase) -> Array:
    fit = compute_limit_fit(case)
    return np.zeros(case.feature_count) if fit is None else fit.weights


@functools.lru_cache(maxsize=4096)
def compute_weight_tolerance(case: TableCase, claims: LimeTabularClaims) -> float:
    """Allow for a unit ridge, the sample at x, the oracle's quadrature error, and rounding."""
    fit, coarse_fit = compute_limit_fit(case), compute_limit_fit(case, DEFAULT_NODE_COUNT // 2)
    if fit is None or coarse_fit is None:
        return np.inf
    shift = float(fit.weight_shifts.max()) / claims.samples
    quadrature_error = float(np.abs(fit.weights - coarse_fit.weights).max())
    return shift + quadrature_error + compute_weight_rounding(case, claims)


def compute_weight_rounding(case: TableCase, claims: LimeTabularClaims) -> float:
    """Divide the outputs' error by a code's deviation, which is above `1 / row_count`."""
    output_error = compute_output_error(case.model, np.array(case.data), case.get_precision(claims))
    return case.row_count * output_error
