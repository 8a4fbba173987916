"""Formats the known-failure entries that would cover a run's failures."""

import functools
import json

from conformance.core.records import Results
from conformance.report.findings import group_findings

# A JSON string or list of strings is valid TOML.
_format_toml = functools.partial(json.dumps, ensure_ascii=False)


def format_known_entries(results: Results) -> list[str]:
    """Return the lines of TOML to paste into pyproject.toml, or none if nothing fails."""
    lines = []
    for explainer, verdicts in results.group_verdicts().items():
        entries = []
        for verdict in verdicts:
            causes = [
                cause
                for failure in verdict.failures
                if failure.saved.law == verdict.law
                for cause in failure.causes
            ]
            if causes and verdict.status in ("fail", "error"):
                reason = " ".join(
                    dict.fromkeys(finding.title for finding in group_findings([verdict]))
                )
                fields = f"causes = {_format_toml(causes)}, reason = {_format_toml(reason)}"
                entries.append(f"{_format_toml(verdict.law)} = {{ {fields} }}")
        if entries:
            lines += [f"[tool.conformance.known-failures.{_format_toml(explainer)}]", *entries]
    return (
        ["# To accept these failures for now, put this in pyproject.toml:", *lines] if lines else []
    )
