"""Evaluates the laws of one explainer, in any order, and gives each a verdict."""

import functools
import math
import zlib
from collections.abc import Collection, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from typing import NamedTuple

from msgspec.structs import replace

from conformance import registry
from conformance.core.case import Case
from conformance.core.law import Explanation, Law
from conformance.core.records import ComparisonRecord, Failure, SavedCase, Verdict
from conformance.core.trial import Trial
from conformance.engine.checker import Checker
from conformance.engine.client import ExplainerClient
from conformance.engine.comparison import (
    CallContext,
    Errored,
    ExplainerProxy,
    Skipped,
    Violated,
    evaluate_trial,
)
from conformance.engine.conclusion import build_verdict, record_harness_error
from conformance.engine.measurements import measure_convergence, measure_law
from conformance.engine.reproduction import (
    FailureAnalyzer,
    record_comparison,
    record_failure,
    reproduce_failure,
)
from conformance.engine.sampling import StatisticalChecker, measure_min_runs
from conformance.engine.search import MAX_TIMEOUTS, FailureSearch, SearchResult
from conformance.engine.shrinking import MAX_COSTLY_ATTEMPTS
from conformance.engine.trials import Coverage, ExplainerInfo, TrialSource
from conformance.errors import UsageError
from conformance.options import PROFILES, Options


class Undecided(NamedTuple):
    reason: str
    is_ordinary_decline: bool = False  # which makes a whole law undecided


type TrialVerdict = Failure | ComparisonRecord | Undecided  # the record is of a law that holds


