"""The laws of Shapley values of fitted library models. The model's predictions are the oracle.

A law about special input fails only if the same model is explained correctly on ordinary input.
"""

import functools
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from conformance.core.case import Dtype
from conformance.core.common_laws import check_answers
from conformance.core.comparisons import compare_to_transpose, compare_to_zero, require_two_features
from conformance.core.law import Comparison, Explain, Explanation
from conformance.core.trial import ALL_DIMENSIONS, Trial
from conformance.families.native.case import NativeCase
from conformance.families.native.claims import MIN_LONG_PATH_FEATURES, NativeClaims
from conformance.families.native.oracle import (
    Bracket,
    compute_output_extent,
    compute_totals,
    find_split_thresholds,
    is_valid_case,
    predict_case_rows,
)
from conformance.registry import law

_Trial = Trial[NativeCase]
_Explain = Explain[NativeClaims]

_MODEL_SIZES = ("narrow", "options")
# The dtypes of x and of the background.
_DTYPE_PAIRS: list[tuple[Dtype, Dtype]] = [
    ("float32", "float32"),
    ("int64", "int64"),
    ("int32", "int32"),
    ("int64", "float64"),
    ("float64", "int64"),
]
# The side of a threshold (0 is below), and the set from which the nearest number on it is taken.
_THRESHOLD_POSITIONS = [
    (0, "round"),
    (1, "float32"),
    (0, "float32"),
    (1, "float64"),
    (0, "float64"),
]

_special_input_law = functools.partial(
    law,
    defers_to="values",
    no_case_message="No model was both accepted and explained rightly on ordinary input.",
)


def _compare_values(explanation: Explanation[NativeCase]) -> Comparison:
    expected = explanation.expected[1:]
    return Comparison(
        actual=explanation.values[:, 1:],
        expected=expected,
        expected_label="by enumeration",
        tolerance=explanation.rounding,
        scale=float(np.abs(expected).max()),
        labels=explanation.case.labels[1:],
    )


def _compare_total(explanation: Explanation[NativeCase]) -> Comparison:
    case = explanation.case
    _, output_range = compute_output_extent(case)
    return Comparison(
        actual=compute_totals(case, explanation.values),
        actual_label="base value + values",
        expected=predict_case_rows(case)[:1],
        expected_label="the model's prediction",
        tolerance=(case.feature_count + 1) * explanation.rounding,
        scale=output_range,
        labels=["total"],
    )


law(
    "native.answers",
    sizes=(*_MODEL_SIZES, "wide", "tall", "large"),
    holds_per_run=True,
    reports_errors=True,
)(check_answers)


