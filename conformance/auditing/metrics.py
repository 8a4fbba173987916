"""The metrics that an audit reports beside its verdicts. No verdict depends on them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from conformance.auditing.case import AuditCase
from conformance.core.case import Numbers, to_tuples
from conformance.core.claims import Claims
from conformance.core.law import Explanation
from conformance.core.records import AuditMetrics, Disagreement
from conformance.core.trial import Trial
from conformance.models.formulas import Array

# Explains a trial's case with a number of runs. Returns None if a call fails or is declined.
type ExplainTrial = Callable[[Trial[Any], int], Explanation[Any] | None]

_MAX_LISTED_FEATURES, _MAX_CURVES, _MAX_CURVE_BACKGROUND_ROWS = 12, 3, 32


class FigureSpec(NamedTuple):
    title: str
    template: str  # formats the aggregate
    aggregate: Callable[[list[float]], Any] = np.mean


COMMON_FIGURES = {
    "impossible": FigureSpec(
        "Rows sent to the model that the table's columns could not hold", "{:.0%}"
    )
}


@dataclass(frozen=True, kw_only=True)
class OracleComparison:
    """The actual and the exact attributions of one row."""

    case_key: Hashable  # equal for cases whose exact values are equal, in any family
    row_index: int
    feature_names: tuple[str, ...]
    actual: Numbers
    expected: Numbers
    error: float
    is_correct: bool


@dataclass(frozen=True, kw_only=True)
class TrialMetrics:
    figures: Mapping[str, Sequence[float]] = field(default_factory=dict)  # samples, by key
    feature_samples: Sequence[tuple[str, float]] = ()  # each with the name of its feature
    attributions: Array | None = None  # order the features of the removal curves
    comparison: OracleComparison | None = None


@dataclass(frozen=True, kw_only=True)
class MetricsSpec:
    """What a family measures, and how the report presents it."""

    measure_trial: Callable[[Trial[Any], Explanation[Any], Any, ExplainTrial], TrialMetrics]
    figures: Mapping[str, FigureSpec]  # by the keys that results.json stores
    describe_figures: Callable[[Mapping[str, float]], list[str]]  # returns sentences
    feature_title: str
    # Takes the samples of one feature and the number of trials.
    aggregate_feature: Callable[[list[float], int], Any] = lambda samples, trial_count: (
        np.sum(samples) / trial_count
    )
    max_trials: int | None = None
    sampled_run_count: int = 8


def measure_explainer(
    name: str,
    claims: Claims,
    spec: MetricsSpec,
    trials: Sequence[Trial[Any]],
    explain: ExplainTrial,
) -> tuple[AuditMetrics, list[OracleComparison]]:
    """Return the metrics of the explainer `name`, and its input to `find_disagreement`."""
    run_count = spec.sampled_run_count if claims.sampled else 1
    explained = [
        (trial, explanation)
        for trial in trials[: spec.max_trials]
        if (explanation := explain(trial, run_count))
    ]
    figure_samples: dict[str, list[float]] = defaultdict(list)
    feature_samples: dict[str, list[float]] = defaultdict(list)
    curves: list[Array] = []
    comparisons = []
    for trial, explanation in explained:
        if explanation.model_call_count:
            figure_samples["impossible"].append(explanation.impossible_row_fraction)
        measured = spec.measure_trial(trial, explanation, claims, explain)
        for key, samples in measured.figures.items():
            figure_samples[key] += samples
        for feature, sample in measured.feature_samples:
            feature_samples[feature].append(sample)
        if measured.attributions is not None and len(curves) < _MAX_CURVES:
            curves.append(_compute_removal_curves(explanation.case, measured.attributions))
        if measured.comparison:
            comparisons.append(measured.comparison)
    figure_specs = {**spec.figures, **COMMON_FIGURES}
    features = [
        (feature, float(spec.aggregate_feature(samples, len(explained))))
        for feature, samples in feature_samples.items()
    ]
    most_first, least_first = _average_curves(curves)
    metrics = AuditMetrics(
        explainer=name,
        rows=len(explained),
        figures={
            key: float(figure_specs[key].aggregate(samples))
            for key, samples in figure_samples.items()
            if samples
        },
        features=tuple(sorted(features, key=lambda item: -item[1])[:_MAX_LISTED_FEATURES]),
        most_first=most_first,
        least_first=least_first,
    )
    return metrics, comparisons


def describe_common_figures(figures: Mapping[str, float]) -> list[str]:
    if (fraction := figures.get("impossible", 0)) < 0.01:
        return []
    return [f"{fraction:.0%} of the rows that it tried on the model could not exist."]


def find_disagreement(comparisons: Mapping[str, Sequence[OracleComparison]]) -> Disagreement | None:
    """Return the row with the largest error, given the comparisons of each explainer.

    A row with a wrong explanation takes precedence, and then one that more explainers explained.
    """
    groups: dict[Hashable, dict[str, OracleComparison]] = defaultdict(dict)
    for name, explainer_comparisons in comparisons.items():
        for comparison in explainer_comparisons:
            groups[comparison.case_key][name] = comparison
    if not groups:
        return None

    def rank_group(group: dict[str, OracleComparison]) -> tuple[bool, int, float]:
        has_wrong_values = not all(comparison.is_correct for comparison in group.values())
        return has_wrong_values, len(group), max(comparison.error for comparison in group.values())

    worst = max(groups.values(), key=rank_group)
    first = next(iter(worst.values()))
    return Disagreement(
        features=first.feature_names,
        row=(),
        exact=first.expected,
        answers={name: comparison.actual for name, comparison in worst.items()},
        wrong=tuple(name for name, comparison in worst.items() if not comparison.is_correct),
        row_index=first.row_index,
    )


def _compute_removal_curves(case: AuditCase, attributions: Array) -> Array:
    """Return the change of output as features take the values of the reference rows.

    The first curve replaces features by descending attribution, and the second by ascending.
    """
    x, reference_rows = case.to_arrays()
    background = reference_rows[:_MAX_CURVE_BACKGROUND_ROWS]
    features = np.array(case.differing_features, dtype=np.intp)
    descending = features[np.argsort(-attributions[features], kind="stable")]
    masks = [
        np.isin(range(case.feature_count), order[:count])
        for order in (descending, descending[::-1])
        for count in range(len(order) + 1)
    ]
    rows = np.where(np.array(masks)[:, None], background, x).reshape(-1, case.feature_count)
    curves: Array = case.score(rows).reshape(2, -1, len(background)).mean(axis=2)
    return curves - float(curves[0, 0])


def _average_curves(curve_pairs: Sequence[Array]) -> tuple[Numbers, Numbers]:
    """Average pairs of curves, after padding the shorter ones with their last value."""
    if not curve_pairs:
        return (), ()
    step_count = max(pair.shape[1] for pair in curve_pairs)
    padded = [
        np.pad(pair, [(0, 0), (0, step_count - pair.shape[1])], "edge") for pair in curve_pairs
    ]
    most_first, least_first = np.mean(padded, axis=0)
    return to_tuples(most_first), to_tuples(least_first)
