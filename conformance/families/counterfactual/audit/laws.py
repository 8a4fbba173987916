"""The counterfactual laws that need only a model's predictions, on the rows of a user's table."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from conformance.auditing.case import compute_output_tolerance, predict_case_outputs
from conformance.core.law import Comparison, Explain, Explanation, NoOracleError
from conformance.core.trial import Trial
from conformance.families.counterfactual.audit.oracle import find_valid_rows
from conformance.families.counterfactual.audit_case import CounterfactualAuditCase
from conformance.families.counterfactual.case import project_to_permitted
from conformance.families.counterfactual.claims import CounterfactualClaims
from conformance.registry import law

type _Trial = Trial[CounterfactualAuditCase]
type _Explain = Explain[CounterfactualClaims]

_OPTIONS: dict[str, Any] = {
    "holds_per_run": True,
    "no_case_message": "It returned no point on any such row.",
}


def _require_minimal(claims: CounterfactualClaims) -> str | None:
    return None if claims.minimal else "minimal=True is not claimed"


def _find_point(
    explain: _Explain, case: CounterfactualAuditCase
) -> Explanation[CounterfactualAuditCase] | None:
    """Explain `case`, and return None unless every run found a point."""
    explanation = explain(case)
    return explanation if explanation.extras.all() else None


@law("audit_counterfactual.validity", **_OPTIONS, covers=("rows",))
def check_validity(trial: _Trial, explain: _Explain) -> Comparison | None:
    """At the returned point your model's `predict` gives the other class, or passes the median."""
    case = trial.case
    if (explanation := _find_point(explain, case)) is None:
        return None
    return Comparison(
        actual=case.score(explanation.values)[:, None],
        actual_label="score at the point",
        expected=case.threshold,
        expected_label="threshold",
        # A classifier's score reaches the threshold exactly where `predict` gives the target class.
        tolerance=compute_output_tolerance(case) if case.score.target_class is None else 0.0,
        scale=case.threshold - float(predict_case_outputs(case)[0]),
        labels=["score"],
        bound="at least",
    )


@law("audit_counterfactual.minimality", **_OPTIONS, get_skip_reason=_require_minimal)
def check_minimality(trial: _Trial, explain: _Explain) -> Comparison | None:
    """No valid point is nearer in the claimed norm. A nearer row of the table refutes that."""
    case, claims = trial.case, explain.claims
    if (explanation := _find_point(explain, case)) is None:
        return None
    changes = np.abs(np.vstack([explanation.values, find_valid_rows(case)]) - case.to_arrays()[0])
    changes[changes <= explanation.rounding] = 0.0
    distances = np.linalg.norm(changes, float(claims.norm), axis=1)
    min_distance = distances[1:].min()
    comparison = Comparison(
        actual=distances[:1, None],
        actual_label="its distance",
        expected=min_distance,
        expected_label="of a valid row",
        tolerance=claims.resolution + case.feature_count * explanation.rounding,
        scale=min_distance,
        labels=["distance"],
        bound="at most",
    )
    if comparison.holds:
        raise NoOracleError("There is no oracle for the nearest valid point on your model.")
    return comparison


@law("audit_counterfactual.bounds", **_OPTIONS)
def check_bounds(trial: _Trial, explain: _Explain) -> Comparison | None:
    """The point is within the table's range, with whole numbers and categories where claimed."""
    case = trial.case
    if (explanation := _find_point(explain, case)) is None:
        return None
    lower, upper = case.compute_bounds()
    kinds = case.list_kinds() if explain.claims.discrete else ()
    return Comparison(
        actual=explanation.values,
        expected=project_to_permitted(np.clip(explanation.values, lower, upper), kinds),
        expected_label="nearest permitted",
        tolerance=explanation.rounding,
        scale=float((upper - lower).max()),
        labels=case.feature_names,
    )


@law("audit_counterfactual.frozen_features", **_OPTIONS)
def check_frozen_features(trial: _Trial, explain: _Explain) -> Comparison | None:
    """A feature that must not change keeps its value."""
    case, feature = trial.case, trial.feature_order[0]
    if (explanation := _find_point(explain, replace(case, frozen_features=(feature,)))) is None:
        return None
    return Comparison(
        actual=explanation.values[:, [feature]],
        expected=case.to_arrays()[0][feature],
        expected_label="in the row",
        tolerance=explanation.rounding,
        scale=max(explanation.scale, 1.0),
        labels=[case.feature_names[feature]],
    )