@law(
    "native.values",
    sizes=(*_MODEL_SIZES, "tall", "large"),
    covers=ALL_DIMENSIONS,
    max_float32_tolerance=0.1,
)
def check_values(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The values are those of the claimed game, played with the model's own predictions."""
    return _compare_values(explain(trial.case)) if trial.case.has_known_values else None


@law("native.base_value", sizes=(*_MODEL_SIZES, "tall", "large"))
def check_base_value(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The base value is the mean prediction over the background, or over the training rows."""
    if not trial.case.has_known_values:
        return None
    explanation = explain(trial.case)
    return Comparison(
        actual=explanation.values[:, :1],
        expected=explanation.expected[:1],
        expected_label="mean prediction",
        tolerance=explanation.rounding,
        scale=explanation.scale,
        labels=["base"],
    )


@law("native.efficiency", sizes=_MODEL_SIZES)
def check_efficiency(trial: _Trial, explain: _Explain) -> Comparison:
    """The base value and the values add up to the model's prediction."""
    return _compare_total(explain(trial.case))


def _require_trees(claims: NativeClaims) -> str | None:
    return "no tree model is claimed" if claims.models == ("sklearn_linear",) else None


@law(
    "native.dummy",
    sizes=_MODEL_SIZES,
    get_skip_reason=lambda claims: require_two_features(claims) or _require_trees(claims),
)
def check_dummy(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A feature that was constant in training, and so is in no tree, gets zero."""
    case = trial.case
    is_constant = np.array([len(set(column)) == 1 for column in zip(*case.spec.X, strict=True)])
    if not is_constant.any() or case.spec.kind == "sklearn_linear":
        return None
    is_zero = is_constant[:, None] | is_constant if case.off_diagonal else is_constant
    columns = (1 + np.flatnonzero(is_zero)).tolist()  # column 0 is the base value
    return compare_to_zero(explain(case), columns, "in no tree")


def _require_interactions(claims: NativeClaims) -> str | None:
    return None if claims.off_diagonal else "off_diagonal is not claimed"


@law("native.symmetry", sizes=_MODEL_SIZES, get_skip_reason=_require_interactions)
def check_symmetry(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The interaction of i with j is that of j with i."""
    explanation = explain(trial.case)
    return compare_to_transpose(explanation, explanation.values[:, 1:])


def _compare_special_case(
    explain: _Explain, base_case: NativeCase, special_case: NativeCase
) -> Comparison | None:
    """Compare `special_case` with the oracle, ignoring a comparison that `base_case` also fails."""
    explanation = explain(special_case)
    comparators: list[Callable[[Explanation[NativeCase]], Comparison]] = [_compare_total]
    if base_case.has_known_values:
        comparators.insert(0, _compare_values)
    explain_base = functools.cache(lambda: explain(base_case))
    comparisons = [
        comparison
        for compare in comparators
        if (comparison := compare(explanation)).holds or compare(explain_base()).holds
    ]
    return min(comparisons, key=lambda comparison: comparison.holds, default=None)


def _find_brackets(trial: _Trial, explain: _Explain) -> dict[int, Bracket]:
    case = trial.case
    if case.spec.requires_integers or case.spec.kind == "sklearn_linear" or not is_valid_case(case):
        return {}
    _, spacing = explain.choose("position", _THRESHOLD_POSITIONS)
    precision = "float32" if spacing == "float32" else explain.claims.precision
    return find_split_thresholds(case, precision)


@_special_input_law(
    "native.thresholds",
    sizes=_MODEL_SIZES,
    get_skip_reason=_require_trees,
    input_description="a value at a split",
    prepare=_find_brackets,
)
def check_thresholds(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A value on a split's threshold, or next to it, goes the way that the model sends it."""
    if not (brackets := _find_brackets(trial, explain)):
        return None
    side, spacing = explain.choose("position", _THRESHOLD_POSITIONS)
    x, background = trial.case.to_arrays()
    for feature, bracket in brackets.items():
        x[feature] = float(f"{bracket[side]:.6g}") if spacing == "round" else bracket[side]
        background[1:2, feature] = bracket[1 - side]
    # The oracle must see the same number as an explainer that rounds to its claimed precision.
    x[list(brackets)] = x[list(brackets)].astype(explain.claims.precision)
    return _compare_special_case(explain, trial.case, trial.case.replace_inputs(x, background))


def _require_missing_values(claims: NativeClaims) -> str | None:
    if {*claims.list_models()} <= {"sklearn_boosting", "sklearn_linear"}:
        return "no claimed model accepts NaN"
    return None if claims.missing else "missing=True is not claimed"


@_special_input_law(
    "native.missing_values",
    sizes=_MODEL_SIZES,
    get_skip_reason=_require_missing_values,
    input_description="a missing value",
)
def check_missing_values(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A NaN goes the way that the model sends it, whether or not the training rows had any."""
    case = trial.case
    if case.spec.requires_integers:
        return None
    x, background = case.to_arrays()
    location = explain.choose("location", ["one", "all", "background"])
    row = background[0] if location == "background" and case.background else x
    row[list(trial.feature_order[:1] if location == "one" else trial.feature_order)] = np.nan
    return _compare_special_case(explain, case, case.replace_inputs(x, background))


def _require_categories(claims: NativeClaims) -> str | None:
    kinds = {"sklearn_histogram", "xgboost", "lightgbm"}
    if claims.integer_codes:
        kinds.add("catboost")
    if kinds.isdisjoint(claims.list_models()):
        return "no claimed model takes categories in every release"
    return None


@_special_input_law(
    "native.new_categories",
    sizes=_MODEL_SIZES,
    get_skip_reason=_require_categories,
    input_description="a new category",
)
def check_new_categories(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A category that the training rows lacked goes the way that the model sends it."""
    case = trial.case
    if not (columns := list(case.spec.categorical)):
        return None
    x, background = case.to_arrays()
    training_codes = set(case.spec.training_rows[:, columns].ravel().tolist())
    min_code = explain.choose("min_code", [0, 32, 64])
    x[columns] = next(code for code in range(min_code, 200) if code not in training_codes)
    return _compare_special_case(explain, case, case.replace_inputs(x, background))


@_special_input_law("native.dtype", input_description="an integer or float32 array")
def check_dtype(trial: _Trial, explain: _Explain) -> Comparison | None:
    """Integer and float32 arrays give the values that their numbers give in float64."""
    case = trial.case
    x_dtype, background_dtype = explain.choose("dtypes", _DTYPE_PAIRS)
    x, background = case.to_arrays()
    if case.spec.requires_integers or np.isnan(np.vstack([x, background])).any():
        return None
    # A float64 array gets numbers that the other array's dtype cannot represent.
    fractions = np.where(np.isin(np.arange(case.feature_count), case.spec.categorical), 0.0, 0.75)
    base_case = case.replace_inputs(
        x + fractions if x_dtype == "float64" else x.astype(x_dtype),
        background + fractions
        if background_dtype == "float64"
        else background.astype(background_dtype),
    )
    special_case = replace(
        base_case,
        dtype=x_dtype,
        background_dtype=background_dtype if background_dtype != x_dtype else None,
    )
    return _compare_special_case(explain, base_case, special_case)


def _require_long_paths(claims: NativeClaims) -> str | None:
    if claims.max_features < MIN_LONG_PATH_FEATURES:
        return f"max_features is below {MIN_LONG_PATH_FEATURES}"
    if {*claims.list_models()} <= {"catboost", "sklearn_linear"}:
        return "no claimed model grows trees that deep"
    return None


@law(
    "native.long_paths",
    sizes=("wide",),
    get_skip_reason=_require_long_paths,
    max_float32_tolerance=0.1,
)
def check_long_paths(trial: _Trial, explain: _Explain) -> Comparison:
    """The total stays right where one path of a tree splits on dozens of features."""
    return _compare_total(explain(trial.case))
