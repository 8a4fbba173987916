"""`conformance.assert_law`: one law on one trial, for a Hypothesis test of the user's own."""

import atexit
import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import hypothesis
from msgspec.structs import replace

from conformance import registry
from conformance.api import resolve_target
from conformance.core.case import Case
from conformance.core.decorator import Explainer
from conformance.core.records import ComparisonRecord, Failure
from conformance.core.trial import Trial
from conformance.engine.evaluation import LawEvaluator
from conformance.engine.runner import Runner
from conformance.errors import UsageError
from conformance.options import Options
from conformance.report.terminal import format_verdict

type ExplainerArgument = Explainer | str | LawEvaluator

_MAX_OPEN_RUNNERS = 4
_runners: dict[tuple[Explainer | str, bool], Runner] = {}
_test_explainer: ContextVar[LawEvaluator] = ContextVar("conformance_test_explainer")


class UndecidedError(AssertionError):
    """The explainer declines ordinary input that its claims include."""


def assert_law(
    law_id: str, explainer: ExplainerArgument, trial: Trial[Case], *, isolate: bool = True
) -> ComparisonRecord | None:
    """Raise `AssertionError` if `explainer` violates the law `law_id` on `trial`, or declines
    ordinary input.

    Return both sides of the law if it holds. If nothing was decided, Hypothesis discards the
    example, so that a test cannot pass on such trials alone; outside Hypothesis, return None.
    Raises `UsageError` if the explainer's claims do not promise the law.
    """
    __tracebackhide__ = True
    evaluator = get_evaluator(explainer, isolate)
    law, (name, family, claims) = registry.get_law(law_id), evaluator.explainer
    if law.family != family.name:
        raise UsageError(f"{name} is a {family.name} explainer, and {law_id} is not of that family")
    if not (isinstance(trial, Trial) and type(trial.case) is family.case_type):
        raise UsageError(f"trial must be a Trial of a {family.case_type.__name__}, not {trial!r}")
    if reason := law.get_skip_reason(claims):
        raise UsageError(f"{name} does not promise {law_id}: {reason}")
    if law.is_averaged(claims):
        # A proof draws trials of its own, and Hypothesis forbids that inside a running test.
        with ThreadPoolExecutor(1) as executor:
            executor.submit(evaluator.list_pilot_trials).result()
    result = evaluator.check_trial(law, trial)
    if isinstance(result, Failure):
        verdict = replace(evaluator.create_verdict(law), status=result.status, failure=result)
        raise AssertionError(format_verdict(verdict))
    if isinstance(result, ComparisonRecord):
        return result
    if result.is_ordinary_decline:
        raise UndecidedError(f"{law_id} is undecided for {name}. {result.reason}")
    if hypothesis.currently_in_test_context():
        hypothesis.event("undecided", result.reason)
        hypothesis.reject()
    return None


def get_evaluator(explainer: ExplainerArgument | None, isolate: bool = True) -> LawEvaluator:
    """Return the evaluator of `explainer`, whose process is kept for the following examples.

    None stands for the explainer of the running test that is marked `conformance(law=...)`.
    """
    if explainer is None and (explainer := _test_explainer.get(None)) is None:
        raise UsageError('name an explainer, or use @pytest.mark.conformance(law="family.name")')
    if isinstance(explainer, LawEvaluator):
        return explainer
    if (runner := _runners.pop((explainer, isolate), None)) is None:
        runner = Runner(Options(isolate=isolate), None)
        atexit.register(runner.close)
        runner.add_targets([resolve_target(explainer)])
    _runners[explainer, isolate] = runner  # the most recently used is last
    if len(_runners) > _MAX_OPEN_RUNNERS:
        _runners.pop(next(iter(_runners))).close()
    return runner.get_evaluator(next(iter(runner.explainers)))


@contextlib.contextmanager
def use_test_explainer(evaluator: LawEvaluator) -> Iterator[None]:
    with _test_explainer.set(evaluator), contextlib.closing(evaluator.client):
        yield
