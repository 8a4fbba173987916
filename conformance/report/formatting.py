"""Formats the text that the page, the terminal and the scripts share."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import msgspec

from conformance import registry
from conformance.core.records import (
    SEVERITY,
    ExplainerRecord,
    Failure,
    Outcome,
    Results,
    Status,
    Verdict,
)
from conformance.models.notation import format_value_pair
from conformance.serialization import parse_claims

STATUS_LABELS: dict[Status, str] = {
    "pass": "pass",
    "fail": "fail",
    "error": "error",
    "inconclusive": "inconclusive",
    "not_applicable": "not applicable",
    "known": "known failure",
}
STATUS_SYMBOLS = dict(zip(STATUS_LABELS, "✓✗!?·~", strict=True))
HEADLINES: dict[Outcome, str] = {
    "conforms": "Conforms",
    "broken": "Does not conform",
    "undecided": "Undecided",
    "harness_error": "Not judged: xai-conformance failed",
}
_MAX_NAMED_INPUTS = 12


def format_headline(results: Results, explainer: str | None = None) -> str:
    """Return the outcome of `explainer`, or of the whole run, in a few words."""
    if (outcome := results.compute_outcome(explainer)) != "conforms":
        return HEADLINES[outcome]
    headline = "Selected laws pass" if results.list_unjudged_laws(explainer) else HEADLINES[outcome]
    statuses = {v.status for v in results.results if explainer in (None, v.explainer)}
    return f"{headline}, known failures aside" if "known" in statuses else headline


def format_status_counts(results: Results, explainer: str) -> str:
    """Return the count of each status, and the names of the laws and inputs that were left out."""
    verdicts = results.group_verdicts()[explainer]
    counts = Counter(verdict.status for verdict in verdicts)
    judged = [status for status in SEVERITY if counts[status] and status != "not_applicable"]
    parts = [f"{counts[status]} {STATUS_LABELS[status]}" for status in judged]
    if not_run := results.list_unjudged_laws(explainer):
        parts.append(f"{len(not_run)} not run")
    sections = [", ".join(parts)] if parts else []
    if laws := [verdict.law_name for verdict in verdicts if verdict.status == "not_applicable"]:
        sections.append(f"{len(laws)} not applicable: {', '.join(laws)}")
    declined = list(dict.fromkeys(name for v in verdicts for name in v.declined_inputs))
    if len(declined) > _MAX_NAMED_INPUTS:
        declined[_MAX_NAMED_INPUTS:] = [f"and {len(declined) - _MAX_NAMED_INPUTS} more"]
    if declined:
        sections.append(f"declined: {', '.join(declined)}")
    return "; ".join(sections)


def list_version_sets(
    verdicts: Sequence[Verdict], record: ExplainerRecord
) -> list[tuple[str, list[str]]]:
    """Return each set of versions that `verdicts` ran with, and the laws that ran with it."""
    laws: dict[str, list[str]] = {}
    for verdict in verdicts:
        versions = verdict.versions or record.versions
        text = ", ".join(f"{name} {version}" for name, version in versions.items())
        laws.setdefault(text, []).append(verdict.law_name)
    return list(laws.items())


def shorten_name(explainer: str) -> str:
    """Remove the directories from the name of a file target."""
    return re.sub(r"^.*[/\\](?=[^/\\]+\.py:)", "", explainer)


def format_claims(record: ExplainerRecord) -> str:
    """Return the claims with their defaults, except for defaults that are None, False or empty."""
    if (claims := parse_claims(record)) is None:
        return ", ".join(f"{name}={value!r}" for name, value in record.claims.items())
    checks_convergence = registry.get_family(record.family).checks_convergence
    parts = []
    for field in msgspec.structs.fields(claims):
        value = getattr(claims, field.name)
        is_unset = value == field.default and (value is None or value is False or value == ())
        if not is_unset and (field.name != "budget" or checks_convergence):
            parts.append(f"{field.name}={value!r}")
    return ", ".join(parts)


def list_caveats(failure: Failure) -> list[str]:
    caveats = []
    if comparison := failure.comparison:
        actual_texts, expected_texts = format_value_pair(comparison.actual, comparison.expected)
        if actual_texts == expected_texts:
            difference = f"{comparison.max_difference:.2g}"
            caveats.append(f"The two sides differ by {difference}, in digits that are not shown.")
    if failure.runs > 1:
        caveats.append(f"The numbers are means over {failure.runs:,} runs with different seeds.")
    if failure.variance_bound is not None:
        caveats.append(
            "Noise cannot explain the gap, unless one run's true standard deviation is over "
            f"{math.sqrt(failure.variance_bound):.0%} of the largest value."
        )
    if count := len(failure.saved.preceding_cases):
        caveats.append(f"It shows only after {count} earlier call(s), which the replay repeats.")
    if not failure.reproduced:
        caveats.append("It did not show again in a new process, so the replay may pass.")
    return caveats
