"""Names the fault behind a failure: a fault model, a predicate on its cases, or nondeterminism."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from conformance.core.case import Case
from conformance.core.family import Family
from conformance.core.faults import CasePredicate, FaultModel
from conformance.core.law import Explanation, Law
from conformance.core.records import Diagnosis
from conformance.core.trial import Trial
from conformance.engine.client import SeedStream, Stage
from conformance.engine.comparison import (
    CallContext,
    Errored,
    ExplainerProxy,
    Failed,
    Skipped,
    Violated,
    evaluate_trial,
)
from conformance.engine.invoker import Reply
from conformance.models.formulas import Array

_SAMPLED_RUN_COUNT = 16
_MIN_WRONG_CASES = 3
_MAX_P_VALUE = 2e-4
_REPEAT_COUNT = 24  # noise may take few distinct values, so that two random results agree by chance

STATEFUL = Diagnosis(
    "state",
    "Its results depend on other calls.",
    "What it gives for one input changes with the calls made before or after it.",
)
_RANDOM_EVIDENCE = "Two new processes, given the same calls, answer differently."
_UNDECLARED = Diagnosis(
    "random", "It is random. If that is meant, claim sampled=True.", _RANDOM_EVIDENCE
)
_UNSEEDED = Diagnosis("random", "Its randomness does not come from the seed.", _RANDOM_EVIDENCE)
NONDETERMINISM_DIAGNOSES = (STATEFUL, _UNDECLARED, _UNSEEDED)


class NamedDiagnosis(NamedTuple):
    diagnosis: Diagnosis | None = None
    source: FaultModel | CasePredicate | None = None  # that it names


class _MeanResult(NamedTuple):
    """An explanation, averaged over its runs."""

    case: Case
    actual: Array
    expected: Array
    tolerance: float  # for rounding, sampling and the allowed bias
    compute_error: Callable[[Array], float]

    @property
    def is_wrong(self) -> bool:
        return self.compute_error(self.actual) > self.tolerance


def diagnose_failure(
    failed: Failed, law: Law, trials: Sequence[Trial[Case]], context: CallContext
) -> NamedDiagnosis:
    """Test hypotheses on the unused `trials`, both as they are and as `law` varies them."""
    run_count = _get_run_count(law, context)
    means: dict[Case, _MeanResult] = {}
    error_cases: set[Case] = set()
    for trial in trials:
        base = ExplainerProxy(context, trial, run_count).explain_trial()
        if isinstance(base, Skipped):
            continue
        result = base if isinstance(base, Errored) else None
        varied = result or evaluate_trial(law, context, trial, run_count=run_count)
        explanations = [] if isinstance(varied, Skipped) else list(varied.explanations)
        if isinstance(varied, Errored):
            if varied.call_error.kind in ("hung", "crashed"):
                return NamedDiagnosis()
            error_cases.add(varied.failing_case)
        elif isinstance(base, Explanation):
            explanations.insert(0, base)
        means.update((each.case, _average_runs(each)) for each in explanations)

    family, others = context.family, list(means.values())
    if isinstance(failed, Errored):
        return _find_predicate(family, [failed.failing_case, *error_cases], means, "gave no answer")
    if not (wrong := _list_wrong_results(failed)):
        return NamedDiagnosis()
    if (named := _find_fault_model(family, wrong, others)).diagnosis:
        return named
    wrong_cases = [mean.case for mean in (*wrong, *others) if mean.is_wrong]
    correct_cases = [mean.case for mean in others if not mean.is_wrong]
    return _find_predicate(family, wrong_cases, correct_cases, "were wrong")


def diagnose_nondeterminism(violated: Violated, context: CallContext) -> Diagnosis | None:
    """Distinguish randomness from state, for a violation whose explanations are single runs."""
    is_sampled, trial = context.claims.sampled, violated.trial

    def repeat_call(
        context: CallContext, first: Explanation[Case], count: int, stage: int
    ) -> Array:
        """A sampled explainer gets its earlier seed again. Others get new global seeds."""
        seeds = SeedStream(context.seed, trial.index, Stage.UNCACHED + stage).generate_seeds(count)
        seeds = context.get_stream(trial).generate_seeds(1) * count if is_sampled else seeds
        reply = context.client.call_uncached(first.case, seeds)
        return reply.values if isinstance(reply, Reply) else first.values

    for explanation in reversed(violated.explanations):
        repeated = repeat_call(context, explanation, 2, 0)
        # New processes are slow, so they are used only for a result that changed or looks stale.
        if not (_is_different(repeated, explanation) or _is_stale(explanation, violated)):
            continue
        with context.open_new_process() as one, context.open_new_process() as other:
            first = repeat_call(one, explanation, _REPEAT_COUNT, 1)
            second = repeat_call(other, explanation, _REPEAT_COUNT, 2)
        if np.abs(first - second).max() > explanation.repeat_tolerance:
            return _UNSEEDED if is_sampled else _UNDECLARED
        if _is_different(np.vstack([first, repeated]), explanation):
            return STATEFUL
    return None


def is_contradicted(fault: FaultModel, failed: Failed) -> bool:
    """Return whether `failed` has a wrong result that differs from what `fault` predicts."""
    return _count_predictions(fault, _list_wrong_results(failed)) is None


def is_predicted(fault: FaultModel, failed: Failed) -> bool:
    """Return whether `fault` predicts each wrong result of `failed`, and there is one."""
    wrong = _list_wrong_results(failed)
    return bool(wrong) and _count_predictions(fault, wrong) == (len(wrong), len(wrong))


def check_base_case(trial: Trial[Case], law: Law, context: CallContext) -> Errored | bool:
    """Return the error on the case of `trial` before `law` varies it, or whether it is wrong."""
    result = ExplainerProxy(context, trial, _get_run_count(law, context)).explain_trial()
    if isinstance(result, Explanation):
        return _average_runs(result).is_wrong
    return isinstance(result, Errored) and result


def _is_different(values: Array, explanation: Explanation[Case]) -> bool:
    return bool(np.abs(values - explanation.values).max() > explanation.repeat_tolerance)


def _is_stale(explanation: Explanation[Case], violated: Violated) -> bool:
    """Return whether it is wrong and equals the result of another case, or differs from its own."""
    is_wrong = explanation.compute_error(explanation.values[0]) > explanation.tolerance
    return any(
        _is_different(other.values, explanation)
        if other.case == explanation.case
        else is_wrong and np.array_equal(other.values, explanation.values)
        for other in violated.explanations
    )


def _list_wrong_results(failed: Failed) -> list[_MeanResult]:
    return [mean for mean in map(_average_runs, failed.explanations) if mean.is_wrong]


def _get_run_count(law: Law, context: CallContext) -> int:
    return _SAMPLED_RUN_COUNT if law.is_averaged(context.claims) else 1


def _average_runs(explanation: Explanation[Case]) -> _MeanResult:
    values, tolerance = explanation.values, explanation.tolerance
    if len(values) > 1:
        # Six standard errors, as hundreds of values are compared and their noise may be skewed.
        tolerance += 6 * float(values.std(axis=0, ddof=1).max()) / len(values) ** 0.5
    case, expected = explanation.case, explanation.expected
    return _MeanResult(case, values.mean(axis=0), expected, tolerance, explanation.compute_error)


def _find_fault_model(
    family: Family, wrong: Sequence[_MeanResult], others: Sequence[_MeanResult]
) -> NamedDiagnosis:
    """Return the fault model that predicts all of `wrong` and `others`, if exactly one does."""
    matches: dict[str, NamedDiagnosis] = {}
    for fault in family.list_faults(wrong[-1].case, wrong[-1].actual):
        counts = _count_predictions(fault, wrong) and _count_predictions(fault, others)
        if counts and counts[1] >= _MIN_WRONG_CASES:
            evidence = (
                f"That predicts its answer on all {counts[0]} fresh cases tried, "
                f"{counts[1]} of which differ from the right answer."
            )
            diagnosis = Diagnosis(fault.cause, fault.summary, evidence)
            matches.setdefault(fault.cause, NamedDiagnosis(diagnosis, fault))
    return next(iter(matches.values())) if len(matches) == 1 else NamedDiagnosis()


def _count_predictions(fault: FaultModel, means: Iterable[_MeanResult]) -> tuple[int, int] | None:
    """Count the results that `fault` predicts, and the clearly wrong ones among them.

    Return None if it mispredicts any.
    """
    predicted_count = wrong_count = 0
    for mean in means:
        if (predicted := fault.predict(mean.case, mean.actual)) is None:
            continue
        magnitude = max(np.abs(predicted).max(), np.abs(mean.expected).max())
        tolerance = mean.tolerance + fault.relative_tolerance * magnitude
        if np.abs(mean.actual - predicted).max() > tolerance:
            return None
        predicted_count += 1
        wrong_count += bool(mean.compute_error(predicted) > 3 * tolerance)
    return predicted_count, wrong_count


def _find_predicate(
    family: Family, failing_cases: Iterable[Case], passing_cases: Iterable[Case], outcome: str
) -> NamedDiagnosis:
    """Return the predicate of all `failing_cases` that is least likely to hold by chance."""
    failing = list(dict.fromkeys(failing_cases))
    passing = [case for case in passing_cases if case not in failing]
    best, min_p_value, total = NamedDiagnosis(), _MAX_P_VALUE, len(failing) + len(passing)
    for predicate in family.generate_predicates(failing):
        if len(failing) < _MIN_WRONG_CASES or not all(map(predicate.holds, failing)):
            continue
        match_count = len(failing) + sum(map(predicate.holds, passing))
        p_value = math.comb(match_count, len(failing)) / math.comb(total, len(failing))
        if p_value < min_p_value and 3 * len(failing) >= match_count:
            evidence = (
                f"Of {match_count} such calls, {len(failing)} {outcome}; "
                f"of {total - match_count} other calls, none."
            )
            summary = f"Seen only with {predicate.phrase}."
            diagnosis = Diagnosis(f"only:{predicate.cause}", summary, evidence)
            best, min_p_value = NamedDiagnosis(diagnosis, predicate), p_value
    return best