class LawEvaluator:
    def __init__(
        self,
        explainer: ExplainerInfo,
        client: ExplainerClient,
        source: TrialSource,
        options: Options,
        known_law_ids: Collection[str] = (),
    ) -> None:
        """`known_law_ids` are the laws with a known-failure entry."""
        self.explainer, self.client = explainer, client
        self._source, self._options, self._known_law_ids = source, options, known_law_ids
        self._family, self._claims = explainer.family, explainer.claims
        self._context = CallContext(client, explainer.family, options.seed)
        self._verdicts: dict[str, Verdict] = {}
        self._results: dict[str, SearchResult] = {}
        self._last_timeout: Failure | None = None
        self._fatal_failure: Failure | None = None

    def __repr__(self) -> str:
        return self.explainer.name

    def create_verdict(self, law: Law) -> Verdict:
        """Return a verdict for `law` with no result yet."""
        name, options = self.explainer.name, self._options
        return Verdict(name, law.id, "inconclusive", law.statement, options.seed, options.profile)

    def evaluate_law(self, law: Law) -> Verdict:
        if law.id not in self._verdicts:
            try:
                self._verdicts[law.id] = self._decide_law(law)
            except UsageError, CancelledError:
                raise
            except Exception as error:
                self._verdicts[law.id] = record_harness_error(self.create_verdict(law), error)
        return self._verdicts[law.id]

    def is_violated(self, law: Law) -> bool:
        """Return whether a result violates `law`. This skips shrinking, and ignores call errors."""
        if law.get_skip_reason(self._claims):
            return False
        failures = self._create_checker(law).check_trials(self._list_trials(law))
        return any(isinstance(failed, Violated) for failed in failures)

    def check_trial(self, law: Law, trial: Trial[Case]) -> TrialVerdict:
        """Check one trial. After a timeout or many crashes, return that failure for every trial,
        so that a caller that shrinks does not wait for hundreds more.
        """
        if self._fatal_failure:
            return self._fatal_failure
        result, counts = (
            self._decide_trial(self._create_checker(law), trial),
            self.client.error_counts,
        )
        if isinstance(result, Failure) and (
            counts["hung"] or counts["crashed"] > MAX_COSTLY_ATTEMPTS
        ):
            self._fatal_failure = result
        return result

    def list_pilot_trials(self) -> list[Trial[Case]]:
        """Return the trials on which a sampled explainer's rare jumps are measured."""
        error_cases = {case for result in self._results.values() for case in result.error_cases}
        trials = self._source.get_trials(self.explainer, "narrow")
        return [trial for trial in trials if trial.case not in error_cases]

    def replay_case(self, saved: SavedCase) -> TrialVerdict:
        """Check `saved` again. The evaluator must not have made any call yet."""
        law = registry.get_law(saved.law)
        if reason := law.get_skip_reason(self._claims):
            return Undecided(f"The law is no longer promised: {reason}.")
        checker = self._create_checker(law)
        checker.min_runs = saved.min_runs
        if failed := reproduce_failure(checker, saved.trial, saved.preceding_cases):
            return record_failure(failed, checker, self._options, saved.preceding_cases)
        # A fixed explainer can be correct on a shrunk case whose expected values are all zero.
        return self._decide_trial(checker, saved.trial, accepts_any_scale=True)

    def explain(self, trial: Trial[Case], run_count: int) -> Explanation[Case] | None:
        """Explain the case of `trial` for a measurement. Only laws report a failed call."""
        if self.client.error_counts["hung"] or self.client.error_counts["crashed"]:
            return None
        result = ExplainerProxy(self._context, trial, run_count).explain_trial()
        return result if isinstance(result, Explanation) else None

    def _decide_law(self, law: Law) -> Verdict:
        template = self.create_verdict(law)
        if reason := law.get_skip_reason(self._claims):
            covering = [each for each in registry.list_laws(law.family) if each.covers]
            if law.covers and all(each.get_skip_reason(self._claims) for each in covering):
                note = f"Its claims exclude every law that checks all ordinary input: {reason}."
                return replace(template, note=note, undecided=note)
            return replace(template, status="not_applicable", note=f"Not promised: {reason}.")
        if self.client.error_counts["hung"] >= MAX_TIMEOUTS and (timeout := self._last_timeout):
            note = f"Not run, as the explainer had hung {MAX_TIMEOUTS} times."
            return replace(template, status="error", note=note, undecided=note, failure=timeout)
        trials, deferral_note = self._remove_deferred(law, self._list_trials(law))
        if not trials and deferral_note:
            return replace(template, note="All its cases fail another law first.")

        self._results[law.id] = result = self._search_failures(law, trials)
        verdict = build_verdict(template, law, self._family, result)
        timeouts = (f for f in verdict.failures if f.call_error and f.call_error.kind == "hung")
        self._last_timeout = next(timeouts, self._last_timeout)

        is_unreproduced = verdict.failure and not verdict.failure.reproduced
        if is_unreproduced and not law.checks_call_state and (other := self._find_state_failure()):
            return replace(template, note=f"It cannot be judged while {other} fails.")
        has_errors = any(failure.call_error for failure in verdict.failures)
        if law.plots_convergence and not has_errors:
            verdict = replace(verdict, convergence=measure_convergence(trials, self._context))
        if law.measure and not has_errors:
            verdict = replace(verdict, measurements=measure_law(law, trials, self._context))
        return replace(verdict, note=f"{verdict.note} {deferral_note}".strip())

    def _search_failures(self, law: Law, trials: Sequence[Trial[Case]]) -> SearchResult:
        def get_extra_trials(round_number: int) -> list[Trial[Case]]:
            return self._remove_deferred(law, self._list_trials(law, round_number))[0]

        checker = self._create_checker(law, self._create_coverage(law, trials))
        get_unused_trials = functools.partial(self._source.get_diagnosis_trials, self.explainer)
        analyzer = FailureAnalyzer(checker, self._options, get_unused_trials)
        with closing(FailureSearch(analyzer, law.id in self._known_law_ids)) as search:
            return search.run(trials, get_extra_trials)

    def _decide_trial(
        self, checker: Checker, trial: Trial[Case], accepts_any_scale: bool = False
    ) -> TrialVerdict:
        if failed := next(checker.check_trials([trial]), None):
            return record_failure(failed, checker, self._options)
        law, summary = checker.law, checker.summary
        budget = PROFILES[self._options.profile].sampling
        run_count = 1
        if law.is_averaged(self._claims):
            run_count = budget.runs_per_case if accepts_any_scale else 2
        result = evaluate_trial(law, self._context, trial, run_count=run_count)
        if isinstance(result, Errored):
            return record_failure(result, checker, self._options)
        if isinstance(result, Skipped):
            if case := result.declined_case:
                is_ordinary = not self._family.list_special_inputs(case)
                return Undecided(f"It declines the case: “{result.decline_message}”.", is_ordinary)
            return Undecided(result.undecided_reason or "The law does not apply to the case.")
        is_bounded = result.comparison.holds and result.comparison.tolerance < math.inf
        if summary.case_count or (accepts_any_scale and is_bounded):
            return record_comparison(result.comparison)
        return Undecided(summary.inconclusive_reason or law.no_case_message)

    def _list_trials(self, law: Law, round_number: int = 0) -> list[Trial[Case]]:
        get_trials = functools.partial(self._source.get_trials, self.explainer)
        sizes = [size for size in law.sizes if size != "glossary" or not round_number]
        trials = [t for size in sizes for t in get_trials(size, round_number)[: law.max_cases]]
        if self._claims.sampled and law.checks_call_state:
            trials[1:3] = [replace(trial, uses_seed_zero=True) for trial in trials[1:3]]
        elif self._claims.sampled and law.holds_per_run:
            # One run decides, so each law gets other seeds.
            trials = [replace(trial, seed_offset=zlib.crc32(law.id.encode())) for trial in trials]
        # A timeout is too costly to shrink, so the small cases come first.
        return sorted(trials, key=self._family.complexity) if law.may_time_out else trials

    def _remove_deferred(
        self, law: Law, trials: list[Trial[Case]]
    ) -> tuple[list[Trial[Case]], str]:
        """Return `trials` without those whose failures another law reports, and a note on those.

        That law is evaluated even if it is not selected, so verdicts do not depend on `--law`.
        """
        laws = registry.list_laws(law.family)
        dependencies = [each for each in laws if each.reports_errors and not law.reports_errors]
        dependencies += [each for each in laws if each.name == law.defers_to]
        notes = []
        for dependency in dependencies:
            self.evaluate_law(dependency)
            if (result := self._results.get(dependency.id)) is None:
                continue
            kept = [trial for trial in trials if not _is_deferred(trial.case, dependency, result)]
            if count := len(trials) - len(kept):
                notes.append(f"{count} case(s) are left to {dependency.id}.")
            trials = kept
        return trials, " ".join(notes)

    def _create_coverage(self, law: Law, trials: Sequence[Trial[Case]]) -> Coverage:
        if not (law.covers and law.needs_coverage(self._claims)):
            return Coverage((), ())
        fixed = (
            self._source.get_trials(self.explainer, "glossary") if "glossary" in law.sizes else ()
        )
        cases = [trial.case for trial in trials if trial not in fixed]
        valid = [c for c in cases if c.is_claimed(self._claims) and self._family.is_valid_case(c)]
        return Coverage(law.covers, valid)

    def _create_checker(self, law: Law, coverage: Coverage | None = None) -> Checker:
        if not law.is_averaged(self._claims):
            return Checker(law, self._context, coverage)

        def run_pilot() -> int | Errored:
            return measure_min_runs(self.list_pilot_trials(), self._context)

        budget = PROFILES[self._options.profile].sampling
        return StatisticalChecker(law, self._context, coverage, budget, run_pilot)

    def _find_state_failure(self) -> str | None:
        """Return a selected law whose failure explains why another does not reproduce."""
        for law in registry.list_laws(self._family.name):
            if law.checks_call_state and law.id in (self._options.laws or [law.id]):
                failure = self.evaluate_law(law).failure
                if failure and failure.reproduced and failure.diagnosis:
                    return law.id
        return None


def _is_deferred(case: Case, dependency: Law, result: SearchResult) -> bool:
    if dependency.reports_errors:
        return case in result.error_cases
    return any(cause.factors for cause in result.causes.list_causes_of_input(case))
