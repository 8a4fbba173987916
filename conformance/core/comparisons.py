"""Comparisons and preconditions that the laws of several families share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from conformance.core.case import Case, select_items
from conformance.core.claims import Claims
from conformance.core.law import Comparison, Explain, Explanation
from conformance.models.formulas import Array
from conformance.models.model import SUMMABLE_FAMILIES
from conformance.models.notation import list_pair_labels


def compare_to_oracle(explanation: Explanation[Case]) -> Comparison:
    return Comparison(
        actual=explanation.values,
        expected=explanation.expected,
        expected_label=explanation.case.EXPECTED_LABEL,
        tolerance=explanation.tolerance,
        scale=explanation.scale,
        labels=explanation.case.labels,
    )


def compare_to_sum(
    actual_label: str,
    explanation: Explanation[Case],
    expected_label: str,
    *terms: tuple[float, Explanation[Case]],
) -> Comparison:
    """Compare `explanation` with the weighted sum of `terms`. The tolerances add up likewise."""
    term_tolerance = sum(abs(weight) * term.tolerance for weight, term in terms)
    return Comparison(
        actual=explanation.values,
        actual_label=actual_label,
        expected=sum(weight * term.values for weight, term in terms),
        expected_label=expected_label,
        tolerance=explanation.tolerance + term_tolerance,
        scale=explanation.scale,
        labels=explanation.case.labels,
    )


def compare_invariance(
    change_label: str, explain: Explain[Any], base_case: Case, changed_case: Case
) -> Comparison:
    """Explain both cases, and require equal values."""
    before, after = explain(base_case), explain(changed_case)
    return compare_to_sum(f"call 2, {change_label}", after, "call 1", (1.0, before))


def compare_to_zero(
    explanation: Explanation[Case], columns: Sequence[int], reason: str
) -> Comparison:
    return Comparison(
        actual=explanation.values[:, columns],
        expected=0.0,
        expected_label=reason,
        tolerance=explanation.tolerance,
        scale=explanation.scale,
        labels=select_items(explanation.case.labels, columns),
    )


def compare_to_transpose(explanation: Explanation[Case], matrices: Array) -> Comparison | None:
    """Require symmetry of `matrices`, which holds one flattened matrix for each run."""
    if (feature_count := explanation.case.feature_count) < 2:
        return None
    rows, columns = np.triu_indices(feature_count, 1)
    upper, lower = rows * feature_count + columns, columns * feature_count + rows
    return Comparison(
        actual=matrices[:, upper],
        actual_label="above the diagonal",
        expected=matrices[:, lower],
        expected_label="below it",
        tolerance=2 * explanation.tolerance,
        scale=explanation.scale,
        labels=select_items(list_pair_labels(feature_count), upper.tolist()),
    )


def expect_zero_count(actual_label: str, count: float, column_label: str) -> Comparison:
    return Comparison(
        actual=np.array([[float(count)]]),
        actual_label=actual_label,
        expected=0.0,
        expected_label="allowed",
        tolerance=0.0,
        scale=1.0,
        labels=[column_label],
    )


def require_two_features(claims: Claims) -> str | None:
    return "max_features is 1" if claims.max_features < 2 else None


def require_two_rows(claims: Claims) -> str | None:
    return None if claims.allows_rows(2) else "max_background is 1"


def require_linear_models(claims: Claims) -> str | None:
    return None if "linear" in (claims.models or ["linear"]) else "linear models are not claimed"


def require_summable_models(claims: Claims) -> str | None:
    if SUMMABLE_FAMILIES.isdisjoint(claims.list_models()):
        return "a sum of two claimed models is not a claimed model"
    return None
