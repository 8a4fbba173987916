"""The expected slopes of a local linear fit, and their tolerances.

docs/verdicts.md derives the tolerances.
"""

import functools

import numpy as np

from conformance.families.surrogate.case import SurrogateCase
from conformance.families.surrogate.claims import SurrogateClaims
from conformance.families.surrogate.explainers import (
    MAX_NODES,
    compute_quadrature_rule,
    gaussian_surrogate,
)
from conformance.models.formulas import (
    Apply,
    Array,
    Feature,
    Formula,
    Product,
    Sum,
    collect_features,
)
from conformance.models.model import Model
from conformance.models.rounding import SQRT_ROUNDOFF_TOLERANCE, compute_output_error

# These define "within about `width`": the distance of a fit's points from x, in widths, and the
# factor by which the fit may amplify an error in the model's outputs.
_MAX_DISTANCE = 4
_MIN_DISTANCE = {"float64": 1e-5, "float32": 0.5}
_MAX_AMPLIFICATION = 8
_MOMENT_ERROR = 0.01  # a Gaussian kernel truncated at four standard deviations has 0.6%
# The largest absolute derivative of each link, for the orders 0 to 5.
_DERIVATIVE_BOUNDS = {"sin": (1, 1, 1, 1, 1, 1), "tanh": (1, 1, 0.77, 2, 4.09, 16)}
_ORDERS = np.arange(6)
_MAX_RADIUS_REDUCTIONS = 12


@functools.lru_cache(maxsize=4096)
def compute_expected_values(case: SurrogateCase) -> Array:
    if case.is_smoothed:
        return compute_smoothed_gradient(case.model, np.array(case.x), case.radius)
    return np.append(case.model.compute_gradient(case.x), 0.0)


def compute_smoothed_gradient(model: Model, x: Array, radius: float) -> Array:
    """Return the mean gradient under the Gaussian. By Stein's lemma it equals the fit's slopes."""
    slopes = np.zeros(model.feature_count)
    for weight, term in model.body.terms:
        term_model = Model(model.feature_count, Sum(((weight, term),)))
        if isinstance(term, Apply):  # the term varies along one direction only
            direction = Model(model.feature_count, Sum(((1.0, term.argument),))).compute_gradient(x)
            direction /= np.linalg.norm(direction)
            nodes, node_weights = compute_quadrature_rule(MAX_NODES)
            outputs = term_model(x + radius * nodes[:, None] * direction)
            slopes += direction * (node_weights * nodes @ outputs) / radius
        else:
            features = sorted(collect_features(term))
            restricted_model = term_model.select_features(features)
            slopes[features] += gaussian_surrogate(restricted_model, x[features], radius)[1]
    return slopes


def compute_taylor_bounds(case: SurrogateCase) -> Array:
    """Bound the sum of the absolute Taylor coefficients at `case.x`, for each order up to 5.

    The models are sums of polynomials of degree 4 or less, and of links of affine functions.
    """
    x = np.array(case.x)

    def compute_bounds(formula: Formula) -> Array:
        bounds: Array
        match formula:
            case Feature():
                bounds = (_ORDERS == 1).astype(np.float64)
            case Sum():
                terms = (abs(weight) * compute_bounds(term) for weight, term in formula.terms)
                bounds = sum(terms, np.zeros(len(_ORDERS)))
            case Product():
                factors = map(compute_bounds, formula.factors)
                bounds = functools.reduce(np.convolve, factors)[: len(_ORDERS)]
            case Apply():
                powers = compute_bounds(formula.argument)[1] ** _ORDERS
                bounds = powers * _DERIVATIVE_BOUNDS[formula.link] / np.cumprod(_ORDERS.clip(1))
        bounds[0] = abs(formula.evaluate(x))
        return bounds

    return compute_bounds(case.model.body)


def compute_remainder_bound(case: SurrogateCase, distance: float) -> float:
    """Bound the model's deviation from its tangent while no feature moves more than `distance`."""
    return float(compute_taylor_bounds(case)[2:5] @ distance ** _ORDERS[2:5])


def compute_smoothing_bound(case: SurrogateCase) -> float:
    """Bound the contribution of the third derivatives to a slope under the Gaussian."""
    return 3 * float(compute_taylor_bounds(case)[3]) * case.radius**2


@functools.lru_cache(maxsize=4096)
def compute_slope_rounding(case: SurrogateCase, claims: SurrogateClaims) -> float:
    """Bound the rounding error of a fit whose points lie about one width from `case.x`."""
    box = np.add.outer([-_MAX_DISTANCE * case.radius, _MAX_DISTANCE * case.radius], case.x)
    output_error = compute_output_error(case.model, box, case.get_precision(claims))
    return _MAX_AMPLIFICATION * output_error / case.radius


@functools.lru_cache(maxsize=4096)
def compute_slope_tolerance(case: SurrogateCase, claims: SurrogateClaims) -> float:
    bounds = compute_taylor_bounds(case)
    rounding = compute_slope_rounding(case, claims) / _MIN_DISTANCE[case.get_precision(claims)]
    if case.is_smoothed:
        # A quadrature need not match the Gaussian's sixth moment, which is 15.
        fifth_order_error = 2 * 15 * bounds[5] * case.radius**4
        kernel_error = _MOMENT_ERROR * compute_smoothing_bound(case) + fifth_order_error
    else:
        distance = _MAX_DISTANCE * case.radius
        kernel_error = _MAX_AMPLIFICATION * compute_remainder_bound(case, distance) / distance
    return float(kernel_error + rounding + SQRT_ROUNDOFF_TOLERANCE * bounds[1])


def reduce_radius(case: SurrogateCase, claims: SurrogateClaims, divisor: int = 10) -> SurrogateCase:
    """Divide `case.radius` by `divisor` until the tolerance is small or stops decreasing."""
    relative_tolerance = 0.008 if case.is_smoothed else 0.002
    for _ in range(_MAX_RADIUS_REDUCTIONS):
        tolerance = compute_slope_tolerance(case, claims)
        scale = np.abs(compute_expected_values(case)).max()
        # The bias of a fit on n samples is a multiple of 1/n of the smoothing, so keep that small.
        is_biased = (
            case.is_smoothed and claims.sampled and compute_smoothing_bound(case) > scale / 4
        )
        reduced_case = case.replace_arrays(radius=float(f"{case.radius / divisor:.12g}"))
        if not is_biased and (
            tolerance <= relative_tolerance * scale
            or compute_slope_tolerance(reduced_case, claims) > tolerance
        ):
            break
        case = reduced_case
    return case
