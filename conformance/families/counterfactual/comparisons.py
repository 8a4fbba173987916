"""The comparisons that the counterfactual laws share."""

import numpy as np

from conformance.core.law import Comparison, Explain, Explanation
from conformance.families.counterfactual.case import CounterfactualCase
from conformance.families.counterfactual.claims import CounterfactualClaims
from conformance.families.counterfactual.oracle import (
    compute_distance,
    compute_distance_bound,
    compute_output_margin,
)

type _Explain = Explain[CounterfactualClaims]
type _Explanation = Explanation[CounterfactualCase]


def explain_if_solvable(explain: _Explain, case: CounterfactualCase) -> _Explanation | None:
    """Explain `case` only if it clearly has a solution, as a search may otherwise never end."""
    return explain(case) if compute_distance_bound(case, explain.claims) else None


def has_point(explanation: _Explanation) -> bool:
    """Return whether every run returned a point, and not None."""
    return bool(explanation.extras.all())


def compare_to_threshold(explanation: _Explanation, claims: CounterfactualClaims) -> Comparison:
    """Require validity, with no tolerance in float64: the explainer can evaluate the model."""
    case = explanation.case
    return Comparison(
        actual=case.model(explanation.values)[:, None],
        actual_label="model at the point",
        expected=case.threshold,
        expected_label="threshold",
        tolerance=compute_output_margin(case, claims) if claims.precision == "float32" else 0.0,
        scale=case.threshold - case.model([case.x])[0],
        labels=["f"],
        bound="at least",
    )


def compare_to_projection(explanation: _Explanation) -> Comparison:
    """Require that the point satisfies the bounds and the kinds of the columns."""
    case = explanation.case
    return Comparison(
        actual=explanation.values,
        expected=case.project_points(explanation.values),
        expected_label="nearest permitted",
        tolerance=explanation.rounding,
        scale=float(np.ptp(case.to_arrays(), axis=0).max()),
    )


def compare_to_min_distance(
    explanation: _Explanation, claims: CounterfactualClaims
) -> Comparison | None:
    case = explanation.case
    if (bound := compute_distance_bound(case, claims)) is None:
        return None
    return Comparison(
        actual=compute_distance(case, explanation.values, explanation.rounding)[:, None],
        actual_label="its distance",
        expected=bound.min_distance,
        expected_label="least distance",
        tolerance=bound.tolerance,
        # The explainer claims its resolution, so a coarse one must not leave the case undecided.
        scale=max(bound.min_distance, 200 * claims.resolution),
        labels=[f"{case.norm}-norm"],
        bound="at most",
    )


def expect_point(explanation: _Explanation) -> Comparison:
    return Comparison(
        actual=explanation.extras,
        actual_label="points returned",
        expected=1.0,
        expected_label="one exists",
        tolerance=0.0,
        scale=1.0,
        labels=["count"],
    )


def compare_to_claims(
    explain: _Explain, case: CounterfactualCase, *, checks_distance: bool = True
) -> Comparison | None:
    """Return the first violated comparison of `case`, or that of validity if all of them hold."""
    claims = explain.claims
    if (explanation := explain_if_solvable(explain, case)) is None:
        return None
    if not has_point(explanation):
        return expect_point(explanation) if claims.minimal else None
    validity = compare_to_threshold(explanation, claims)
    comparisons: list[Comparison | None] = [validity, compare_to_projection(explanation)]
    if claims.minimal and checks_distance:
        comparisons.append(compare_to_min_distance(explanation, claims))
    return next((item for item in comparisons if item and not item.holds), validity)
