"""Runs the library adapters, confirms each finding with its script, and keeps the scoreboard."""

import importlib.metadata
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from conformance import api
from conformance.adapters import Adapter, list_adapters
from conformance.core.records import ExplainerRecord, Verdict
from conformance.errors import UsageError
from conformance.options import Options
from conformance.report import formatting
from conformance.report.findings import Finding, group_findings
from conformance.report.scoreboard import (
    Cell,
    Entry,
    Listing,
    add_entries,
    load_entries,
    read_scoreboard,
)
from conformance.report.scripts import build_script

_SCRIPT_TIMEOUT = 900
_MAX_OUTPUT_LENGTH = 1500


def update_scoreboard(
    names: Sequence[str],
    merged: Sequence[Path],
    options: Options,
    output_directory: Path,
    log: Callable[[str], None],
) -> None:
    """Save the scoreboard after each adapter, so that an interrupted run keeps its results."""
    selected = _select_adapters(names) if names or not merged else []
    others = [entry for path in merged for entry in read_scoreboard(path)]
    load_entries(output_directory)
    if others:
        add_entries(output_directory, others)
    for adapter in selected:
        release = importlib.metadata.version(adapter.distribution)
        if (known := load_entries(output_directory).get(adapter.name)) and known.is_newer_than(
            release
        ):
            log(f"{adapter.name}: not run, as the scoreboard has the newer release {known.release}")
            continue
        entry = _run_adapter(adapter, release, options)
        if entry.unconfirmed and not entry.findings:
            log(f"{adapter.name}: not saved, as no script shows its failures")
            continue
        add_entries(output_directory, [entry])
        unconfirmed = f", and {entry.unconfirmed} that no script shows" if entry.unconfirmed else ""
        headline = formatting.HEADLINES[entry.outcome]
        log(f"{adapter.name} {release}: {headline}, {len(entry.findings)} finding(s){unconfirmed}")


def _select_adapters(names: Sequence[str]) -> list[Adapter]:
    """Return the adapters or libraries in `names`, or all installed ones if it is empty."""
    known = [adapter for adapter in list_adapters().values() if adapter.library]
    if not names and not any(adapter.is_installed for adapter in known):
        raise UsageError("no explainer library is installed; `conformance explainers` lists them")
    selected = [adapter for adapter in known if not names and adapter.is_installed]
    for name in names:
        if not (matches := [adapter for adapter in known if name in (adapter.name, adapter.extra)]):
            raise UsageError(f"{name!r} is no library or adapter in `conformance explainers`")
        api.resolve_target(matches[0].name)  # raises if its extra is missing
        selected += [adapter for adapter in matches if adapter not in selected]
    return selected


def _run_adapter(adapter: Adapter, release: str, options: Options) -> Entry:
    results = api.run_checks([adapter.name], options, None).data
    if results.interrupted:
        raise KeyboardInterrupt
    if results.compute_outcome() == "harness_error":
        raise UsageError(next(verdict.note for verdict in results.results if verdict.harness_error))
    record = results.explainers[0]
    # A failure that this project has recorded as known is still the library's failure.
    verdicts = tuple(map(_remove_known_marks, results.results))
    listings = [_confirm_finding(finding, record) for finding in group_findings(verdicts)]
    return Entry(
        name=adapter.name,
        release=release,
        summary=adapter.summary,
        promise=adapter.promise,
        family=record.family,
        claims=formatting.format_claims(record),
        versions=record.versions,
        seed=options.seed,
        profile=options.profile,
        outcome=replace(results, results=verdicts).compute_outcome(),
        cells=tuple(Cell(v.law, v.status, v.cases, v.note) for v in verdicts),
        findings=tuple(filter(None, listings)),
        unconfirmed=listings.count(None),
    )


def _remove_known_marks(verdict: Verdict) -> Verdict:
    if not any(failure.is_known for failure in verdict.failures):
        return verdict
    first, *further = (replace(failure, is_known=False) for failure in verdict.failures)
    return replace(verdict, status=first.status, note="", failure=first, further=tuple(further))


def _confirm_finding(finding: Finding, record: ExplainerRecord) -> Listing | None:
    if (script := build_script(finding.verdicts[0], record)) is None:
        return None
    with tempfile.TemporaryDirectory() as directory:
        (file := Path(directory, script.name)).write_bytes(script.source)
        try:
            run = subprocess.run(
                [sys.executable, file],
                cwd=directory,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_SCRIPT_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            return None
    failure = finding.verdicts[0].failure
    if failure and failure.call_error:
        printed = failure.call_error.message
        # A traceback from the script's own bug must not pass for the library's.
        is_same = failure.call_error.kind != "raised" or printed.partition(":")[0] in run.stderr
    else:
        printed, is_same = run.stdout.strip(), "Traceback" not in run.stderr
    if run.returncode in (0, 2, 3) or not is_same:
        return None
    laws = tuple(dict.fromkeys(verdict.law for verdict in finding.verdicts))
    return Listing(
        finding.title, laws, script.name, script.source.decode(), printed[:_MAX_OUTPUT_LENGTH]
    )
