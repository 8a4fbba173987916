"""Builds the reproduction script of a failure.

A library adapter gets a standalone script where its family's template can show the failure. Every
other script evaluates the law on the saved case, because the verdict depends on the claims of the
explainer that it is run on. It shows the calls as Python source, or else as text.
"""

import hashlib
import json
import math
import pprint
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from conformance import registry
from conformance.auditing.case import AuditCase
from conformance.auditing.row_reference import RowReference
from conformance.core.case import ModelCase
from conformance.core.claims import Claims
from conformance.core.records import Call, ExplainerRecord, Failure, Verdict
from conformance.core.scripts import compute_call_error
from conformance.models.notation import format_list
from conformance.report.call_source import build_call_source, list_link_sources
from conformance.report.formatting import shorten_name
from conformance.report.templating import TEMPLATES, load_script_template
from conformance.serialization import encode_json, parse_claims

_Z_SCORE = 6
_MIN_SAMPLED_RUNS = 100
_MAX_SHOWN_PRECEDING_CALLS = 5


class Script(NamedTuple):
    name: str
    source: bytes


def build_script(
    verdict: Verdict,
    record: ExplainerRecord | None,
    default_arguments: Sequence[str] = (),
    search_parents: bool = False,
) -> Script | None:
    """Return the script of `verdict.failure`, or None if there is no failure.

    `default_arguments` name an audit's files. For `search_parents`, see `cli.run_script`.
    """
    if (failure := verdict.failure) is None:
        return None
    source = None
    if record and not is_audit_failure(failure) and (claims := parse_claims(record)):
        source = _render_standalone_script(verdict, failure, record, claims)
        source = source or _render_plugin_script(verdict, failure, record, claims, search_parents)
    source = source or TEMPLATES.get_template("report/templates/scripts/replay.py.jinja").render(
        verdict=verdict,
        import_path=record and record.import_path,
        default_arguments=list(default_arguments),
        search_parents=search_parents,
        is_audit=is_audit_failure(failure),
        call_texts=[call.format_text() for call in failure.calls],
        saved_case=encode_json(failure.saved).decode(),
    )
    explainer = re.sub(r"[^A-Za-z0-9]+", "_", shorten_name(verdict.explainer)).strip("_")[:60]
    law = re.sub(r"[^A-Za-z0-9]+", "_", verdict.law)[:60]
    content = source.encode()
    return Script(f"{explainer or 'explainer'}-{law}-{_compute_digest(content)}.py", content)


def is_audit_failure(failure: Failure) -> bool:
    return isinstance(failure.saved.trial.case, AuditCase | RowReference)


def is_unmodified_script(path: Path) -> bool:
    """Return whether the name of `path` ends in the digest of its content, as generated."""
    return path.is_file() and path.name.endswith(f"-{_compute_digest(path.read_bytes())}.py")


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def _render_standalone_script(
    verdict: Verdict, failure: Failure, record: ExplainerRecord, claims: Claims
) -> str | None:
    """Return a script that does not import this package, or None if none can show `failure`."""
    template = registry.get_family(record.family).script_template
    if not (record.standalone_source and template) or failure.saved.preceding_cases:
        return None
    law = registry.find_law(verdict.law)
    if law and not registry.is_built_in_law(law) and registry.is_built_in_family(record.family):
        return None  # the template judges by the oracle, which a plug-in's law need not use
    if not (calls := template.select_calls(failure, claims)):
        return None
    models = [call.case.model for call in calls if isinstance(call.case, ModelCase)]
    source = load_script_template(template.path).render(
        verdict=verdict,
        explainer=record,
        claims=claims,
        law=verdict.law_name,
        comparison=failure.comparison,
        sizes=law.sizes if law else (),
        helpers=list_link_sources(models),
        calls=[(call, *_compute_runs_and_tolerance(call, failure)) for call in calls],
        is_timeout=_is_timeout(failure),
        seed=failure.call_seed,
        timeout=failure.saved.timeout,
        format_list=format_list,
    )
    return re.sub(r"\n{3,}", "\n\n", source).rstrip() + "\n"  # it is pasted into bug reports


def _compute_runs_and_tolerance(call: Call, failure: Failure) -> tuple[int, float]:
    """Put the tolerance halfway to the error, with enough runs that the mean is on one side."""
    if call.standard_deviation is None:
        return 1, call.tolerance
    noise = _Z_SCORE * max(call.standard_deviation)
    excess = compute_call_error(call) - call.tolerance
    margin = max(excess / 2, noise / math.sqrt(16 * failure.runs))
    runs = math.ceil((noise / margin) ** 2) if margin > 0 else 0
    return max(runs, _MIN_SAMPLED_RUNS), call.tolerance + margin


def _render_plugin_script(
    verdict: Verdict,
    failure: Failure,
    record: ExplainerRecord,
    claims: Claims,
    search_parents: bool,
) -> str | None:
    """Return a script with the calls as Python source, or None if a case has no source form."""
    preceding_cases = failure.saved.preceding_cases[-_MAX_SHOWN_PRECEDING_CALLS:]
    cases = [*preceding_cases, *(call.case for call in failure.calls)]
    seed = failure.call_seed if record.takes_seed else None
    if (source := build_call_source(cases, claims, seed)) is None:
        return None
    saved_case = json.loads(encode_json(failure.saved))
    return TEMPLATES.get_template("report/templates/scripts/plugin.py.jinja").render(
        verdict=verdict,
        failure=failure,
        explainer=record,
        claims=claims,
        source=source,
        call_texts=[None for _ in preceding_cases] + [call.format_text() for call in failure.calls],
        omitted_call_count=len(failure.saved.preceding_cases) - len(preceding_cases),
        saved_case=pprint.pformat(saved_case, width=96, compact=True, sort_dicts=False),
        search_parents=search_parents,
        is_timeout=_is_timeout(failure),
    )


def _is_timeout(failure: Failure) -> bool:
    return failure.call_error is not None and failure.call_error.kind == "hung"
