"""The exact Shapley values of a user's model, from its own predictions."""

import functools

import numpy as np
from msgspec.structs import replace

from conformance.auditing.case import (
    MODEL_ROUNDING_COUNT,
    compute_output_tolerance,
    predict_case_outputs,
)
from conformance.core.case import select_items
from conformance.core.claims import Claims
from conformance.families.shapley.audit_case import ShapleyAuditCase
from conformance.games.enumeration import exact_shapley
from conformance.models.formulas import Array
from conformance.models.rounding import ROUNDOFF, count_combining_roundings

_MAX_PARTIAL_SUM_FACTOR = 4  # bounds the partial sums of trees, relative to the largest output


def compute_expected_total(case: ShapleyAuditCase) -> Array:
    outputs = predict_case_outputs(case)
    if case.RETURNS_BASE_VALUE:
        return outputs[:1]
    total: Array = outputs[:1] - (
        outputs[1:].mean() if case.base_value is None else case.base_value
    )
    return total


@functools.lru_cache(maxsize=1024)
def compute_expected_values(case: ShapleyAuditCase) -> Array:
    """Return the exact values, or only their total if `case` has no oracle.

    Features that equal the background are dummies, so only the others are enumerated.
    """
    if not case.has_oracle:
        return compute_expected_total(case)
    x, background = case.to_arrays()
    score, features, values = case.score, case.differing_features, np.zeros(case.feature_count)
    if case.has_closed_form:
        slopes = score.sign * np.take(score.model.slopes[score.output], score.column_indices)
        values = slopes * (x - background).mean(axis=0)
    elif features:
        # A score of fewer columns builds the whole rows in batches of bounded size.
        restricted = replace(score, column_indices=select_items(score.column_indices, features))
        values[features] = exact_shapley(restricted, x[features], background[:, features])
    if case.RETURNS_BASE_VALUE:
        return np.append(predict_case_outputs(case)[1:].mean(), values)
    return values


@functools.lru_cache(maxsize=1024)
def compute_value_tolerance(
    case: ShapleyAuditCase, claims: Claims, extra_row_count: int = 0
) -> float:
    """Bound the rounding of one value. `extra_row_count` background rows are not in `case`."""
    model, row_count = case.score.model, case.row_count + extra_row_count
    magnitude = max(
        float(np.abs(predict_case_outputs(case)).max()),
        float(np.abs(compute_expected_values(case)).sum()),
    )
    if not case.reference_rows:  # one output can be near zero while the terms of its sum are not
        magnitude = max(magnitude, model.max_output)
    if model.is_native or not case.reference_rows:
        roundoff = max(ROUNDOFF[model.precision], ROUNDOFF[claims.precision])
        feature_roundings = 4.0 * min(case.feature_count, MODEL_ROUNDING_COUNT)
        roundings = _MAX_PARTIAL_SUM_FACTOR * (model.tree_count + row_count + feature_roundings)
    else:
        roundoff = ROUNDOFF[claims.precision]
        if case.file_tolerance:  # the method that wrote the file did not visit every ordering
            roundings = 4.0 * row_count
        else:
            roundings = count_combining_roundings(case.feature_count, row_count)
    rounding = roundings * roundoff * magnitude + compute_output_tolerance(case)
    return 2 * rounding + case.file_tolerance


def compute_error(case: ShapleyAuditCase, actual: Array, claims: Claims) -> float:
    if case.has_oracle:
        return float(np.abs(actual - compute_expected_values(case)).max())
    return float(np.abs(actual.sum() - compute_expected_total(case)).max()) / len(actual)
