"""The search for one law's failures. It goes through every trial, so no cause hides another."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from conformance.core.case import DTYPE_INPUTS, Case
from conformance.core.faults import FaultModel
from conformance.core.records import Failure
from conformance.core.trial import MAX_NARROW_FEATURES, MAX_NARROW_ROWS, Trial
from conformance.engine.checker import CheckSummary
from conformance.engine.comparison import Errored, Failed, get_error_kind
from conformance.engine.reproduction import Analysis, FailureAnalyzer
from conformance.engine.root_causes import Cause, CauseIndex
from conformance.engine.shrinking import MAX_COSTLY_ATTEMPTS, Shrinker
from conformance.engine.trials import classify_input

MAX_TIMEOUTS = 3
_MAX_UNRECORDED_CRASHES = 3 * MAX_COSTLY_ATTEMPTS
_MAX_SAMPLED_CAUSES = 3  # the proof of each takes thousands of runs
_EXTRA_ROUND_COUNT, _EXTRA_TRIALS_PER_GROUP = 3, 4
_FATAL_KINDS = ("crashed", "hung")


class SearchResult(NamedTuple):
    summary: CheckSummary
    failures: list[Failure]  # one for each cause, with wrong values before errors
    causes: CauseIndex
    missing_groups: list[str]  # with no decided case
    is_incomplete: bool  # it stopped where there may have been more causes
    error_cases: frozenset[Case]  # set for a law that `reports_errors`


class FailureSearch:
    def __init__(self, analyzer: FailureAnalyzer, has_known_entry: bool) -> None:
        self._analyzer, self._has_known_entry = analyzer, has_known_entry
        self._checker = checker = analyzer.checker
        self._law, self._client = checker.law, checker.context.client
        self._model = None if self._law.checks_call_state else checker.context.family.cause_model
        self._is_averaged = self._law.is_averaged(checker.context.claims)
        self._index = CauseIndex(self._law, self._model)
        self._has_stopped = self._is_incomplete = False
        self._failures: dict[Cause, Failure] = {}
        self._failing_cases: dict[Cause, list[Case]] = defaultdict(list)
        self._traced_symptoms: dict[Cause, Cause] = {}  # of large cases, to the known cause
        self._fatal_inputs: set[tuple[object, ...]] = set()  # that ended the explainer's process

    def run(
        self, trials: Sequence[Trial[Case]], get_extra: Callable[[int], Sequence[Trial[Case]]]
    ) -> SearchResult:
        """Check `trials`. While a group has no decided case, add some from `get_extra(round)`."""
        self._check_trials(trials)
        for round_number in range(1, _EXTRA_ROUND_COUNT + 1):
            if not (missing := self._find_missing_groups()):
                break
            candidates, list_groups = get_extra(round_number), self._checker.coverage.list_groups
            by_group = ([t for t in candidates if name in list_groups(t.case)] for name in missing)
            extra = dict.fromkeys(t for own in by_group for t in own[:_EXTRA_TRIALS_PER_GROUP])
            self._check_trials(list(extra))
        return SearchResult(
            summary=self._checker.summary,
            failures=self._list_failures(),
            causes=self._index,
            missing_groups=self._find_missing_groups(),
            is_incomplete=self._is_incomplete,
            error_cases=self._find_error_cases(trials if self._law.reports_errors else ()),
        )

    def close(self) -> None:
        self._analyzer.close()
        if self._may_be_corrupted():
            self._client.close()

    def _find_missing_groups(self) -> list[str]:
        """Return the groups with no decided case, unless a failure has ended the search early."""
        return (
            [] if self._fatal_inputs or self._has_stopped else self._checker.find_missing_groups()
        )

    def _list_failures(self) -> list[Failure]:
        causes = self._index.causes
        failures = [
            self._add_extent(cause)
            for index, cause in enumerate(causes)
            if not (cause.kinds and any(later.includes(cause) for later in causes[index + 1 :]))
        ]
        return sorted(failures, key=lambda failure: failure.call_error is not None)

    def _check_trials(self, trials: Sequence[Trial[Case]]) -> None:
        def has_known_cause(failed: Failed) -> bool:
            return self._find_known_cause(failed) is not None

        for failed in self._checker.check_trials(trials, self._is_excluded, has_known_cause):
            if cause := self._find_known_cause(failed):
                self._failing_cases[cause].append(failed.trial.case)
            can_continue = cause is not None or self._add_cause(failed)
            if isinstance(failed, Errored) and failed.call_error.kind in _FATAL_KINDS:
                self._fatal_inputs.add(classify_input(failed.failing_case))
                can_continue = can_continue and self._can_restart(failed)
            if not can_continue:
                self._has_stopped = True
                return

    def _can_restart(self, errored: Errored) -> bool:
        """Return whether to continue after a crash or a timeout, which costs a new process."""
        counts = self._client.error_counts
        if errored.call_error.kind == "crashed":
            return self._has_known_entry or counts["crashed"] < _MAX_UNRECORDED_CRASHES
        if not self._has_known_entry or self._law.may_time_out:
            return False
        self._is_incomplete = counts["hung"] >= MAX_TIMEOUTS
        return not self._is_incomplete

    def _is_excluded(self, case: Case) -> bool:
        """Return whether a case like `case` has ended the explainer's process."""
        if not (self._fatal_inputs and self._model):
            return bool(self._fatal_inputs) and classify_input(case) in self._fatal_inputs
        return any(
            cause.outcome in _FATAL_KINDS for cause in self._index.list_causes_of_input(case)
        )

    def _add_extent(self, cause: Cause) -> Failure:
        failure = self._failures[cause]
        # Where the search can stop early, the extent would depend on whether it did.
        if self._is_averaged or cause.outcome == "hung" or self._analyzer.is_final(failure):
            return failure
        decided = [*self._checker.summary.decided_cases]
        extent = self._index.list_extent(cause, self._failing_cases[cause], decided)
        ids = dataclasses.replace(cause, factors=tuple(extent)).list_ids()
        return replace(failure, causes=ids) if extent else failure

    def _find_known_cause(self, failed: Failed) -> Cause | None:
        index = self._index
        if cause := index.find_cause(failed):
            return cause
        symptom = index.describe_symptom(failed)
        if cause := index.find_by_predicate(failed):
            ids = dict.fromkeys([*self._failures[cause].causes, *symptom.list_ids()])
            self._failures[cause] = replace(self._failures[cause], causes=tuple(ids))
            return cause
        if not (candidates := index.list_candidates(failed)):
            return None
        if get_error_kind(failed) in _FATAL_KINDS:  # too costly to shrink
            cases = ((cause, case) for cause in candidates for case in self._failing_cases[cause])
            return next((cause for cause, case in cases if case.feature_count > 3), None)
        if symptom not in self._traced_symptoms and (cause := self._trace_to_narrow(failed)):
            self._traced_symptoms[symptom] = cause
        return self._traced_symptoms.get(symptom)

    def _trace_to_narrow(self, failed: Failed) -> Cause | None:
        """Return the known cause that a large case's failure has on the largest narrow cases.

        A step to a much smaller case could reach another fault that only small cases have.
        """
        min_features = min(failed.trial.case.feature_count, MAX_NARROW_FEATURES - 1)
        min_rows = min(failed.trial.case.row_count, MAX_NARROW_ROWS - 2)

        def is_too_small(smaller: Failed) -> bool:
            case = smaller.trial.case
            return case.feature_count < min_features or case.row_count < min_rows

        index, profile = self._index, self._analyzer.profile
        shrinker = Shrinker(failed, self._checker, profile, is_too_small, index.has_cause)
        return index.find_cause(shrinker.shrink())

    def _may_be_corrupted(self) -> bool:
        """Native code that fails on a model may have overwritten memory, and crash much later."""
        return any(cause.kinds and cause.outcome != "wrong" for cause in self._failures)

    def _add_cause(self, failed: Failed) -> bool:
        """Shrink, reproduce and record `failed`. Return whether the search can continue."""
        analyzer, index = self._analyzer, self._index
        max_causes = _MAX_SAMPLED_CAUSES if self._is_averaged else analyzer.profile.max_causes
        if len(index.causes) == max_causes:
            self._is_incomplete = True
            return False
        if get_error_kind(failed) == "crashed" and self._may_be_corrupted():
            self._client.clear_cache()
            if (repeated := self._checker.screen_trial(failed.trial)) is None:
                return True
            failed = repeated
        dtypes = {*index.describe_symptom(failed).factors} & {*DTYPE_INPUTS}

        def is_other_fault(smaller: Failed) -> bool:
            """Removing a model's options may reveal a known cause. No other step may reach one."""
            keeps_dtypes = dtypes <= {*index.describe_symptom(smaller).factors}
            return not (self._model and keeps_dtypes) and index.has_cause(smaller)

        if (analysis := analyzer.analyze(failed, index.has_cause, is_other_fault)) is None:
            return True
        cause, failure = self._identify_cause(analysis), analysis.failure
        if self._model and not analyzer.is_final(failure):
            diagnosis = cause.create_diagnosis(self._model, self._law.input_description)
            failure = replace(failure, diagnosis=diagnosis)
        if all(cause.list_ids() != known.list_ids() for known in index.causes):
            index.causes.append(cause)
            self._failures[cause] = replace(failure, causes=cause.list_ids())
            self._failing_cases[cause] += [failed.trial.case, analysis.smallest.trial.case]
        # A sampled law has failed after one cause, unless a known-failure entry may cover that.
        is_decided = self._is_averaged and not self._has_known_entry
        return not (is_decided or analyzer.is_final(failure))

    def _identify_cause(self, analysis: Analysis) -> Cause:
        failure, smallest, source = analysis
        symptom = self._index.describe_symptom(smallest)
        if self._analyzer.is_final(failure):
            diagnosis = failure.diagnosis
            return Cause(symptom.outcome, factors=(diagnosis.cause,)) if diagnosis else symptom
        if self._model:
            return dataclasses.replace(symptom, kinds=self._analyzer.find_affected_kinds(smallest))
        if isinstance(source, FaultModel):
            return Cause(symptom.outcome, fault=source)
        if failure.fails_on_base_case:
            sizes = self._index.list_size_factors(smallest.trial.case)
            return Cause(symptom.outcome, factors=tuple(sizes))
        return dataclasses.replace(symptom, predicate=source)

    def _find_error_cases(self, trials: Sequence[Trial[Case]]) -> frozenset[Case]:
        """A cause may include more than it should, so test each trial that has its input."""
        counts, error_cases = self._client.error_counts, set()
        max_crashes = counts["crashed"] + MAX_COSTLY_ATTEMPTS
        suspects = [trial for trial in trials if self._index.list_causes_of_input(trial.case)]
        for trial in suspects:
            is_costly = counts["crashed"] > max_crashes or counts["hung"]
            if is_costly or self._checker.screen_trial(trial):
                error_cases.add(trial.case)
        if suspects:
            self._client.clear_cache()  # its results come from a process that may be corrupted
        return frozenset(error_cases)
