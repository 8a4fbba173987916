"""Registers the audit of tabular LIME explainers."""

import itertools
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from conformance.auditing.case import compute_output_tolerance, predict_case_outputs
from conformance.auditing.family import COMMON_GAPS, ENCODING_GAP, AuditFamily
from conformance.auditing.metrics import ExplainTrial, FigureSpec, MetricsSpec, TrialMetrics
from conformance.auditing.selection import create_training_cases
from conformance.core.law import Comparison, Explain, Explanation, NoOracleError
from conformance.core.trial import Trial
from conformance.families.lime_tabular import lime_tabular
from conformance.families.lime_tabular.audit_case import LimeAuditCase
from conformance.families.lime_tabular.claims import LimeTabularClaims
from conformance.families.lime_tabular.comparisons import (
    compare_local_prediction,
    compare_weight_count,
)
from conformance.models.formulas import Array
from conformance.registry import law, register_family

_TOP_FEATURE_COUNT = 3
_KERNEL_WIDTHS = (0.75, 5.0)


def _require_top(claims: LimeTabularClaims) -> str | None:
    return None if claims.top else "top is not claimed"


@law("audit_lime_tabular.weights", holds_per_run=True, max_cases=1)
def check_weights(trial: Trial[LimeAuditCase], explain: Explain[LimeTabularClaims]) -> Comparison:
    """The weights are those that LIME's sampling and fit converge to on your model."""
    raise NoOracleError("There is no oracle for LIME's weights on your model.")


@law("audit_lime_tabular.local_prediction", holds_per_run=True)
def check_local_prediction(
    trial: Trial[LimeAuditCase], explain: Explain[LimeTabularClaims]
) -> Comparison:
    """The local prediction is the intercept plus each weight times the row's code."""
    case, claims = trial.case, explain.claims
    return compare_local_prediction(explain(case), case.encode_instance(claims), claims)


@law("audit_lime_tabular.top_count", holds_per_run=True, get_skip_reason=_require_top)
def check_top_count(trial: Trial[LimeAuditCase], explain: Explain[LimeTabularClaims]) -> Comparison:
    """No more features get a weight than it claims to keep."""
    return compare_weight_count(explain(trial.case), explain.claims)


def _predict_instance(case: LimeAuditCase) -> Array:
    return predict_case_outputs(case)[:1]


def _compute_top_overlap(first: Array, second: Array) -> float:
    """Return the fraction of the top features that two weight vectors have in common."""
    count = min(_TOP_FEATURE_COUNT, max(len(first) - 1, 1))
    first_top, second_top = ({*np.argsort(-np.abs(weights))[:count]} for weights in (first, second))
    return len(first_top & second_top) / count


def _measure_trial(
    trial: Trial[LimeAuditCase],
    explanation: Explanation[LimeAuditCase],
    claims: LimeTabularClaims,
    explain: ExplainTrial,
) -> TrialMetrics:
    case, runs = explanation.case, explanation.values
    run_pairs = itertools.combinations(runs, 2)
    figures = {"across_seeds": list(itertools.starmap(_compute_top_overlap, run_pairs))}
    if standard_deviation := float(predict_case_outputs(case).std()):
        error = float(np.abs(explanation.extras[:, 1] - explanation.expected).mean())
        figures["infidelity"] = [error / standard_deviation]
    if claims.adjustable_kernel:
        narrow, wide = (
            explain(replace(trial, case=replace(case, kernel_width=kernel_width)), 2)
            for kernel_width in _KERNEL_WIDTHS
        )
        if narrow and wide:
            overlaps = map(_compute_top_overlap, narrow.values, wide.values, strict=True)
            figures["across_widths"] = list(overlaps)
    return TrialMetrics(
        figures=figures,
        feature_samples=[
            (case.feature_names[feature], 1 / len(runs))
            for weights in runs
            for feature in np.argsort(-np.abs(weights))[:_TOP_FEATURE_COUNT]
        ],
        attributions=runs.mean(axis=0) * case.encode_instance(claims),
    )


def _describe_figures(figures: Mapping[str, float]) -> list[str]:
    if "across_seeds" not in figures:
        return []
    text = f"{figures['across_seeds']:.0%} of its top three features stay on a rerun"
    if "across_widths" in figures:
        text += f", and {figures['across_widths']:.0%} when the kernel width changes"
    return [f"{text}."]


_METRICS = MetricsSpec(
    measure_trial=_measure_trial,
    figures={
        "across_seeds": FigureSpec("Top three features that two seeds have in common", "{:.0%}"),
        "across_widths": FigureSpec(
            "Top three features that kernel widths 0.75 and 5 have in common", "{:.0%}"
        ),
        "infidelity": FigureSpec(
            "Gap between its prediction and the model's, in standard deviations of the output",
            "{:.2f}",
        ),
    },
    describe_figures=_describe_figures,
    feature_title="Share of explanations with it among the top three",
    max_trials=3,
)

register_family(
    AuditFamily(
        decorator=lime_tabular,
        case_type=LimeAuditCase,
        oracle=_predict_instance,
        tolerance=lambda case, claims: compute_output_tolerance(case),
        error=lambda case, actual, claims: 0.0,  # the weights have no oracle
        create_cases=lambda request: create_training_cases(request, LimeAuditCase),
        list_coverage_gaps=lambda claims: [ENCODING_GAP, *COMMON_GAPS],
        metrics=_METRICS,
        fault_texts={
            "local_prediction": "its weights do not give the prediction that it reports",
            "top_count": "it keeps more features than it says",
        },
        pass_texts={},
    )
)
