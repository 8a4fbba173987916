"""Measures how far an explainer's values are from the exact ones."""

from collections.abc import Mapping

import numpy as np

from conformance.auditing.metrics import (
    ExplainTrial,
    FigureSpec,
    MetricsSpec,
    OracleComparison,
    TrialMetrics,
)
from conformance.core.case import select_items, to_tuples
from conformance.core.claims import Claims
from conformance.core.law import Explanation
from conformance.core.trial import Trial
from conformance.families.shapley.audit_case import ShapleyAuditCase

_MAX_CURVE_STEPS = 64


def _measure_trial(
    trial: Trial[ShapleyAuditCase],
    explanation: Explanation[ShapleyAuditCase],
    claims: Claims,
    explain: ExplainTrial,
) -> TrialMetrics:
    case, actual = explanation.case, explanation.values.mean(axis=0)
    if not case.has_oracle:
        return TrialMetrics()
    errors: list[float] = []
    scale = float(np.abs(explanation.expected[-case.feature_count :]).max())
    if scale > explanation.rounding:
        errors = (np.abs(actual - explanation.expected) / scale).tolist()
    has_curves = len(case.differing_features) <= _MAX_CURVE_STEPS
    return TrialMetrics(
        figures={"error": errors},
        feature_samples=list(zip(case.labels, errors, strict=True)) if errors else (),
        attributions=actual[-case.feature_count :] if has_curves else None,
        comparison=_compare_with_oracle(explanation) if case.differing_features else None,
    )


def _compare_with_oracle(explanation: Explanation[ShapleyAuditCase]) -> OracleComparison:
    case, runs = explanation.case, explanation.values
    actual = runs.mean(axis=0)[-case.feature_count :]
    expected = explanation.expected[-case.feature_count :]
    error = float(np.abs(actual - expected).max())
    noise = 6 * float(runs.std(axis=0).max()) / len(runs) ** 0.5
    features = case.differing_features
    names = select_items(case.feature_names, features)
    return OracleComparison(
        case_key=(case.score.row_index, case.reference_indices, case.uses_background_file, names),
        row_index=case.score.row_index,
        feature_names=names,
        actual=to_tuples(actual[features]),
        expected=to_tuples(expected[features]),
        error=error,
        is_correct=error <= explanation.tolerance + noise,
    )


def _describe_figures(figures: Mapping[str, float]) -> list[str]:
    if (error := figures.get("error", 0)) <= 0.01:
        return []
    return [f"Its error reached {error:.0%} of a row's largest value."]


METRICS = MetricsSpec(
    measure_trial=_measure_trial,
    figures={
        "error": FigureSpec(
            "Largest error, as a share of the row's largest exact value", "{:.2%}", aggregate=max
        )
    },
    describe_figures=_describe_figures,
    feature_title="Largest error",
    aggregate_feature=lambda samples, trial_count: max(samples),
)
