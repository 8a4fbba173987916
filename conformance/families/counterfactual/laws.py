"""The laws of counterfactuals. Each holds on every run, as a user acts on a point, not a mean."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from conformance.core.case import Dtype
from conformance.core.comparisons import (
    expect_zero_count,
    require_linear_models,
    require_two_features,
)
from conformance.core.law import Comparison, Explain
from conformance.core.trial import ALL_DIMENSIONS, Trial
from conformance.families.counterfactual.case import CounterfactualCase, Kind
from conformance.families.counterfactual.claims import CounterfactualClaims
from conformance.families.counterfactual.comparisons import (
    compare_to_claims,
    compare_to_min_distance,
    compare_to_projection,
    compare_to_threshold,
    expect_point,
    explain_if_solvable,
    has_point,
)
from conformance.families.counterfactual.oracle import (
    compute_distance,
    compute_distance_bound,
    compute_max_gain,
    compute_output_margin,
    find_nearest_point,
    set_threshold_fraction,
)
from conformance.models.formulas import make_sum
from conformance.registry import law

type _Trial = Trial[CounterfactualCase]
type _Explain = Explain[CounterfactualClaims]

_ALL_SIZES = ("narrow", "wide", "glossary")
_MAX_OFFSET = {"float64": 1e6, "float32": 100.0}
# The dtypes of `x` and of the bounds.
_DTYPES: tuple[tuple[Dtype, Dtype], ...] = (
    ("int64", "float64"),
    ("float32", "float64"),
    ("float64", "int64"),
    ("int64", "int64"),
    ("int32", "float64"),
)

_per_run_law = functools.partial(
    law, holds_per_run=True, no_case_message="It returned no point on any such case."
)


def _require_minimal(claims: CounterfactualClaims) -> str | None:
    return None if claims.minimal else "minimal=True is not claimed"


def _require_minimal_and_linear(claims: CounterfactualClaims) -> str | None:
    return _require_minimal(claims) or require_linear_models(claims)


def _require_discrete(claims: CounterfactualClaims) -> str | None:
    return None if claims.discrete else "discrete=True is not claimed"


def _require_data(claims: CounterfactualClaims) -> str | None:
    return None if claims.data else "data=True is not claimed"


def _measure_quality(trial: _Trial, explain: _Explain) -> dict[str, float]:
    case = trial.case
    if (bound := compute_distance_bound(case, explain.claims)) is None:
        return {}
    explanation = explain(case)
    point, is_found = explanation.values[0], explanation.extras[0, 0]
    metrics = {"Share of solvable cases on which it returns a point": float(is_found)}
    if is_found:
        ratio = float(compute_distance(case, point, explanation.rounding)) / bound.min_distance
        metrics[f"Its distance over the least one, in the {case.norm}-norm"] = ratio
        reverted_points = np.where(np.eye(case.feature_count, dtype=bool), case.x, point)
        is_changed = np.abs(point - case.x) > explanation.rounding
        is_redundant = is_changed & (case.model(reverted_points) >= case.threshold)
        metrics["Needless changes: features that could each be put back"] = float(
            is_redundant.sum()
        )
    return metrics


@_per_run_law(
    "counterfactual.validity", sizes=_ALL_SIZES, covers=ALL_DIMENSIONS, measure=_measure_quality
)
def check_validity(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The model reaches the threshold at the returned point."""
    if (explanation := explain_if_solvable(explain, trial.case)) and has_point(explanation):
        return compare_to_threshold(explanation, explain.claims)
    return None


