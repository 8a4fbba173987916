"""Shrinks one failure, reproduces it in a new process, diagnoses it and records it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from conformance import registry
from conformance.core.case import Case, Numbers
from conformance.core.faults import CasePredicate, FaultModel
from conformance.core.law import Comparison, Explanation, Law
from conformance.core.records import Call, ComparisonRecord, Failure, SavedCase
from conformance.core.trial import Size, Trial
from conformance.engine.checker import Checker
from conformance.engine.client import SeedStream, Stage
from conformance.engine.comparison import (
    CallContext,
    Errored,
    Failed,
    Skipped,
    Violated,
    evaluate_trial,
    get_error_kind,
)
from conformance.engine.diagnosis import (
    NONDETERMINISM_DIAGNOSES,
    STATEFUL,
    NamedDiagnosis,
    check_base_case,
    diagnose_failure,
    diagnose_nondeterminism,
)
from conformance.engine.loading import locate_source_file
from conformance.engine.root_causes import describe_outcome
from conformance.engine.shrinking import MAX_COSTLY_ATTEMPTS, Shrinker, is_same_fault
from conformance.options import PROFILES, Options

_REPLAY_ATTEMPTS = 20  # for an intermittent fault
_MAX_STORED_TOLERANCE = 1e300  # JSON has no infinity


class Analysis(NamedTuple):
    failure: Failure
    smallest: Failed
    source: FaultModel | CasePredicate | None = None  # of the failure's diagnosis


class FailureAnalyzer:
    def __init__(
        self,
        checker: Checker,
        options: Options,
        get_unused_trials: Callable[[Size], Sequence[Trial[Case]]],
    ) -> None:
        self.checker, self.profile = checker, PROFILES[options.profile]
        self._law, self._context = checker.law, checker.context
        self._options, self._get_unused_trials = options, get_unused_trials
        self._reproduction_context: CallContext | None = None  # it gets shrunk cases only

    def analyze(
        self,
        failed: Failed,
        is_known: Callable[[Failed], bool],
        is_rejected: Callable[[Failed], bool],
    ) -> Analysis | None:
        """Return the analysis of `failed`, or None if it shrinks to a failure that `is_known`.

        Shrinking takes no step to a failure that `is_rejected`.
        """
        client, kind = self._context.client, get_error_kind(failed)
        has_many_crashes = client.error_counts["crashed"] > MAX_COSTLY_ATTEMPTS
        if kind == "hung" or (kind == "crashed" and has_many_crashes):
            return Analysis(record_failure(failed, self.checker, self._options), failed)
        history = tuple(client.history)
        # This process starts up during shrinking.
        context = self._reproduction_context or self._context.clone_with_new_process()
        self._reproduction_context = context
        smallest = Shrinker(failed, self.checker, self.profile, is_rejected).shrink()
        if is_known(smallest):
            return None
        analysis = self._reproduce_smallest(smallest, failed, history, context)
        if analysis.failure.diagnosis == STATEFUL:  # its state would affect the remaining laws
            client.close()
            client.clear_cache()
        return analysis

    def is_final(self, failure: Failure) -> bool:
        """Return whether `failure` concerns the calls as a whole, so that others add nothing."""
        is_unstable = failure.diagnosis in NONDETERMINISM_DIAGNOSES or not failure.reproduced
        return is_unstable or (self._law.checks_call_state and not failure.call_error)

    def find_affected_kinds(self, smallest: Failed) -> tuple[str, ...]:
        """Return the kinds of model on which the fault of `smallest` occurs, its own first."""
        model = self._context.family.cause_model
        assert model is not None
        kind = model.list_factors(smallest.trial.case)[0]
        is_affected = {
            model.list_factors(trial.case)[0]: self._test_same_fault(smallest, trial)
            for trial in model.generate_model_variants(smallest.trial)
        }
        others = [other for other in is_affected if is_affected[other]]
        # Where only some libraries' models fail, each may have a fault of its own.
        if False in is_affected.values():
            others = [other for other in others if {kind, other} <= model.related_model_kinds]
        return kind, *others

    def close(self) -> None:
        if self._reproduction_context:
            self._reproduction_context.client.close()

    def _test_same_fault(self, smallest: Failed, trial: Trial[Case]) -> bool | None:
        """Return None if the law does not apply to `trial`."""
        if get_error_kind(smallest) in ("crashed", "hung"):
            return False
        if failed := self.checker.screen_trial(trial):
            return is_same_fault(failed, smallest)
        is_skipped = isinstance(evaluate_trial(self._law, self._context, trial), Skipped)
        return None if is_skipped else False

    def _reproduce_smallest(
        self, smallest: Failed, original: Failed, history: tuple[Case, ...], shared: CallContext
    ) -> Analysis:
        """Record the smallest form of the failure that occurs again in another process."""
        checker = self.checker
        is_reused = bool(shared.client.history)  # an earlier failure may have corrupted it
        forms = [(smallest.trial, ()), *((original.trial, h) for h in ((), history[:1], history))]
        for index, (trial, preceding) in enumerate(dict.fromkeys(forms)):
            failed = None
            if not index:
                failed = reproduce_failure(checker.copy_for_reproduction(shared), trial, preceding)
            if index or (is_reused and not (failed and is_same_fault(failed, smallest))):
                with self._context.open_new_process() as new:
                    failed = reproduce_failure(checker.copy_for_reproduction(new), trial, preceding)
            if failed is None:
                continue
            failure = record_failure(failed, checker, self._options, preceding)
            if preceding or get_error_kind(original) == "crashed":
                return Analysis(
                    replace(failure, diagnosis=STATEFUL if preceding else None), smallest
                )
            diagnosis, source = self._diagnose(failed)
            is_base = not isinstance(source, FaultModel) and self._is_base_case_failing(original)
            failure = replace(failure, diagnosis=diagnosis, fails_on_base_case=is_base)
            return Analysis(failure, smallest, source)
        failure = record_failure(original, checker, self._options)
        return Analysis(replace(failure, reproduced=False), smallest)

    def _is_base_case_failing(self, failed: Failed) -> bool:
        """Return whether the trial's case fails in the same way before the law varies it."""
        if self._law.checks_call_state or self._context.family.cause_model:
            return False
        result = check_base_case(failed.trial, self._law, self._context)
        if isinstance(result, Errored):
            return describe_outcome(result) == describe_outcome(failed)
        return result and isinstance(failed, Violated)

    def _diagnose(self, failed: Failed) -> NamedDiagnosis:
        law, context = self._law, self._context
        if isinstance(failed, Violated) and not law.is_averaged(context.claims):
            if law.checks_call_state and any(e.overwrote_previous for e in failed.explanations[1:]):
                return NamedDiagnosis(STATEFUL)
            if (diagnosis := diagnose_nondeterminism(failed, context)) or law.checks_call_state:
                return NamedDiagnosis(diagnosis)
        if context.family.cause_model:
            return NamedDiagnosis()
        case, trials = failed.trial.case, list(self._get_unused_trials("narrow"))
        if all(case.feature_count > trial.case.feature_count for trial in trials):
            trials += self._get_unused_trials("wide")
        if case.row_count > 1:
            trials += self._get_unused_trials("tall")
        return diagnose_failure(failed, law, trials, context)


