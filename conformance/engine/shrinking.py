"""Minimizes a failing trial, with the family's shrink passes or else with Hypothesis."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from conformance.core.case import Case
from conformance.core.trial import Trial
from conformance.engine.checker import Checker
from conformance.engine.comparison import Errored, Failed, Violated, get_error_kind
from conformance.engine.trials import search_strategy
from conformance.options import Profile

MAX_COSTLY_ATTEMPTS = 12  # where each needs a new process
_MAX_SAMPLED_ATTEMPTS = 60
_MAX_COST = 200_000_000  # in model rows
_CLEAR_ERROR_RATIO = 100  # an error of this many tolerances must stay above that
_MAX_ERROR_REDUCTION = 100  # of the error relative to the compared magnitude


@dataclass
class Shrinker:
    """Shrinks `original` within a fixed number of attempts and model rows."""

    original: Failed
    checker: Checker
    profile: Profile
    is_rejected: Callable[[Failed], bool]  # no step goes to such a failure
    is_goal: Callable[[Failed], bool] = lambda failed: False  # shrinking stops at such a failure
    _results: dict[Trial[Case], bool] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        context = self.checker.context
        self._family, self._claims, self._client = context.family, context.claims, context.client
        self._smallest, self._is_finished = self.original, False
        self._results[self.original.trial] = True
        self._max_cost = self._client.cost + _MAX_COST
        self._max_attempts = self.profile.shrink_attempts
        if get_error_kind(self.original) == "crashed" or self.checker.law.max_cases:
            self._max_attempts = MAX_COSTLY_ATTEMPTS
        elif self._claims.sampled:
            self._max_attempts = _MAX_SAMPLED_ATTEMPTS

    def shrink(self) -> Failed:
        if self._family.shrink_passes:
            while self._run_passes():
                pass
        elif self._family.strategy:
            self._run_hypothesis()
        return self._smallest

    def _run_passes(self) -> bool:
        """Run each pass greedily, and return whether another round could shrink further."""
        complexity, before = self._family.complexity, self._smallest
        limit = complexity(before.trial)
        for shrink_pass in self._family.shrink_passes:
            position, candidates = 0, shrink_pass(self._smallest.trial)
            while not self._is_finished and (trial := next(candidates, None)) is not None:
                is_new = trial not in self._results and complexity(trial) < limit
                if is_new and trial.case.is_claimed(self._claims) and self._test_trial(trial):
                    # Resume at the same position: the earlier candidates have just been rejected.
                    candidates = itertools.islice(shrink_pass(trial), position, None)
                    limit = complexity(trial)
                else:
                    position += 1
        return self._smallest is not before and not self._is_finished

    def _run_hypothesis(self) -> None:
        """Repeat the search that drew the trials, now accepting those with the same fault."""
        complexity, original = self._family.complexity, self.original.trial

        def accept_trial(example: Trial[Case]) -> bool:
            trial = replace(example, index=original.index, seed_offset=original.seed_offset)
            if trial not in self._results and complexity(trial) <= complexity(self._smallest.trial):
                return not self._is_finished and self._test_trial(trial)
            return self._results.setdefault(trial, False)

        count, seed = self.profile.narrow_case_count, self.checker.context.seed
        self._max_attempts *= 4  # its steps are smaller than those of a pass
        search_strategy(self._family, self._claims, count, seed, accept_trial)

    def _test_trial(self, trial: Trial[Case]) -> bool:
        """Return whether `trial` shows the original fault. If so, it becomes the smallest."""
        if len(self._results) > self._max_attempts or self._client.cost >= self._max_cost:
            self._is_finished = True
            return False
        failed = self.checker.screen_trial(trial)
        self._results[trial] = False
        if failed is None or self.is_rejected(failed):
            return False
        if not is_same_fault(failed, self.original):
            self._is_finished = get_error_kind(failed) == "hung"
            return False
        self._smallest, self._is_finished, self._results[trial] = failed, self.is_goal(failed), True
        return True


def is_same_fault(candidate: Failed, original: Failed) -> bool:
    if isinstance(candidate, Errored) and isinstance(original, Errored):
        first_words = {each.call_error.message.partition(" ")[0] for each in (candidate, original)}
        return len(first_words) == 1
    if not (isinstance(candidate, Violated) and isinstance(original, Violated)):
        return False
    before, after = original.comparison, candidate.comparison
    was_clear, is_clear = (c.error > _CLEAR_ERROR_RATIO * c.tolerance for c in (before, after))
    scaled_error = _MAX_ERROR_REDUCTION * after.error * before.scale
    is_too_small = scaled_error < min(before.error, before.scale) * after.scale
    return not is_too_small and (is_clear or not was_clear or original.variance_bound is not None)
