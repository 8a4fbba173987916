"""Checks a law on the mean of many runs: screen every case, and confirm a suspect on new seeds.

Screening decides where runs are spent, and can pass a case. Only confirmation can fail one.
"""

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from conformance.core.case import Case
from conformance.core.law import Law
from conformance.core.records import Sampling
from conformance.core.trial import Trial
from conformance.engine import sequential_test
from conformance.engine.checker import Checker
from conformance.engine.client import Stage
from conformance.engine.comparison import (
    CallContext,
    Errored,
    ExplainerProxy,
    Failed,
    Passed,
    Skipped,
    Violated,
    evaluate_trial,
    is_informative,
)
from conformance.engine.sequential_test import Estimate
from conformance.engine.trials import Coverage
from conformance.options import SamplingBudget

_INITIAL_RUN_COUNT = 3  # sufficient only if every run is within the tolerance
_MIN_ESTIMATE_RUN_COUNT = 16
_EXTEND_Z_SCORE = 2.5  # standard errors past the allowance at which a case gets more runs
_SUSPECT_Z_SCORE = 4.0
_MIN_PASSED_CASES = 3
_MIN_RUNS_TO_FAIL = 1000
_PILOT_CASE_COUNT, _PILOT_RUN_COUNT = 8, 256
_NEGLIGIBLE_NOISE = 0.01

type _Interruption = Errored | Skipped | None  # a call that failed or was declined, if any


@dataclass
class _CaseState:
    result: Passed | Violated  # of the latest runs
    estimate: Estimate
    is_passed: bool = False
    is_confirmed: bool = False  # the false-alarm bound assumes at most one confirmation of a case
    is_unresolved: bool = False  # it is still suspect on new seeds, but not proved
    violation: Violated | None = None
    run_budget: int = 0  # that screening was last given

    @property
    def is_decided(self) -> bool:
        return self.is_passed or self.violation is not None

    def create_violation(self, variance_bound: float | None = None) -> Violated:
        return Violated(
            trial=self.result.trial,
            choices=self.result.choices,
            explanations=self.result.explanations,
            comparison=self.result.comparison,
            variance_bound=variance_bound,
        )


def measure_min_runs(trials: Sequence[Trial[Case]], context: CallContext) -> int | Errored:
    """Return the runs needed to observe the explainer's rare jumps, which fewer take for a bias."""
    results = (ExplainerProxy(context, t, _PILOT_RUN_COUNT).explain_trial() for t in trials)
    min_runs = _PILOT_RUN_COUNT // 2
    answered = (result for result in results if not isinstance(result, Skipped))
    for result in itertools.islice(answered, _PILOT_CASE_COUNT):
        if isinstance(result, Errored):
            return result
        values = result.values
        unit = np.abs(values.mean(axis=0)).max() if result.case.IS_SCALE_FREE else result.scale
        if unit and result.scale > 20 * result.rounding:
            min_runs = max(min_runs, sequential_test.count_runs_for_variance(values / unit))
    return min_runs


