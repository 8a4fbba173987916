"""Measures the validity and the sparsity of an explainer's counterfactuals."""

from collections.abc import Mapping

import numpy as np

from conformance.auditing.metrics import ExplainTrial, FigureSpec, MetricsSpec, TrialMetrics
from conformance.core.claims import Claims
from conformance.core.law import Explanation
from conformance.core.trial import Trial
from conformance.families.counterfactual.audit_case import CounterfactualAuditCase


def _measure_trial(
    trial: Trial[CounterfactualAuditCase],
    explanation: Explanation[CounterfactualAuditCase],
    claims: Claims,
    explain: ExplainTrial,
) -> TrialMetrics:
    if not explanation.extras[0, 0]:
        return TrialMetrics(figures={"found": [0.0]})
    case, point = explanation.case, explanation.values[0]
    x = case.to_arrays()[0]
    is_changed = np.abs(point - x) > explanation.rounding
    reverted_points = np.where(np.eye(case.feature_count, dtype=bool), x, point)  # one per feature
    is_valid = case.score(np.vstack([point, reverted_points])) >= case.threshold
    return TrialMetrics(
        figures={
            "found": [1.0],
            "valid": [float(is_valid[0])],
            "changes": [float(is_changed.sum())],
            "needless": [float((is_changed & is_valid[1:]).sum())],
        },
        feature_samples=[(case.feature_names[index], 1.0) for index in np.flatnonzero(is_changed)],
    )


def _describe_figures(figures: Mapping[str, float]) -> list[str]:
    if "needless" not in figures:
        return []
    changes = f"It changes {figures['changes']:.1f} features on average"
    return [f"{changes}, {figures['needless']:.1f} of them needlessly."]


METRICS = MetricsSpec(
    measure_trial=_measure_trial,
    figures={
        "found": FigureSpec("Rows for which it found a counterfactual", "{:.0%}"),
        "valid": FigureSpec("Counterfactuals that do change the outcome", "{:.0%}"),
        "changes": FigureSpec("Features changed, on average", "{:.1f}"),
        "needless": FigureSpec("Of those, changes that could each be undone", "{:.1f}"),
    },
    describe_figures=_describe_figures,
    feature_title="Share of rows in which it was changed",
    sampled_run_count=1,
)
