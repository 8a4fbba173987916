"""Checks a law that must hold on every single call. `sampling` extends this to means."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Self

from conformance.core.case import Case
from conformance.core.law import Law
from conformance.core.records import Sampling
from conformance.core.trial import Trial
from conformance.engine.comparison import (
    CallContext,
    Errored,
    Failed,
    Passed,
    Skipped,
    Violated,
    evaluate_trial,
    is_informative,
)
from conformance.engine.trials import Coverage


@dataclass
class CheckSummary:
    """What a checker has decided so far."""

    case_count: int = 0
    worst: tuple[float, float] | None = None  # an error and its tolerance
    decided_cases: set[Case] = field(default_factory=set)  # of the trials
    answered_cases: set[Case] = field(default_factory=set)  # of their calls
    skipped: list[tuple[Trial[Case], Skipped]] = field(default_factory=list)
    inconclusive_reason: str = ""
    sampling: Sampling | None = None


class Checker:
    def __init__(self, law: Law, context: CallContext, coverage: Coverage | None = None) -> None:
        self.law, self.context, self.coverage = law, context, coverage or Coverage((), ())
        self.summary = CheckSummary()
        self.min_runs = 0  # on which a sampled explainer may be failed

    def check_trials(
        self,
        trials: Sequence[Trial[Case]],
        is_excluded: Callable[[Case], bool] = lambda case: False,
        has_known_cause: Callable[[Violated], bool] = lambda violated: False,
    ) -> Iterator[Failed]:
        """Yield each violation and each failed call, and add all results to `summary`.

        A trial is skipped if it needs a call that `is_excluded`. A violation that
        `has_known_cause` needs no statistical proof.
        """
        for trial, next_trial in zip_longest(trials, trials[1:]):
            result = evaluate_trial(
                self.law, self.context, trial, next_trial=next_trial, is_excluded=is_excluded
            )
            self._record_result(trial, result)
            # A loose tolerance is still a bound: it cannot pass a law, but it can fail one.
            if isinstance(result, Violated) or (
                isinstance(result, Passed)
                and is_informative(result.comparison, self.law, self.context.claims)
            ):
                self._count_case(result, result.comparison.error)
            if isinstance(result, Violated | Errored):
                yield result

    def screen_trial(self, trial: Trial[Case]) -> Failed | None:
        """Test `trial` cheaply, to guide shrinking. No verdict depends on the result."""
        return self.confirm_failure(trial)

    def confirm_failure(self, trial: Trial[Case]) -> Failed | None:
        result = evaluate_trial(self.law, self.context, trial)
        return result if isinstance(result, Violated | Errored) else None

    def copy_for_reproduction(self, context: CallContext) -> Self:
        """Return a checker for another form of a confirmed failure, on the process `context`."""
        return type(self)(self.law, context)

    def find_missing_groups(self) -> list[str]:
        return self.coverage.find_missing_groups(self.summary.decided_cases)

    def _record_result(self, trial: Trial[Case], result: Passed | Failed | Skipped) -> None:
        if isinstance(result, Skipped):
            self.summary.skipped.append((trial, result))
        elif isinstance(result, Errored):
            self.summary.decided_cases.add(trial.case)
        else:
            self.summary.answered_cases.update(each.case for each in result.explanations)

    def _count_case(self, result: Passed | Violated, error: float) -> None:
        summary, tolerance = self.summary, result.comparison.tolerance
        summary.case_count += 1
        summary.decided_cases.add(result.trial.case)
        if summary.worst is None or error * summary.worst[1] > summary.worst[0] * tolerance:
            summary.worst = float(error), float(tolerance)
