"""Comparisons that the LIME families and their audit share. Importing them registers no law."""

import numpy as np

from conformance.core.case import Case
from conformance.core.claims import Claims
from conformance.core.comparisons import expect_zero_count
from conformance.core.law import Comparison, Explanation
from conformance.families.lime_tabular.claims import LimeTabularClaims
from conformance.models.formulas import Array
from conformance.models.rounding import ROUNDOFF


def compare_local_prediction(
    explanation: Explanation[Case], codes: Array, claims: Claims
) -> Comparison:
    """Compare the local prediction with the surrogate's value at `codes`, the encoding of x."""
    weights = explanation.values
    intercept, prediction = explanation.extras[:, :1], explanation.extras[:, 1:]
    magnitude = float(np.abs(intercept).max() + (np.abs(weights) @ (1 + np.abs(codes))).max())
    # The codes take a mean and a deviation over the rows, and the prediction sums the features.
    rounding_count = 4 * (explanation.case.row_count + len(codes))
    return Comparison(
        actual=prediction,
        expected=intercept + weights @ codes[:, None],
        expected_label="by its weights",
        tolerance=rounding_count * ROUNDOFF[claims.precision] * magnitude,
        scale=magnitude,
        labels=["prediction"],
    )


def compare_weight_count(explanation: Explanation[Case], claims: LimeTabularClaims) -> Comparison:
    """Require at most `claims.top` non-zero weights."""
    excess_count = int(np.count_nonzero(explanation.values[0])) - (claims.top or 0)
    return expect_zero_count("weights too many", max(excess_count, 0), "count")
