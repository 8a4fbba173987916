"""Finds the explainer of a saved failure, without importing code that came with the report."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from conformance.adapters import find_adapter
from conformance.api import resolve_target
from conformance.core.records import ExplainerRecord, Failure, Results, Verdict
from conformance.engine.loading import Target
from conformance.errors import UsageError


def locate_target(name: str, import_path: str | None, roots: Sequence[Path]) -> Target:
    """Return the named explainer `name`, or else `import_path` under the first possible root."""
    if find_adapter(name):
        return resolve_target(name)
    if import_path is None:
        raise UsageError(f"{name} cannot be imported; say which explainer to replay this on")
    location, _, attribute = import_path.rpartition(":")
    if not location.endswith(".py"):
        package = location.partition(".")[0]
        candidates = (root for root in roots if _find_package(root, package))
        return Target(name, import_path, str(next(candidates, roots[0]).resolve()))
    # Release 0.3.0 stored an absolute path, and the name as the user typed it.
    locations = [location, *([name.rpartition(":")[0]] if ".py:" in name else [])]
    for root, file in ((root, root / each) for each in locations for root in roots):
        if file.is_file():
            return Target(name, f"{file.resolve()}:{attribute}", str(root.resolve()))
    raise UsageError(f"{name}: there is no file {location}; say which explainer to replay this on")


def locate_trusted_target(name: str, import_path: str | None, report_directory: Path) -> Target:
    """Return the target that a results file names, if it is the working directory's own code."""
    target = locate_target(name, import_path, [Path.cwd()])
    if not find_adapter(name) and _is_enclosed(target, report_directory):
        raise UsageError(
            f"{name} may have come with the results in {report_directory}, so it is not imported; "
            "if you trust it, name it with --explainer"
        )
    return target


def remove_enclosed_code(results: Results, report_directory: Path) -> Results:
    """Return `results` with no source or path that could make a script run code from the report."""

    def is_untrusted(name: str, import_path: str | None) -> bool:
        try:
            target = locate_target(name, import_path, [Path.cwd()])
        except UsageError:
            return False
        return not find_adapter(name) and _is_enclosed(target, report_directory)

    def filter_record(record: ExplainerRecord) -> ExplainerRecord:
        adapter = find_adapter(record.name)
        source = adapter and adapter.build_standalone_source()
        is_same_family = adapter and source and adapter.declaration.family == record.family
        return replace(
            record,
            standalone_source=source if is_same_family else None,
            import_path=None
            if is_untrusted(record.name, record.import_path)
            else record.import_path,
        )

    def filter_failure(failure: Failure) -> Failure:
        if (file := failure.saved.law_file) and is_untrusted("the law", f"{file}:check"):
            return replace(failure, saved=replace(failure.saved, law_file=None))
        return failure

    def filter_verdict(verdict: Verdict) -> Verdict:
        failure = verdict.failure and filter_failure(verdict.failure)
        return replace(
            verdict, failure=failure, further=tuple(map(filter_failure, verdict.further))
        )

    return replace(
        results,
        explainers=tuple(map(filter_record, results.explainers)),
        results=tuple(map(filter_verdict, results.results)),
    )


def _find_package(root: Path, package: str) -> Path | None:
    """Return the directory or file in `root` that `import package` would load."""
    if not package.isidentifier():
        return None
    return next(
        (path for path in (root / package, *root.glob(f"{package}.*")) if path.exists()), None
    )


def _is_enclosed(target: Target, report_directory: Path) -> bool:
    """Return whether `target` is inside the report, or shares a directory with it that does not
    also hold the working directory, as two parts of one downloaded archive do.
    """
    location = (target.import_path or "").rpartition(":")[0]
    if location.endswith(".py"):
        source: Path | None = Path(location)
    elif "__main__" in location.split("."):  # importing it would run a program
        return True
    else:
        source = _find_package(Path(target.directory), location.partition(".")[0])
    if source is None:  # an installed module
        return False
    report, source = report_directory.resolve(), source.resolve()
    if source.drive != report.drive:
        return False
    shared = os.path.commonpath([source, report])
    return source.is_relative_to(report) or not Path.cwd().is_relative_to(shared)
