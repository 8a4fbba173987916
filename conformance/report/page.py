"""Renders index.html. Importing this module loads matplotlib."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from conformance import registry
from conformance.core.family import Figure
from conformance.core.records import Results, Verdict
from conformance.report import audit_formatting, formatting, plots
from conformance.report.findings import group_findings
from conformance.report.known_entries import format_known_entries
from conformance.report.templating import TEMPLATES


class _Matrix(NamedTuple):
    """The table of one family, with a row for each law and a column for each explainer."""

    family: str
    laws: list[str]
    explainers: list[str]
    headings: list[str]


def render_page(results: Results, get_replay_command: Callable[[Verdict], str | None]) -> str:
    verdicts = results.results
    matrices = list(_generate_matrices(verdicts))
    return TEMPLATES.get_template("report/templates/page.html").render(
        results=results,
        known_entries=format_known_entries(results),
        explainers=results.group_verdicts(),
        matrices=matrices,
        glossary=_list_glossary_figures(matrix.family for matrix in matrices),
        records={record.name: record for record in results.explainers},
        cells={(verdict.explainer, verdict.law): verdict for verdict in verdicts},
        anchors={(verdict.explainer, verdict.law): index for index, verdict in enumerate(verdicts)},
        findings=group_findings(verdicts),
        get_replay_command=get_replay_command,
        formatting=formatting,
        plots=plots,
        audit_formatting=audit_formatting,
    )


def _generate_matrices(verdicts: Sequence[Verdict]) -> Iterator[_Matrix]:
    verdicts_by_family: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        verdicts_by_family.setdefault(verdict.family, []).append(verdict)
    for family, family_verdicts in verdicts_by_family.items():
        names = list(dict.fromkeys(verdict.explainer for verdict in family_verdicts))
        short_names = [formatting.shorten_name(name) for name in names]
        yield _Matrix(
            family=family,
            laws=list(dict.fromkeys(verdict.law for verdict in family_verdicts)),
            explainers=names,
            headings=short_names if len(set(short_names)) == len(names) else names,
        )


def _list_glossary_figures(family_names: Iterable[str]) -> list[Figure]:
    installed = filter(None, map(registry.find_family, family_names))
    return [figure for family in installed for figure in family.generate_glossary_figures()]
