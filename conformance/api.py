"""`conformance.check`, and the run loop that every front end uses."""

import difflib
import importlib
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace
from tqdm import tqdm

from conformance import registry
from conformance.adapters import find_adapter, list_adapter_names
from conformance.core.decorator import Explainer
from conformance.core.records import FORMAT, Results
from conformance.engine.loading import Target, create_function_target, create_path_target
from conformance.engine.runner import Runner, Task
from conformance.errors import UsageError
from conformance.options import Options
from conformance.report.output_directory import validate_output_directory
from conformance.report.report import Report
from conformance.report.storage import merge_results

__all__ = ["Report", "check"]

PathArgument = str | os.PathLike[str]


class InterruptedRun(KeyboardInterrupt):
    """Ctrl-C ended a run. `report` holds what had finished."""

    def __init__(self, report: Report) -> None:
        self.report = report


def check(
    explainer: Explainer | str,
    *more: Explainer | str,
    seed: int = Options.seed,
    profile: str = Options.profile,
    laws: Iterable[str] | str = (),
    timeout: float = Options.timeout,
    isolate: bool = Options.isolate,
    jobs: int = Options.jobs,
    report: PathArgument | None = None,
) -> Report:
    """Give each law a verdict for each explainer: a decorated function, or a target's name.

    Files are written only if `report` names a directory. Raises `UsageError` if the run cannot
    start.
    """
    selected = (laws,) if isinstance(laws, str) else tuple(laws)
    options = Options(seed, profile, selected, timeout, isolate, jobs)
    outcome = run_checks([explainer, *more], options, None if report is None else Path(report))
    if outcome.data.interrupted:
        raise InterruptedRun(outcome)
    return outcome


def run_checks(
    explainers: Sequence[Explainer | str], options: Options, output_directory: Path | None
) -> Report:
    """Check `explainers`. Ctrl-C ends the run early, with a report of what has finished."""
    with closing(Runner(options, Path.cwd())) as runner:
        if not (tasks := add_explainers(runner, explainers, output_directory)):
            families = " or ".join(dict.fromkeys(each.family for each in runner.records.values()))
            raise UsageError(f"no selected law is of the explainer's family, {families}")
        results = collect_results(runner, tasks)
    return build_report([results], output_directory)


def add_explainers(
    runner: Runner, explainers: Sequence[Explainer | str], output_directory: Path | None
) -> list[Task]:
    """Load `explainers`, and prepare to write a report to `output_directory` if there is one."""
    targets = [resolve_target(explainer) for explainer in explainers]
    if targets and output_directory:
        # Importing matplotlib takes as long as starting a worker, so the two overlap.
        runner.preload_target(targets[0])
        for module in ("matplotlib.figure", "conformance.report.page"):
            importlib.import_module(module)
    tasks = runner.add_targets(targets)
    if tasks and output_directory:
        validate_output_directory(output_directory)
    return tasks


def collect_results(runner: Runner, tasks: Sequence[Task]) -> Results:
    """Run `tasks` with a progress bar. After Ctrl-C, return the verdicts that have finished."""
    verdicts, is_interrupted = [], False
    interval = 0.2 if sys.stderr and sys.stderr.isatty() else 5.0
    bar = tqdm(total=len(tasks), unit="law", delay=2, mininterval=interval, miniters=1, leave=False)
    try:
        with bar:
            for verdict in runner.run_tasks(tasks):
                verdicts.append(verdict)
                bar.set_postfix_str(verdict.law, refresh=False)
                bar.update()
    except KeyboardInterrupt:
        is_interrupted = True
    records = tuple(runner.records.values())
    return Results(FORMAT, tuple(verdicts), records, interrupted=is_interrupted)


def build_report(shards: Sequence[Results], output_directory: Path | None) -> Report:
    results = merge_results(shards)
    families = filter(None, (registry.find_family(each.family) for each in results.explainers))
    if measure_timing := next(filter(None, (family.measure_timing for family in families)), None):
        results = replace(results, growth=measure_timing())
    report = Report(results)
    if output_directory is not None:
        report.write(output_directory)
    return report


def resolve_target(explainer: Explainer | str) -> Target:
    if not isinstance(explainer, str):
        return create_function_target(explainer)
    if ":" in explainer:
        return create_path_target(explainer)
    if (adapter := find_adapter(explainer)) is None:
        hint = (
            "give package.module:function, path/to/file.py:function, or a name from "
            "`conformance explainers`"
        )
        if matches := difflib.get_close_matches(explainer, list_adapter_names(), n=1, cutoff=0.75):
            hint = f"did you mean {matches[0]}?"
        raise UsageError(f"unknown explainer {explainer!r}; {hint}")
    if not adapter.is_installed:
        raise UsageError(
            f"{explainer} needs the extra {adapter.missing_extra!r}: "
            f'run pip install ".[{adapter.missing_extra}]" in the xai-conformance checkout'
        )
    source = adapter.build_standalone_source()
    return Target(explainer, adapter.import_path, library=adapter.library, standalone_source=source)