class StatisticalChecker(Checker):
    def __init__(
        self,
        law: Law,
        context: CallContext,
        coverage: Coverage | None,
        budget: SamplingBudget,
        run_pilot: Callable[[], int | Errored],
    ) -> None:
        """`run_pilot` is `measure_min_runs` on ordinary trials. It is called only for a proof."""
        super().__init__(law, context, coverage)
        self._budget, self._run_pilot = budget, run_pilot
        self._max_screen_runs = budget.max_runs // 4  # a proof takes four times as many
        self._states: list[_CaseState] = []
        # Laws with wide cases make one shared call each, so their extra runs cost little.
        self._remaining_noisy_cases = budget.noisy_case_count * (6 if "wide" in law.sizes else 1)

    def check_trials(
        self,
        trials: Sequence[Trial[Case]],
        is_excluded: Callable[[Case], bool] = lambda case: False,
        has_known_cause: Callable[[Violated], bool] = lambda violated: False,
    ) -> Iterator[Failed]:
        for trial in trials:
            state = self._estimate_trial(trial, _INITIAL_RUN_COUNT, is_excluded=is_excluded)
            if isinstance(state, _CaseState):
                state = self._screen_case(state, has_known_cause) or state
            yield from self._record_case(trial, state)
        for state in self._select_undecided_cases():
            interruption = self._sample_until_decided(state, self._max_screen_runs, has_known_cause)
            yield from self._record_case(state.result.trial, interruption or state)
        self._summarize_cases()

    def screen_trial(self, trial: Trial[Case]) -> Failed | None:
        state = self._estimate_trial(trial, _INITIAL_RUN_COUNT)
        if isinstance(state, _CaseState) and isinstance(state.result, Violated):
            state = self._estimate_trial(trial, _MIN_ESTIMATE_RUN_COUNT)
            if isinstance(state, _CaseState) and self._is_suspect(state.estimate):
                return state.create_violation()
        return state if isinstance(state, Errored) else None

    def confirm_failure(self, trial: Trial[Case]) -> Failed | None:
        run_count = self._budget.runs_per_case
        if isinstance(state := self._estimate_trial(trial, run_count), _CaseState):
            state = self._sample_until_decided(state, run_count, lambda violated: False) or state
        if isinstance(state, _CaseState):
            return state.violation
        return state if isinstance(state, Errored) else None

    def copy_for_reproduction(self, context: CallContext) -> Self:
        checker = type(self)(self.law, context, None, self._budget, self._run_pilot)
        if self.min_runs and isinstance(min_runs := self._run_pilot(), int):
            checker.min_runs = min_runs
        return checker

    def _record_case(
        self, trial: Trial[Case], state: _CaseState | Errored | Skipped
    ) -> Iterator[Failed]:
        if not isinstance(state, _CaseState):
            self._record_result(trial, state)
        elif state.is_decided:
            comparison = state.result.comparison
            errors = comparison.compute_errors(comparison.differences.mean(axis=0))
            self._count_case(state.result, float(errors.max()))
        failed = state.violation if isinstance(state, _CaseState) else state
        if isinstance(failed, Violated | Errored):
            self._summarize_cases()
            yield failed

    def _estimate_trial(
        self, trial: Trial[Case], run_count: int, **proxy_options: object
    ) -> _CaseState | Errored | Skipped:
        result = evaluate_trial(self.law, self.context, trial, run_count=run_count, **proxy_options)
        if isinstance(result, Errored | Skipped):
            return result
        if not is_informative(comparison := result.comparison, self.law, self.context.claims):
            return Skipped()
        estimate = Estimate(
            differences=comparison.differences / comparison.scale,
            allowance=comparison.tolerance / comparison.scale,
            is_one_sided=comparison.bound != "equal",
        )
        return _CaseState(result, estimate)

    def _extend_runs(self, state: _CaseState, run_count: int, stage: Stage) -> _Interruption:
        extended = self._estimate_trial(state.result.trial, run_count, stage=stage)
        if not isinstance(extended, _CaseState):
            return extended
        state.result, state.estimate = extended.result, extended.estimate
        return None

    def _screen_case(
        self, state: _CaseState, has_known_cause: Callable[[Violated], bool]
    ) -> _Interruption:
        self._states.append(state)
        self._record_result(state.result.trial, state.result)
        self.coverage.require_groups(state.result.trial.case)
        state.is_passed = isinstance(state.result, Passed)
        if state.is_passed:
            return None
        has_budget = self._remaining_noisy_cases > 0
        run_budget = self._budget.runs_per_case if has_budget else _MIN_ESTIMATE_RUN_COUNT
        if not (interruption := self._sample_until_decided(state, run_budget, has_known_cause)):
            self._remaining_noisy_cases -= state.estimate.run_count > _MIN_ESTIMATE_RUN_COUNT
        return interruption

    def _is_suspect(self, estimate: Estimate) -> bool:
        provable = [
            sequential_test.compute_provable_excess(deviation**2, self._budget.max_runs)
            for deviation in estimate.standard_deviations
        ]
        return bool(((estimate.z_scores >= _SUSPECT_Z_SCORE) & (estimate.excess >= provable)).any())

    def _sample_until_decided(
        self, state: _CaseState, run_budget: int, has_known_cause: Callable[[Violated], bool]
    ) -> _Interruption:
        """Double the runs until the case passes, is confirmed, or has used `run_budget`."""
        run_count = max(state.estimate.run_count, _MIN_ESTIMATE_RUN_COUNT)
        state.run_budget = run_budget
        while not (interruption := self._extend_runs(state, run_count, Stage.SCREEN)):
            if self._is_suspect(state.estimate) and not state.is_confirmed:
                if not has_known_cause(violation := state.create_violation()):
                    return self._confirm_case(state)
                state.violation = violation
                break
            state.is_passed = state.estimate.upper_limit <= self._budget.margin
            looks_biased = state.estimate.z_scores.max() >= _EXTEND_Z_SCORE
            max_runs = self._max_screen_runs if looks_biased else run_budget
            if state.is_passed or run_count >= max_runs:
                break
            run_count *= 2
        return interruption

    def _confirm_case(self, state: _CaseState) -> _Interruption:
        state.is_confirmed = state.is_unresolved = True  # it stays unresolved if a call fails
        if not self.min_runs:
            if isinstance(pilot := self._run_pilot(), Errored):
                return pilot
            self.min_runs = max(pilot, _MIN_RUNS_TO_FAIL)
        # The column is chosen before any new run, so there is one hypothesis and not one for each.
        is_suspect = state.estimate.z_scores >= _SUSPECT_Z_SCORE
        column = int(np.argmax(np.where(is_suspect, state.estimate.excess, -np.inf)))
        sign = state.estimate.signs[column]
        min_runs, max_runs = self.min_runs, max(self._budget.max_runs, self.min_runs)
        run_count = max(state.estimate.run_count, 4 * _MIN_ESTIMATE_RUN_COUNT)
        while not (interruption := self._extend_runs(state, run_count, Stage.CONFIRM)):
            estimate = state.estimate
            sample = sign * estimate.differences[:, column] - estimate.allowance
            z_score = sample.mean() / estimate.standard_errors[column]
            bound = sequential_test.bound_variance(float(estimate.standard_deviations[column]) ** 2)
            is_reliable = run_count >= max(
                min_runs, sequential_test.count_runs_for_variance(sample)
            )
            if is_reliable and sequential_test.is_mean_proved_positive(sample, bound):
                state.violation, state.is_unresolved = state.create_violation(bound), False
                break
            if z_score < 1 or run_count >= max_runs:
                state.is_passed = estimate.upper_limit <= self._budget.margin
                state.is_unresolved = not state.is_passed and z_score >= _SUSPECT_Z_SCORE
                break
            next_count = (
                min(2 * run_count, min_runs) if run_count < min_runs else run_count * 4 // 3
            )
            run_count = min(next_count, max_runs)
        return interruption

    def _estimate_runs_to_pass(self, estimate: Estimate) -> float:
        return (2.5 * estimate.noise / (self._budget.margin + estimate.allowance)) ** 2

    def _select_undecided_cases(self) -> Iterator[_CaseState]:
        """Yield cases by increasing noise, until enough have passed and each group has one."""
        candidates = [
            state
            for state in self._states
            if not (state.is_decided or state.is_confirmed)
            and state.run_budget != self._max_screen_runs
            and self._estimate_runs_to_pass(state.estimate) <= self._max_screen_runs
        ]
        attempt_counts: Counter[str] = Counter()
        for state in sorted(candidates, key=lambda state: state.estimate.noise):
            groups = self.coverage.list_groups(state.result.trial.case)
            goals = [group for group in self.find_missing_groups() if group in groups]
            goals += ["count"] if self.summary.case_count < _MIN_PASSED_CASES else []
            if any(attempt_counts[goal] < 2 * _MIN_PASSED_CASES for goal in goals):
                attempt_counts.update(goals)
                yield state

    def _compute_detectable_bias(self, estimate: Estimate) -> float:
        noticeable = _EXTEND_Z_SCORE * estimate.noise / math.sqrt(estimate.run_count)
        provable = sequential_test.compute_provable_excess(estimate.noise**2, self._budget.max_runs)
        return estimate.allowance + max(noticeable, provable)

    def _summarize_cases(self) -> None:
        if not (estimates := [state.estimate for state in self._states]):
            return
        noisy = [estimate for estimate in estimates if estimate.noise > _NEGLIGIBLE_NOISE]
        extended = [estimate for estimate in noisy if estimate.run_count > _MIN_ESTIMATE_RUN_COUNT]
        biases = [*map(self._compute_detectable_bias, extended)]
        self.summary.sampling = Sampling(
            runs=sum(estimate.run_count for estimate in estimates),
            undecided=len(estimates) - self.summary.case_count,
            noise=statistics.median(estimate.noise for estimate in noisy) if noisy else 0.0,
            detectable_bias=min(map(self._compute_detectable_bias, estimates)),
            detectable_bias_in_noise=statistics.median(biases) if biases else None,
            false_alarm_bound=len(estimates) * sequential_test.FALSE_ALARM_PER_CASE,
        )
        self.summary.inconclusive_reason = self._explain_undecided_cases()

    def _explain_undecided_cases(self) -> str:
        states, case_count = self._states, self.summary.case_count
        if any(state.is_unresolved for state in states):
            return (
                "A case looks biased, but its noise comes in jumps too rare to prove that. "
                "Raise the explainer's budget, or use the thorough profile."
            )
        has_enough = case_count >= min(_MIN_PASSED_CASES, len(states))
        missing = {*self.find_missing_groups()}
        blocking = [
            state.estimate
            for state in states
            if not state.is_decided
            and (not has_enough or missing & {*self.coverage.list_groups(state.result.trial.case)})
        ]
        if not blocking:
            return ""
        typical = sorted(blocking, key=self._estimate_runs_to_pass)[:_MIN_PASSED_CASES][-1]
        factor = max(2, math.ceil(2 * self._estimate_runs_to_pass(typical) / self._max_screen_runs))
        return (
            f"Only {case_count} of {len(states)} cases could be decided: one run varies by "
            f"{typical.noise:.0%} of the largest value. Raise the explainer's budget "
            f"about {factor} times, or claim a larger bias."
        )
