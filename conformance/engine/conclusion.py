"""Turns the result of a search into a verdict."""

import traceback
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from conformance import registry
from conformance.core.family import Family
from conformance.core.law import Law
from conformance.core.records import Verdict
from conformance.engine.checker import CheckSummary
from conformance.engine.search import SearchResult
from conformance.errors import format_exception
from conformance.paths import strip_directories

_MAX_LISTED_MESSAGES = 3


class Decline(NamedTuple):
    message: str
    special_inputs: tuple[str, ...]  # of the declined case; empty if it is ordinary
    added_inputs: tuple[str, ...]  # the subset that the law added to the trial's case


def build_verdict(template: Verdict, law: Law, family: Family, result: SearchResult) -> Verdict:
    """Return `template` with the status, the counts and the notes that `result` supports."""
    summary = result.summary
    declines = _list_declines(family, summary)
    answered = {
        name for case in summary.answered_cases for name in family.list_special_inputs(case)
    }
    special = [decline for decline in declines if decline.special_inputs]
    # A law that reports errors names the declined models, so the others name only what they add.
    if not law.reports_errors and any(
        each.reports_errors for each in registry.list_laws(law.family)
    ):
        added = [d._replace(special_inputs=d.added_inputs) for d in special if d.added_inputs]
        inputs = [name for name in list_declined_inputs(added, answered) if name not in answered]
    else:
        inputs = list_declined_inputs(special, answered)

    undecided, note = _explain_undecided(law, result, declines), ""
    if special:
        note = (
            f"It declined {len(special)} case(s) of special input, which went untested: "
            f"{_format_messages(special)}."
        )
    worst_error, worst_tolerance = summary.worst or (None, None)
    verdict = replace(
        template,
        cases=summary.case_count,
        worst_error=worst_error,
        worst_tolerance=worst_tolerance,
        sampling=summary.sampling,
        declined=len(declines),
        declined_inputs=tuple(inputs),
        undecided=undecided,
        note=f"{undecided} {note}".strip() if result.is_incomplete or not result.failures else note,
    )
    if result.failures:
        first, *further = result.failures
        return replace(verdict, status=first.status, failure=first, further=tuple(further))
    if undecided:
        return replace(verdict, status="inconclusive")
    # A law about a special input has not passed if the explainer declines all such input.
    is_declined = any(name not in answered for each in special for name in each.added_inputs)
    return replace(verdict, status="not_applicable" if is_declined or not verdict.cases else "pass")


def record_harness_error(template: Verdict, error: Exception) -> Verdict:
    """Return the verdict of a law whose evaluation raised `error` outside the explainer."""
    summary = strip_directories(format_exception(error))
    note = f"This is a fault in xai-conformance or in the law, not in the explainer: {summary}"
    details = strip_directories("".join(traceback.format_exception(error)))
    return replace(template, status="inconclusive", note=note, harness_error=details)


def list_declined_inputs(declines: Sequence[Decline], answered: Collection[str]) -> list[str]:
    """Return the fewest names of special inputs that account for `declines`.

    `answered` holds the special inputs of the cases that the explainer did answer. A case whose
    inputs are all among them is named by their combination.
    """
    combinations: list[tuple[str, ...]] = []
    for inputs in sorted({each.special_inputs for each in declines}, key=lambda i: (len(i), i)):
        if inputs and not any({*known} <= {*inputs} for known in combinations):
            combinations.append(tuple(name for name in inputs if name not in answered) or inputs)
    return [" with ".join(combination) for combination in combinations]


def _list_declines(family: Family, summary: CheckSummary) -> list[Decline]:
    declines = {}
    for trial, skipped in summary.skipped:
        if case := skipped.declined_case:
            inputs, base_inputs = map(family.list_special_inputs, (case, trial.case))
            added = tuple(name for name in inputs if name not in base_inputs)
            declines[case] = Decline(skipped.decline_message, inputs, added)
    return list(declines.values())


def _format_messages(declines: Sequence[Decline]) -> str:
    counts = Counter(decline.message or "no reason given" for decline in declines)
    most_common = counts.most_common(_MAX_LISTED_MESSAGES)
    return "; ".join(f"{count} with “{message}”" for message, count in most_common)


def _explain_undecided(law: Law, result: SearchResult, declines: list[Decline]) -> str:
    """Return why the law is undecided on some input, or an empty string."""
    summary = result.summary
    if result.is_incomplete:
        return "The search stopped early, so there may be more causes."
    if ordinary := [decline for decline in declines if not decline.special_inputs]:
        return (
            f"It declined {len(ordinary)} case(s) of ordinary input: "
            f"{_format_messages(ordinary)}. State a limit on such input as a claim."
        )
    if reason := next(filter(None, (each.undecided_reason for _, each in summary.skipped)), ""):
        return reason
    reason = summary.inconclusive_reason or law.no_case_message
    if not (summary.case_count or declines or result.failures):
        return reason
    if result.missing_groups:
        return f"No case was decided with {', or with '.join(result.missing_groups)}. {reason}"
    return summary.inconclusive_reason
