"""Groups the laws that fail for one cause."""

from collections.abc import Iterable
from typing import NamedTuple

from conformance.core.records import Verdict, split_by_cause

_CALL_ERROR_TITLES = {
    "raised": "It raised an exception.",
    "malformed": "It returned something malformed.",
    "hung": "It did not return in time.",
    "crashed": "It crashed.",
}


class Finding(NamedTuple):
    explainer: str
    title: str
    evidence: str
    verdicts: list[Verdict]  # sorted by the number of calls


def group_findings(verdicts: Iterable[Verdict]) -> list[Finding]:
    """Return one finding for each explainer and cause, with the known failures last."""
    groups: dict[tuple[str, bool, str], list[Verdict]] = {}
    for verdict in split_by_cause(verdicts):
        if verdict.failure or verdict.status in ("fail", "error"):
            key = verdict.explainer, verdict.status == "known", _get_cause_key(verdict)
            groups.setdefault(key, []).append(verdict)
    sorted_groups = sorted(groups.values(), key=lambda group: group[0].status == "known")
    return [_create_finding(group) for group in sorted_groups]


def _get_cause_key(verdict: Verdict) -> str:
    failure = verdict.failure
    cause = failure.diagnosis.cause if failure and failure.diagnosis else ""
    if failure and failure.call_error:
        # The first word is the exception's type; the rest often quotes the input.
        return f"{failure.call_error.message.partition(' ')[0]} {cause}"
    return cause or ("ordinary input" if failure and failure.fails_on_base_case else verdict.law)


def _create_finding(group: list[Verdict]) -> Finding:
    group.sort(key=lambda verdict: len(verdict.failure.calls) if verdict.failure else 0)
    diagnosis = group[0].failure and group[0].failure.diagnosis
    return Finding(
        explainer=group[0].explainer,
        title=_format_title(group[0], law_count=len(group)),
        evidence=diagnosis.evidence if diagnosis else "",
        verdicts=group,
    )


def _format_title(verdict: Verdict, law_count: int) -> str:
    if (failure := verdict.failure) is None:
        return f"{verdict.law} needs attention."
    sentences = [_CALL_ERROR_TITLES[failure.call_error.kind]] if failure.call_error else []
    if failure.diagnosis:
        if not sentences and failure.diagnosis.cause.startswith("only:"):
            sentences.append("It returns wrong values.")
        sentences.append(failure.diagnosis.summary)
    if not sentences and law_count > 1:
        sentences.append(f"It is wrong on ordinary input, which breaks {law_count} laws.")
    return " ".join(sentences) or f"It breaks {verdict.law}."