def reproduce_failure(
    checker: Checker, trial: Trial[Case], preceding_cases: Sequence[Case]
) -> Failed | None:
    """Call `preceding_cases`, and then check `trial`. The checker's process should be new."""
    client, seed = checker.context.client, checker.context.seed
    for case in preceding_cases:
        client.call_uncached(case, SeedStream(seed, trial.index, Stage.REPLAY).generate_seeds(1))
    for _ in range(1 if checker.min_runs else _REPLAY_ATTEMPTS):
        client.clear_cache()
        if failed := checker.confirm_failure(trial):
            return failed
    return None


def record_failure(
    failed: Failed, checker: Checker, options: Options, preceding_cases: tuple[Case, ...] = ()
) -> Failure:
    law, context, family = checker.law, checker.context, checker.context.family
    calls = [_record_call(explanation, law) for explanation in failed.explanations]
    if isinstance(failed, Errored):
        case = failed.failing_case
        tolerance = min(float(family.tolerance(case, context.claims)), _MAX_STORED_TOLERANCE)
        calls.append(
            Call(case=case, expected=_to_floats(family.compute_expected(case)), tolerance=tolerance)
        )
    if not registry.is_built_in_family(family.name):
        calls = [replace(call, text=call.format_text()) for call in calls]
    saved = SavedCase(
        law=law.id,
        trial=replace(failed.trial, choices=failed.choices),
        seed=options.seed,
        profile=options.profile,
        timeout=options.timeout,
        preceding_cases=preceding_cases,
        min_runs=checker.min_runs,
        law_file=None if registry.is_built_in_law(law) else locate_source_file(law.check),
    )
    call_seed = context.get_stream(failed.trial).generate_seeds(1)[0]
    failure = Failure(saved=saved, calls=tuple(calls), call_seed=call_seed)
    if isinstance(failed, Errored):
        return replace(failure, call_error=failed.call_error)
    return replace(
        failure,
        comparison=record_comparison(failed.comparison),
        runs=len(failed.comparison.actual),
        variance_bound=failed.variance_bound,
    )


def record_comparison(comparison: Comparison) -> ComparisonRecord:
    actual = comparison.actual
    return ComparisonRecord(
        labels=tuple(comparison.labels) or tuple(f"x{index}" for index in range(actual.shape[1])),
        actual_label=comparison.actual_label,
        actual=_to_floats(actual.mean(axis=0)),
        expected_label=comparison.expected_label,
        expected=_to_floats(np.broadcast_to(comparison.expected, actual.shape).mean(axis=0)),
        tolerance=float(comparison.tolerance),
        bound=comparison.bound,
        is_curve=comparison.is_curve,
    )


def _record_call(explanation: Explanation[Case], law: Law) -> Call:
    values, expected = explanation.values, explanation.expected
    mean = values.mean(axis=0)
    return Call(
        case=explanation.case,
        # The oracle's own rounding would show an exact zero as 1e-17.
        expected=_to_floats(np.where(np.abs(expected) <= 1e-15 * explanation.scale, 0.0, expected)),
        tolerance=min(float(explanation.tolerance), _MAX_STORED_TOLERANCE),
        actual=_to_floats(mean),
        standard_deviation=_to_floats(values.std(axis=0, ddof=1)) if len(values) > 1 else None,
        extras=_to_floats(explanation.extras.mean(axis=0)),
        # A law about call state makes one run, which proves nothing of a sampled explainer's mean.
        is_wrong=not law.checks_call_state
        and bool(explanation.compute_error(mean) > explanation.tolerance),
    )


def _to_floats(values: ArrayLike) -> Numbers:
    return tuple((np.asarray(values, dtype=np.float64) + 0.0).tolist())
