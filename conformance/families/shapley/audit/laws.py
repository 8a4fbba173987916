"""The Shapley laws that need only a model's predictions, on the rows of a user's table."""

import dataclasses
from typing import Any

import numpy as np
from msgspec.structs import replace

from conformance.auditing.case import predict_case_outputs
from conformance.core.case import select_items
from conformance.core.comparisons import compare_to_zero
from conformance.core.law import Comparison, Explain, NoOracleError
from conformance.core.trial import Trial
from conformance.families.shapley.audit.oracle import compute_expected_total
from conformance.families.shapley.audit_case import ShapleyAuditCase
from conformance.registry import law

SIZES = ("narrow", "tall", "wide")

# The audit of native explainers registers the same checks with these options.
MISSINGNESS_OPTIONS: dict[str, Any] = {
    "no_case_message": "No row's prediction differed clearly enough from its background's."
}
EFFICIENCY_OPTIONS = MISSINGNESS_OPTIONS | {"sizes": SIZES}
VALUES_OPTIONS = EFFICIENCY_OPTIONS | {"covers": ("rows",), "max_float32_tolerance": 0.1}


@law("audit_shapley.values", **VALUES_OPTIONS)
def check_values(trial: Trial[ShapleyAuditCase], explain: Explain[Any]) -> Comparison:
    """The values are the Shapley values of your model over the whole background."""
    case = trial.case
    if not case.has_oracle:
        raise NoOracleError(case.describe_missing_oracle())
    explanation = explain(case)
    actual = explanation.values[:, -case.feature_count :]
    expected = explanation.expected[-case.feature_count :]
    scale = float(np.abs(expected).max())
    tolerance = explanation.rounding + explanation.allowed_bias * scale
    # Omit the columns that are zero on both sides, as there may be hundreds. A sampled explainer
    # keeps all, since its columns must not depend on the runs.
    is_nonzero = (np.abs(actual).max(axis=0) > tolerance) | (expected != 0)
    keeps_all = explain.claims.sampled or not is_nonzero.any()
    columns = np.flatnonzero(is_nonzero | keeps_all).tolist()
    return Comparison(
        actual=actual[:, columns],
        expected=expected[columns],
        expected_label="exact",
        tolerance=tolerance,
        scale=scale,
        labels=select_items(case.feature_names, columns),
    )


@law("audit_shapley.efficiency", **EFFICIENCY_OPTIONS)
def check_efficiency(trial: Trial[ShapleyAuditCase], explain: Explain[Any]) -> Comparison | None:
    """The values add up to the prediction minus the base value."""
    case = trial.case
    if explain.claims.sampled and not case.has_oracle:
        return None  # the allowed bias is a fraction of the largest value, which is unknown
    explanation = explain(case)
    # Without an oracle, the sum of a file's values gets the arithmetic tolerance of one value.
    # It always gets the file's tolerance for each value.
    is_file_total = bool(case.file_tolerance) and not case.has_oracle
    term_count = 1 if is_file_total else len(case.differing_features) + 1
    tolerance = (
        term_count * (explanation.tolerance - case.file_tolerance)
        + case.feature_count * case.file_tolerance
        + case.base_tolerance
    )
    return Comparison(
        actual=explanation.values.sum(axis=1, keepdims=True),
        actual_label="sum returned",
        expected=compute_expected_total(case),
        expected_label="by the model",
        tolerance=tolerance,
        scale=explanation.scale,
        labels=["sum"],
    )


@law("audit_shapley.missingness", **MISSINGNESS_OPTIONS)
def check_missingness(trial: Trial[ShapleyAuditCase], explain: Explain[Any]) -> Comparison | None:
    """A feature that has the same value in the row and in every background row gets zero."""
    case = trial.case
    if not case.differing_features:
        return None
    feature = next(index for index in trial.feature_order if index in case.differing_features)
    background = tuple(
        (*row[:feature], case.x[feature], *row[feature + 1 :]) for row in case.reference_rows
    )
    explanation = explain(replace(case, reference_rows=background))
    column = feature + 1 if case.RETURNS_BASE_VALUE else feature
    comparison = compare_to_zero(explanation, [column], "same as in the background")
    output_range = float(np.ptp(predict_case_outputs(case)))
    return dataclasses.replace(comparison, scale=max(comparison.scale, output_range))
