"""The report that every front end returns."""

import functools
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from conformance.core.records import Failure, Results, Verdict, split_by_cause
from conformance.report import terminal
from conformance.report.output_directory import write_report_files
from conformance.report.scripts import Script, build_script, is_audit_failure
from conformance.report.storage import encode_results

_EXIT_CODES = {"conforms": 0, "broken": 1, "harness_error": 2, "undecided": 3}
type _ScriptKey = tuple[str, str, Failure | None]


class Report:
    """The verdicts of a run. It is true if the run passed, and prints as the terminal summary."""

    def __init__(
        self,
        data: Results,
        output_directory: Path | None = None,
        script_arguments: Sequence[str] = (),
    ) -> None:
        """`script_arguments` are the options that name an audit's files to its scripts."""
        self._script_arguments = tuple(script_arguments)
        self.data = data
        self.output_directory = output_directory

    @property
    def results(self) -> tuple[Verdict, ...]:
        return self.data.results

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.data.compute_outcome()]

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def write(self, folder: str | os.PathLike[str] = "reports") -> Path:
        """Write index.html, results.json and repro/ to `folder`, and return the page's path."""
        from conformance.report.page import render_page

        self.output_directory = directory = Path(folder)
        # The page holds no absolute path. Its commands are relative to the working directory if
        # the report is inside it, and otherwise to the page.
        is_inside = directory.resolve().is_relative_to(Path.cwd())
        relative = directory.resolve().relative_to(Path.cwd()) if is_inside else Path()
        page = render_page(self.data, functools.partial(self._format_command, relative)).encode()
        scripts = filter(None, self._scripts.values())
        write_report_files(directory, page, encode_results(self.data), scripts)
        return directory / "index.html"

    def get_replay_command(self, verdict: Verdict) -> str | None:
        """Return the command that runs the script of `verdict`, or None if there is no script."""
        if self.output_directory is None:
            return None
        return self._format_command(self.output_directory, verdict)

    def _format_command(self, directory: Path, verdict: Verdict) -> str | None:
        if not (script := self._scripts.get(_get_script_key(verdict))):
            return None
        arguments = self._script_arguments
        if not arguments and is_audit_failure(verdict.failures[0]):
            arguments = ("--model", "MODEL", "--data", "DATA")
        return shlex.join(["python", str(directory / "repro" / script.name), *arguments])

    @functools.cached_property
    def _scripts(self) -> dict[_ScriptKey, Script | None]:
        records = {record.name: record for record in self.data.explainers}
        return {
            _get_script_key(verdict): build_script(
                verdict,
                records.get(verdict.explainer),
                default_arguments=self._script_arguments,
                search_parents=not self.data.is_merged,
            )
            for verdict in split_by_cause(self.results)
        }

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return terminal.format_summary(self.data, self.get_replay_command)


def _get_script_key(verdict: Verdict) -> _ScriptKey:
    return verdict.explainer, verdict.law, verdict.failure
