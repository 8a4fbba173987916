"""Formats the results of a run for the terminal."""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from conformance.core.case import Case
from conformance.core.records import ComparisonRecord, Failure, Results, Verdict
from conformance.models.notation import format_value_pair
from conformance.models.spec import ModelSpec
from conformance.report.audit_formatting import format_conclusion
from conformance.report.findings import group_findings
from conformance.report.formatting import (
    STATUS_LABELS,
    format_headline,
    format_status_counts,
    list_caveats,
)
from conformance.report.known_entries import format_known_entries
from conformance.serialization import UndecodedCase

Row = tuple[str, str]  # a label and a text
_MAX_TEXT_LENGTH = 300
_UNTRUNCATED_LABELS = ("replay", "also", "note")


def format_summary(results: Results, get_replay_command: Callable[[Verdict], str | None]) -> str:
    blocks = []
    for finding in group_findings(results.results):
        first, *others = finding.verdicts
        if first.status != "known":
            blocks.append(format_verdict(first, get_replay_command(first), related=others))
    blocks += _format_inconclusive_verdicts(results.results)
    if results.changes is not None:
        lines = [
            f"  {change.explainer} {change.law}: {change.before or 'not run'} -> "
            f"{change.after or 'not run'}"
            for change in results.changes
        ]
        blocks.append("\n".join([f"{len(lines)} changed since the earlier run", *lines]))
    if results.audit:
        lines = [f"Explained: {results.audit.explained}.", *results.audit.notes]
        lines += [
            f"{name}: {format_conclusion(name, results)}" for name in results.group_verdicts()
        ]
        blocks.append("\n".join(map(_escape_unprintable, lines)))
    return "\n\n".join([*blocks, format_closing_lines(results)])


def _format_inconclusive_verdicts(verdicts: Iterable[Verdict]) -> Iterator[str]:
    """Yield one block for each pair of explainer and reason."""
    groups: dict[tuple[str, str], list[Verdict]] = {}
    for verdict in verdicts:
        if verdict.status == "inconclusive":
            groups.setdefault((verdict.explainer, verdict.note), []).append(verdict)
    for first, *others in groups.values():
        yield format_verdict(replace(first, failure=None), related=others)


def format_closing_lines(results: Results) -> str:
    """Return the known-failure entries to paste, and then one line for each explainer."""
    lines = [*entries, ""] if (entries := format_known_entries(results)) else []
    for name in results.group_verdicts():
        counts = format_status_counts(results, name)
        lines.append(f"{name}: {format_headline(results, name)} ({counts})")
    if results.is_merged and (unjudged := dict.fromkeys(results.list_unjudged_laws())):
        lines.append(f"No shard judged {', '.join(unjudged)}.")
    if results.interrupted:
        lines.append("The run was interrupted.")
    return "\n".join(map(_escape_unprintable, lines))


def format_verdict(
    verdict: Verdict, replay_command: str | None = None, *, related: Iterable[Verdict] = ()
) -> str:
    """Format `verdict`, and name the laws of the `related` verdicts, which have the same cause."""
    rows = [("law", verdict.statement), ("note", verdict.note)]
    if verdict.failure:
        rows += _generate_failure_rows(verdict.failure)
    rows += [("also", ", ".join(other.law for other in related)), ("replay", replay_command or "")]
    status = "harness error" if verdict.harness_error else STATUS_LABELS[verdict.status]
    title = f"{status.upper()} {verdict.law} for {verdict.explainer}"
    return f"{_escape_unprintable(title)}\n{_format_table(rows)}"


def _format_table(rows: Iterable[Row]) -> str:
    lines = []
    for label, text in rows:
        if len(text) > _MAX_TEXT_LENGTH and label not in _UNTRUNCATED_LABELS:
            text = f"{text[:_MAX_TEXT_LENGTH]} ..."
        if text:
            lines.append(_escape_unprintable(f"  {label:<11} {text}"))
    return "\n".join(lines)


def format_comparison_rows(comparison: ComparisonRecord) -> list[Row]:
    actual, expected = format_value_pair(comparison.actual, comparison.expected)
    bound = "" if comparison.bound == "equal" else f"{comparison.bound} "
    has_default_labels = comparison.labels == tuple(f"x{j}" for j in range(len(actual)))
    labels = "" if comparison.is_curve or has_default_labels else "; ".join(comparison.labels)
    expected_text = f"{bound}[{', '.join(expected)}]  ({comparison.expected_label})"
    return [
        ("looking at", labels),
        ("got", f"[{', '.join(actual)}]  ({comparison.actual_label})"),
        ("right", f"{expected_text}, within {comparison.tolerance:.1g}"),
    ]


def _generate_failure_rows(failure: Failure) -> Iterator[Row]:
    yield from _generate_call_rows(failure)
    if failure.comparison:
        yield from format_comparison_rows(failure.comparison)
    if error := failure.call_error:
        yield "got", error.message
        frames = re.findall(r'^  File (".*", line \d+, in .*)$', error.output, re.MULTILINE)
        if frames and error.kind == "raised":
            yield "raised at", frames[-1]
        yield "right", failure.calls[-1].format_text().expected
    if failure.diagnosis:
        yield "diagnosis", f"{failure.diagnosis.summary} {failure.diagnosis.evidence}"
    yield from (("note", caveat) for caveat in list_caveats(failure))


def _generate_call_rows(failure: Failure) -> Iterator[Row]:
    is_single_call = len(failure.calls) == 1
    previous_inputs: tuple[Row, ...] = ()
    for number, call in enumerate(failure.calls, start=1):
        text = call.format_text()
        if is_single_call:
            yield from text.inputs
        elif _has_library_model(call.case):  # its source takes several lines
            yield f"call {number}", "as before, but for:" if previous_inputs else "with:"
            yield from (row for row in text.inputs if row not in previous_inputs)
            previous_inputs = text.inputs
        else:
            parts = (
                value if name == "model" else f"{name} = {value}" for name, value in text.inputs
            )
            yield f"call {number}", ", ".join(parts)
        is_in_comparison = failure.comparison and failure.comparison.actual == call.actual
        if text.actual and not (is_single_call and is_in_comparison):
            yield "", f"returned {text.actual}; {text.expected_label}: {text.expected}"


def _has_library_model(case: Case | UndecodedCase) -> bool:
    return isinstance(case, Case) and isinstance(case.get_model(), ModelSpec)


def _escape_unprintable(text: str) -> str:
    """Escape control characters, so that a name or a message cannot control the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
