"""Runs subjects over seeds, on all cores."""

import math
import multiprocessing
import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from typing import NamedTuple

from catalogue import Subject
from tqdm import tqdm

import conformance
from conformance import registry
from conformance.api import add_explainers
from conformance.core.law import Law
from conformance.core.records import Verdict, split_by_cause
from conformance.engine.evaluation import LawEvaluator
from conformance.engine.runner import Runner
from conformance.options import Options

# These take ten times as long as the others, and so get only one seed in so many.
_SAMPLED_FAULTS, _CORRECT_SAMPLERS, _CORRECT_ON_LIBRARY_MODELS = 2, 4, 16


class Job(NamedTuple):
    subject: Subject
    seed: int
    profile: str
    # The laws to try first, after which one catch is enough. None asks for every law that catches.
    likely_laws: tuple[str, ...] | None = None


class Outcome(NamedTuple):
    subject: Subject
    seed: int
    failed_laws: tuple[str, ...]
    undecided_laws: tuple[str, ...] = ()
    errored_laws: tuple[str, ...] = ()  # laws under which a call raised or was malformed

    @property
    def is_caught(self) -> bool:
        """An exception is no catch, as it may be a bug that the subject was not meant to have."""
        if self.subject.origin == "useless":
            return bool(self.failed_laws or self.undecided_laws or self.errored_laws)
        return bool(self.failed_laws or (self.subject.is_erring and self.errored_laws))

    @property
    def is_false_alarm(self) -> bool:
        return not self.subject.is_faulty and bool(self.failed_laws or self.errored_laws)


def run_faulty(subjects: Sequence[Subject], seeds: range, profile: str, jobs: int) -> list[Outcome]:
    """On the first seed, find every law that catches a deterministic fault; on others, one."""
    first_jobs = [
        Job(each, seeds[0], profile, () if each.is_sampled else None) for each in subjects
    ]
    first = list(_run_jobs(first_jobs, jobs))
    later = [
        Job(outcome.subject, seed, profile, outcome.failed_laws)
        for outcome in first
        for seed in seeds[:: _SAMPLED_FAULTS if outcome.subject.may_be_missed else 1][1:]
    ]
    return [*first, *_run_jobs(later, jobs)]


def run_correct(
    subjects: Sequence[Subject], seeds: range, profile: str, jobs: int
) -> list[Outcome]:
    def select_seeds(subject: Subject) -> range:
        stride = _CORRECT_SAMPLERS if subject.is_sampled else 1
        stride = _CORRECT_ON_LIBRARY_MODELS if subject.libraries else stride
        return seeds[: math.ceil(len(seeds) / stride)]

    all_jobs = [Job(each, seed, profile) for each in subjects for seed in select_seeds(each)]
    return list(_run_jobs(all_jobs, jobs))


def _run_jobs(jobs: list[Job], processes: int) -> Iterator[Outcome]:
    """Sort `jobs` by seed and family, so that a process reuses the trials it has drawn."""
    jobs.sort(key=lambda job: (job.seed, job.subject.family))
    os.environ |= {"OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}  # for the new processes
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
    try:
        outcomes = pool.map(run_job, jobs, chunksize=4)
        yield from tqdm(outcomes, total=len(jobs), unit="run", mininterval=10, leave=False)
    finally:
        pool.shutdown(cancel_futures=True)


def run_job(job: Job) -> Outcome:
    subject = job.subject
    with warnings.catch_warnings(action="ignore"):
        if subject.origin == "useless":
            return _find_rejection(job)
        if (
            subject.is_faulty
            and not subject.is_erring
            and (failed_laws := _list_violated_laws(job))
        ):
            return Outcome(subject, job.seed, failed_laws)
        # A stale cache shows only against a new process, so a miss gets the whole isolated run.
        results = conformance.check(
            subject.load_explainer(), seed=job.seed, profile=job.profile, isolate=subject.is_faulty
        ).results
    return _summarize_verdicts(job, results)


def _summarize_verdicts(job: Job, verdicts: Sequence[Verdict]) -> Outcome:
    def select_laws(status: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(v.law for v in split_by_cause(verdicts) if v.status == status))

    return Outcome(job.subject, job.seed, *map(select_laws, ("fail", "inconclusive", "error")))


@contextmanager
def _open_evaluator(job: Job) -> Iterator[tuple[LawEvaluator, list[Law]]]:
    with closing(Runner(Options(job.seed, job.profile, isolate=False), None)) as runner:
        tasks = add_explainers(runner, [job.subject.load_explainer()], None)
        yield runner.get_evaluator(tasks[0][0]), [registry.get_law(law_id) for _, law_id in tasks]


def _list_violated_laws(job: Job) -> tuple[str, ...]:
    """Return the laws that fail, without the shrinking and diagnosis that would follow."""
    with _open_evaluator(job) as (evaluator, laws):
        ordered = dict.fromkeys([*map(registry.get_law, job.likely_laws or ()), *laws])
        violated = (law.id for law in ordered if evaluator.is_violated(law))
        return tuple(violated) if job.likely_laws is None else tuple(islice(violated, 1))


def _find_rejection(job: Job) -> Outcome:
    """Stop at the first law that does not pass. Laws that cover groups of input come first."""
    # The quick profile has the fewest cases, and so is the easiest to get past.
    with _open_evaluator(job._replace(profile="quick")) as (evaluator, laws):
        for law in sorted(laws, key=lambda law: not law.covers):
            if evaluator.is_violated(law):
                return Outcome(job.subject, job.seed, (law.id,))
            if (verdict := evaluator.evaluate_law(law)).status not in ("pass", "not_applicable"):
                assert not verdict.harness_error, verdict.harness_error
                return _summarize_verdicts(job, [verdict])
    return Outcome(job.subject, job.seed, ())
