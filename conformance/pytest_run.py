"""What the pytest plugin does once there are law tests to run."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
import pytest
from hypothesis.errors import FailedHealthCheck, Unsatisfiable

from conformance import api, registry
from conformance.adapters import list_adapters
from conformance.assertions import UndecidedError, use_test_explainer
from conformance.core.decorator import Explainer
from conformance.core.records import FORMAT, ExplainerRecord, Results, Verdict
from conformance.engine.evaluation import LawEvaluator
from conformance.engine.runner import Runner, Task
from conformance.errors import UsageError
from conformance.options import Options
from conformance.report import terminal
from conformance.report.report import Report
from conformance.serialization import convert_document, encode_json


class LawTests:
    def __init__(self, config: pytest.Config) -> None:
        options = Options.parse_arguments(lambda name: config.getoption(f"conformance_{name}"))
        self._config = config
        self._runner = Runner(options, config.invocation_params.dir)
        self._writes_report = not (hasattr(config, "workerinput") or config.option.collectonly)
        config.add_cleanup(self._runner.close)

    def list_tasks(
        self,
        explainers: Sequence[Explainer | str] = (),
        family: str | None = None,
        law: str | None = None,
    ) -> list[Task]:
        """Return the tasks of `family`, or those of `law` for the explainers that promise it."""
        family = law.partition(".")[0] if law else family
        selected = explainers or self._config.getoption("conformance_explainer")
        selected = selected or [
            name
            for name, adapter in list_adapters().items()
            if adapter.is_reference
            and family in (None, adapter.declaration.family)
            and adapter.is_installed
        ]
        directory = _get_output_directory(self._config) if self._writes_report else None
        tasks = api.add_explainers(self._runner, selected, directory)
        if law is None:
            return [task for task in tasks if family in (None, task[1].partition(".")[0])]
        get_skip_reason, infos = registry.get_law(law).get_skip_reason, self._runner.explainers
        return [t for t in tasks if t[1] == law and not get_skip_reason(infos[t[0]].claims)]

    def list_requested_records(self) -> list[ExplainerRecord]:
        """Return the explainers that --explainer names."""
        targets = self._config.getoption("conformance_explainer") or ()
        return [self._runner.records[api.resolve_target(target).name] for target in targets]

    def attach_placeholder(self, item: pytest.Item, task: Task) -> None:
        """Attach the verdict that stands if the test is skipped, or if its process dies."""
        self._attach_verdict(item, Verdict(*task, "inconclusive", note="Its test did not finish."))

    def run_task(self, item: pytest.Item, task: Task) -> None:
        verdict = self._runner.run_task(task)
        report = Report(self._attach_verdict(item, verdict), _get_output_directory(self._config))
        if verdict.harness_error:
            text = f"{terminal.format_verdict(verdict)}\n{verdict.harness_error}"
            pytest.fail(text, pytrace=False)
        if verdict.status in ("fail", "error"):
            parts = [part for part in verdict.split() if part.status != "known"]
            blocks = [terminal.format_verdict(p, report.get_replay_command(p)) for p in parts]
            pytest.fail("\n\n".join(blocks), pytrace=False)
        if verdict.status == "known":
            pytest.xfail(verdict.note)
        if verdict.status != "pass":
            pytest.skip(f"{verdict.status}: {verdict.note}")

    @contextlib.contextmanager
    def run_property(self, task: Task) -> Iterator[LawEvaluator]:
        """Give a `@given` test a process of its own, so that it cannot change any verdict.

        A test with no decided example is skipped, and a known failure is an expected one.
        """
        try:
            with use_test_explainer(evaluator := self._runner.create_evaluator(task[0])):
                yield evaluator
        except (FailedHealthCheck, Unsatisfiable, UndecidedError) as error:
            pytest.skip(f"inconclusive: {str(error).splitlines()[0]}")
        except AssertionError, ExceptionGroup:
            entries = self._runner.known_entries[task[0]]
            laws = registry.list_laws(self._runner.records[task[0]].family)
            for law_id in (task[1], *(law.id for law in laws if law.reports_errors)):
                if law_id in entries:
                    pytest.xfail(entries[law_id].reason)
            raise

    def _attach_verdict(self, item: pytest.Item, verdict: Verdict) -> Results:
        results = Results(FORMAT, (verdict,), (self._runner.records[verdict.explainer],))
        others = [pair for pair in item.user_properties if pair[0] != "conformance"]
        item.user_properties[:] = [*others, ("conformance", encode_json(results).decode())]
        return results


def finish_session(
    session: pytest.Session, documents: Iterable[str], tests: LawTests | None
) -> str:
    """Write the report, set the exit code, and return the closing lines."""
    shards = [convert_document(msgspec.json.decode(document), Results) for document in documents]
    shards.sort(key=lambda shard: shard.results[0].explainer)
    requested = tests.list_requested_records() if tests else []
    has_no_error = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    judged, advice = {shard.results[0].explainer for shard in shards}, ""
    is_ignored = requested and judged.isdisjoint(record.name for record in requested)
    if is_ignored and has_no_error and not session.config.option.collectonly:
        session.exitstatus = 2
        advice = (
            "conformance: no test that ran takes --explainer; add --pyargs conformance.properties"
        )
    is_interrupted = session.exitstatus == pytest.ExitCode.INTERRUPTED and not advice
    if not shards:
        return advice
    shards.append(Results(FORMAT, (), tuple(requested), interrupted=is_interrupted))
    directory = _get_output_directory(session.config)
    try:
        report = api.build_report(shards, directory)
    except UsageError as error:
        session.exitstatus = 2
        return f"conformance: {error}"
    if not session.exitstatus or report.data.compute_outcome() == "harness_error":
        session.exitstatus = report.exit_code
    closing_lines = terminal.format_closing_lines(report.data)
    return f"{closing_lines}\nReport: {directory / 'index.html'}\n{advice}".strip()


def _get_output_directory(config: pytest.Config) -> Path:
    """Return the path as the user wrote it, unless a test has changed the working directory."""
    directory, start = Path(config.getoption("conformance_report")), config.invocation_params.dir
    return directory if start.samefile(".") else start / directory
