"""Formats an audit's conclusion for each explainer, for a reader who does not know the laws."""

from collections.abc import Sequence

from conformance import registry
from conformance.auditing.family import COMMON_FAULT_TEXTS, AuditFamily
from conformance.auditing.metrics import COMMON_FIGURES, FigureSpec, describe_common_figures
from conformance.core.records import AuditMetrics, Outcome, Results, Verdict

_HEADLINES: dict[Outcome, str] = {
    "conforms": "No fault found",
    "broken": "Faults found",
    "undecided": "Not fully checked",
    "harness_error": "Not checked: xai-conformance failed",
}


def format_headline(results: Results) -> str:
    outcome = results.compute_outcome()
    if outcome == "conforms" and any(verdict.status == "known" for verdict in results.results):
        return "Only known faults found"
    return _HEADLINES[outcome]


def format_conclusion(name: str, results: Results) -> str:
    assert results.audit is not None
    verdicts, family = results.group_verdicts()[name], _find_family(name, results)
    figures = next((each.figures for each in results.audit.evidence if each.explainer == name), {})
    metric_sentences = family.metrics.describe_figures(figures) if family else []
    metric_sentences += describe_common_figures(figures)
    reason = next((verdict.note for verdict in verdicts if verdict.status == "inconclusive"), "")
    if failed := [v for v in verdicts if v.status in ("fail", "error", "known") or v.failure]:
        faults = "; ".join(dict.fromkeys(_describe_fault(verdict, family) for verdict in failed))
        sentences = [f"Do not rely on it for this model: {faults}.", *metric_sentences]
    elif not any(verdict.cases for verdict in verdicts):
        sentences = ["Not checked.", reason]
    elif results.compute_outcome(name) != "conforms":
        sentences = ["Not fully checked.", reason, *metric_sentences]
    else:
        declined = ", ".join(dict.fromkeys(each for v in verdicts for each in v.declined_inputs))
        sentences = [
            _describe_pass(verdicts, family, results.audit.rows),
            f"It was not checked on {declined}." if declined else "",
            *metric_sentences,
        ]
    return " ".join(filter(None, sentences))


def format_figures(metrics: AuditMetrics, results: Results) -> list[tuple[str, str]]:
    """Return the title and the text of each figure. The title of an unknown figure is its key."""
    family = _find_family(metrics.explainer, results)
    specs = {**(family.metrics.figures if family else {}), **COMMON_FIGURES}
    specs |= {key: FigureSpec(key, "{:.4g}") for key in metrics.figures if key not in specs}
    return [
        (spec.title, spec.template.format(metrics.figures[key]))
        for key, spec in specs.items()
        if key in metrics.figures
    ]


def get_feature_title(metrics: AuditMetrics, results: Results) -> str:
    family = _find_family(metrics.explainer, results)
    return family.metrics.feature_title if family else "Value"


def _find_family(name: str, results: Results) -> AuditFamily | None:
    """Return the family of the explainer `name`, or None if it is not installed."""
    verdict = next((verdict for verdict in results.results if verdict.explainer == name), None)
    family = registry.find_family(verdict.family) if verdict else None
    return family if isinstance(family, AuditFamily) else None


def _describe_fault(verdict: Verdict, family: AuditFamily | None) -> str:
    if verdict.status == "error" or (verdict.failure and verdict.failure.call_error):
        return "it fails to answer for some rows"
    texts = {**COMMON_FAULT_TEXTS, **(family.fault_texts if family else {})}
    return texts.get(verdict.law_name, f"it breaks {verdict.law}")


def _describe_pass(verdicts: Sequence[Verdict], family: AuditFamily | None, row_count: int) -> str:
    case_counts = {v.law_name: v.cases for v in verdicts if v.status == "pass"}
    for law_name, template in family.pass_texts.items() if family else ():
        if law_name in case_counts:
            return template.format(case_count=case_counts[law_name], row_count=row_count)
    return "Its values were not compared with an expected answer."
