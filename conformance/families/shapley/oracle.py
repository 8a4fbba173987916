"""Exact Shapley values of a generated model with any number of features, and their tolerance."""

import functools
import math

import numpy as np

from conformance.families.shapley.case import ShapleyCase
from conformance.games.coalitions import compute_coalition_values
from conformance.games.enumeration import exact_shapley
from conformance.models.formulas import Array, Formula, Product, Sum, collect_features
from conformance.models.model import Model
from conformance.models.rounding import ROUNDOFF, compute_output_bounds, count_combining_roundings


@functools.lru_cache(maxsize=4096)
def true_values(case: ShapleyCase) -> Array:
    """Return the Shapley values of `case`. The array is cached, and therefore read-only.

    They are the sum of the values of the model's terms. A product of univariate factors has a
    closed form. Any other term is enumerated over its own features, which is exact because the
    rest are dummies.
    """
    x, background = case.to_arrays()
    row_weights = case.compute_row_weights()
    columns = np.vstack([x, background]).T
    values = np.zeros(case.feature_count)
    for weight, term in case.model.body.terms:
        if factors := _evaluate_univariate_factors(term, columns):
            factor_matrix = np.array([*factors.values()])
            values[list(factors)] += weight * _compute_product_values(factor_matrix, row_weights)
        elif features := sorted(collect_features(term)):
            model = Model(case.feature_count, Sum(((weight, term),))).select_features(features)
            values[features] += exact_shapley(
                model, x[features], background[:, features], weights=row_weights
            )
    values.flags.writeable = False
    return values


def _evaluate_univariate_factors(term: Formula, columns: Array) -> dict[int, Array] | None:
    """Return the factor of each feature of `term`, or None if a factor is not univariate."""
    factors: dict[int, Array] = {}
    for factor in term.factors if isinstance(term, Product) else (term,):
        if len(features := collect_features(factor)) != 1:
            return None
        (feature,) = features
        factors[feature] = factors.get(feature, 1.0) * factor.evaluate(columns)
    return factors


def _compute_product_values(factors: Array, row_weights: Array) -> Array:
    """Return the Shapley values of a product of univariate factors, by Owen's integral.

    Row i of `factors` holds factor i at the point (a_i), then at each background row (b_i). Value i
    is (a_i - b_i) times the mean, over t in [0, 1], of the other factors b_j + t*(a_j - b_j).
    """
    at_point, at_rows = factors[:, :1], factors[:, 1:]
    differences = at_point - at_rows
    if len(factors) == 1:
        return np.asarray(differences @ row_weights)
    nodes, node_weights = _compute_quadrature_rule((len(factors) + 1) // 2)
    at_nodes = at_rows[..., None] + differences[..., None] * nodes
    # Dividing the full product by each factor would fail at zero.
    ones = np.ones_like(at_nodes[:1])
    prefix_products = np.cumprod(np.concatenate([ones, at_nodes[:-1]]), axis=0)
    suffix_products = np.cumprod(np.concatenate([ones, at_nodes[:0:-1]]), axis=0)[::-1]
    integrals = (prefix_products * suffix_products) @ node_weights
    values: Array = (differences * integrals) @ row_weights
    return values


@functools.cache
def _compute_quadrature_rule(node_count: int) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes and weights on [0, 1], exact below degree `2 * node_count`."""
    nodes, weights = np.polynomial.legendre.leggauss(node_count)
    return (nodes + 1) / 2, weights / 2


@functools.lru_cache(maxsize=4096)
def compute_rounding_tolerance(case: ShapleyCase, precision: str) -> float:
    """Bound the error of any one value. It is infinite if rounding could cross a discontinuity."""
    tolerance = _compute_error_bound(case, ROUNDOFF[precision])
    if case.x_dtype == "float32" != precision:
        # By NumPy's convention a float32 `x` may get a float32 result. The model's constant does
        # not contribute to the result, so it does not increase the tolerance.
        centered_model = case.model.apply_affine(offset=-case.model.body.constant)
        tolerance += _compute_error_bound(case.replace_model(centered_model), ROUNDOFF["float32"])
    return tolerance


def _compute_error_bound(case: ShapleyCase, roundoff: float) -> float:
    magnitude, evaluation_error, may_cross_discontinuity = compute_output_bounds(
        case.model, np.vstack(case.to_arrays()), roundoff
    )
    term_count = len(case.model.body.terms)
    rounding_count = term_count + count_combining_roundings(case.feature_count, case.row_count)
    if may_cross_discontinuity or rounding_count * roundoff >= 1:
        return math.inf
    summation_error = magnitude * rounding_count * roundoff / (1 - rounding_count * roundoff)
    return 2 * (evaluation_error + summation_error)


def compute_case_coalition_values(case: ShapleyCase) -> Array:
    """Return the coalition table of `case`, as `conformance.games.coalitions` defines it."""
    return compute_coalition_values(case.model, *case.to_arrays(), case.weights)