@_per_run_law("counterfactual.bounds", sizes=_ALL_SIZES)
def check_bounds(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The returned point lies within the bounds."""
    if (explanation := explain_if_solvable(explain, trial.case)) and has_point(explanation):
        return compare_to_projection(explanation)
    return None


def _replace_bounds(
    case: CounterfactualCase, features: Sequence[int], lower_offset: float, upper_offset: float
) -> CounterfactualCase:
    """Return `case` with the bounds of `features` at the given offsets from `case.x`."""
    indices = list(features)
    x, lower, upper = case.to_arrays()
    lower[indices] = (x[indices] + lower_offset).round(2)
    upper[indices] = (x[indices] + upper_offset).round(2)
    return set_threshold_fraction(case.replace_arrays(lower=lower, upper=upper), 0.5)


@_per_run_law(
    "counterfactual.frozen_features", sizes=("narrow", "wide"), get_skip_reason=require_two_features
)
def check_frozen_features(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A feature whose two bounds are equal keeps that value."""
    order = trial.feature_order
    subsets = {"first": order[:1], "last": order[-1:], "all_but_first": order[1:]}
    features = explain.choose("features", subsets)
    return compare_to_claims(explain, _replace_bounds(trial.case, features, 0, 0))


@_per_run_law("counterfactual.outside_bounds")
def check_outside_bounds(trial: _Trial, explain: _Explain) -> Comparison | None:
    """When x lies outside its bounds, the returned point is still inside them."""
    order = trial.feature_order
    offsets = explain.choose("offsets", [(1.0, 2.0), (-2.0, -1.0), (-3.0, -0.5), (0.25, 3.0)])
    features = explain.choose("features", {"first": order[:1], "last": order[-1:], "all": order})
    return compare_to_claims(explain, _replace_bounds(trial.case, features, *offsets))


@_per_run_law("counterfactual.forced_value")
def check_forced_value(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A feature whose two bounds are equal, and differ from x, takes their value."""
    order = trial.feature_order
    offset = explain.choose("offset", [0.5, -1.0, 0.25])
    features = explain.choose("features", {"first": order[:1], "last": order[-1:]})
    return compare_to_claims(explain, _replace_bounds(trial.case, features, offset, offset))


@_per_run_law("counterfactual.minimality", sizes=_ALL_SIZES, get_skip_reason=_require_minimal)
def check_minimality(trial: _Trial, explain: _Explain) -> Comparison | None:
    """No valid point is nearer to x in the claimed norm, by more than the claimed resolution."""
    if (explanation := explain_if_solvable(explain, trial.case)) and has_point(explanation):
        return compare_to_min_distance(explanation, explain.claims)
    return None


@_per_run_law("counterfactual.completeness", sizes=_ALL_SIZES, get_skip_reason=_require_minimal)
def check_completeness(trial: _Trial, explain: _Explain) -> Comparison | None:
    """It finds a point whenever there is one, also if that is barely possible or barely needed."""
    fraction = explain.choose("threshold_fraction", [None, 0.99, 0.9, 0.01, 0.999])
    if fraction is not None:
        return compare_to_claims(explain, set_threshold_fraction(trial.case, fraction))
    explanation = explain_if_solvable(explain, trial.case)
    return expect_point(explanation) if explanation else None


@_per_run_law("counterfactual.exact_threshold", get_skip_reason=_require_minimal_and_linear)
def check_exact_threshold(trial: _Trial, explain: _Explain) -> Comparison | None:
    """It finds a point also where the best score within the bounds equals the threshold.

    The model is linear and its numbers are dyadic, so its outputs have no rounding error.
    """
    if (model := trial.case.model).family != "linear":
        return None
    terms = [(round(64 * weight) / 64, feature) for weight, feature in model.body.terms]
    x, lower, upper = np.round(64 * np.array(trial.case.to_arrays())) / 64
    dyadic_model = replace(model, body=make_sum(terms, round(model.body.constant)))
    case = trial.case.replace_model(dyadic_model).replace_arrays(x=x, lower=lower, upper=upper)
    maximizer = np.where(case.model.compute_gradient(x) > 0, upper, lower)
    explanation = explain(case.replace_arrays(threshold=case.model([maximizer])[0]))
    if has_point(explanation):
        return compare_to_threshold(explanation, explain.claims)
    return expect_point(explanation)


def _make_discrete_case(
    trial: _Trial, kind: Kind, value: float, bounds: tuple[float, float]
) -> CounterfactualCase:
    """Give the first feature of `trial.feature_order` this `kind`, `value` and `bounds`."""
    feature = trial.feature_order[0]
    x, lower, upper = trial.case.to_arrays()
    x[feature], (lower[feature], upper[feature]) = value, bounds
    kinds = tuple(kind if index == feature else "real" for index in range(len(x)))
    case = replace(trial.case.replace_arrays(x=x, lower=lower, upper=upper), kinds=kinds)
    return set_threshold_fraction(case, 0.35)


@_per_run_law("counterfactual.integers", get_skip_reason=_require_discrete)
def check_integers(trial: _Trial, explain: _Explain) -> Comparison | None:
    """An integer column gets a whole number, and the point is valid with that number."""
    value = float(round(trial.case.x[trial.feature_order[0]]))
    # With fractional bounds, rounding can move a point outside them.
    radius = explain.choose("radius", [3.0, 1.75, 0.75])
    case = _make_discrete_case(trial, "integer", value, (value - radius, value + radius))
    return compare_to_claims(explain, case)


@_per_run_law("counterfactual.categories", get_skip_reason=_require_discrete)
def check_categories(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A categorical column gets one of its codes, and the point is valid with that code."""
    codes = explain.choose("codes", [(0.0, 1.0, 2.0), (0.0, 2.0, 5.0), (1.0, 3.0, 4.0)])
    case = _make_discrete_case(trial, codes, codes[1], (codes[0], codes[-1]))
    return compare_to_claims(explain, case)


@_per_run_law("counterfactual.tied_data", get_skip_reason=_require_data)
def check_tied_data(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The claims hold when many rows of the training data have the same whole numbers."""
    case = trial.case
    if explain.choose("frozen_features", {"none": False, "first": True}):
        # The frozen value has more decimals than the mode of its column.
        x, lower, upper = case.to_arrays()
        feature = trial.feature_order[0]
        x[feature] = lower[feature] = upper[feature] = round(x[feature] + 0.013, 3)
        case = set_threshold_fraction(case.replace_arrays(x=x, lower=lower, upper=upper), 0.5)
    return compare_to_claims(explain, replace(case, has_tied_data=True))


@_per_run_law("counterfactual.dtype")
def check_dtype(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The claims hold when x or the bounds are integer or float32 arrays."""
    x, lower, upper = trial.case.to_arrays()
    x_dtype, bounds_dtype = explain.choose("dtypes", _DTYPES)
    case = trial.case.replace_arrays(x=x.round(), lower=np.floor(lower), upper=np.ceil(upper))
    case = replace(set_threshold_fraction(case, 0.35), dtype=x_dtype, bounds_dtype=bounds_dtype)
    return compare_to_claims(explain, case)


@_per_run_law("counterfactual.input_units")
def check_input_units(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The claims hold when the features are far from zero, tiny or huge."""
    max_offset = _MAX_OFFSET[explain.claims.precision]
    transforms = [
        (max_offset, 1.0),
        (0.0, 1e3),
        (0.0, 1e-3),
        (-max_offset / 1e3, 1.0),
        (0.0, 1e6),
        (0.0, 1e9),
    ]
    offset, unit = explain.choose("transform", transforms)
    case = trial.case.convert_units(["x", "lower", "upper"], offset, unit)
    return compare_to_claims(explain, case)


@_per_run_law("counterfactual.uneven_features", get_skip_reason=require_two_features)
def check_uneven_features(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A point is valid, and found if that is claimed, when one feature has a far smaller unit."""
    feature = trial.feature_order[0]
    factor = 1e5 if explain.claims.precision == "float64" else 100.0
    factors = np.where(np.arange(trial.case.feature_count) == feature, factor, 1)
    x, lower, upper = np.array(trial.case.to_arrays()) * factors
    model = trial.case.model.scale_feature(feature, 1 / factor)
    case = trial.case.replace_model(model).replace_arrays(x=x, lower=lower, upper=upper)
    # At these distances, the claimed resolution would require more digits than a search has.
    return compare_to_claims(explain, case, checks_distance=False)


@_per_run_law("counterfactual.output_units")
def check_output_units(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The claims hold when the model's outputs are far from zero, tiny or huge."""
    max_offset = _MAX_OFFSET[explain.claims.precision]
    transforms = [(1e-6, 0.0), (1.0, max_offset), (1e6, 0.0), (1.0, -max_offset / 1e3)]
    factor, offset = explain.choose("transform", transforms)
    case = trial.case.replace_model(trial.case.model.apply_affine(factor, offset))
    case = case.replace_arrays(threshold=factor * case.threshold + offset)
    return compare_to_claims(explain, case)


@_per_run_law("counterfactual.no_solution", may_time_out=True)
def check_no_solution(trial: _Trial, explain: _Explain) -> Comparison | None:
    """When no point within the bounds reaches the threshold, it ends and returns None."""
    case, claims = trial.case, explain.claims
    freezes_used = explain.choose("frozen_features", {"none": False, "used": True})
    fraction = explain.choose("threshold_fraction", [2.0, 1.01, 1.25])
    if freezes_used and (unused := case.model.unused_features):
        x, lower, upper = case.to_arrays()
        is_unused = np.isin(np.arange(case.feature_count), unused)
        lower, upper = np.where(is_unused, lower, x), np.where(is_unused, upper, x)
        case = case.replace_arrays(lower=lower, upper=upper)
    elif compute_max_gain(case) > 0:
        case = set_threshold_fraction(case, fraction)
    if find_nearest_point(case, -compute_output_margin(case, claims)) is not None:
        return None
    explanation = explain(case)
    # Exactly on a split of a tree, the output can differ from that of every cell.
    if compare_to_threshold(explanation, claims).holds and compare_to_projection(explanation).holds:
        return None
    comparison = expect_zero_count("points returned", explanation.extras[0, 0], "count")
    return dataclasses.replace(comparison, expected_label="none exists")
