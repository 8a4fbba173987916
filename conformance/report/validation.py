"""Detects a results file that was edited, or whose parts contradict each other."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator

from conformance.auditing.row_reference import RowReference
from conformance.core.case import Case
from conformance.core.records import ExplainerRecord, Failure, Results, Verdict
from conformance.options import PROFILES
from conformance.serialization import UndecodedCase

CHECKSUM_KEY = "checksum"


def compute_checksum(text: str | bytes) -> str:
    """Hash the JSON object `text` without its checksum, whatever its layout and order of keys."""
    document = json.loads(text, parse_int=float)
    document.pop(CHECKSUM_KEY, None)
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def find_inconsistencies(results: Results) -> Iterator[str]:
    records = {record.name: record for record in results.explainers}
    if len(records) < len(results.explainers):
        yield "two explainers have the same name"
    for (explainer, law), count in Counter((v.explainer, v.law) for v in results.results).items():
        if count > 1:
            yield f"{explainer!r} has {count} verdicts for {law!r}"
    for verdict in results.results:
        if records and verdict.explainer not in records:
            yield f"{verdict.explainer!r} has a verdict, but is not among the explainers"
        for problem in _check_verdict(verdict, records.get(verdict.explainer)):
            yield f"the verdict of {verdict.explainer!r} for {verdict.law!r} {problem}"


def _check_verdict(verdict: Verdict, record: ExplainerRecord | None) -> Iterator[str]:
    if record and (verdict.family != record.family or verdict.law not in record.laws):
        yield f"is for no law of its family, {record.family!r}"
    if verdict.status in ("pass", "not_applicable") and (verdict.failure or verdict.further):
        yield f"has the status {verdict.status!r} and a failure"
    if record and verdict.status == "pass" and verdict.cases < 1:
        yield "passes with no case"
    if (verdict.worst_error is None) != (verdict.worst_tolerance is None):
        yield "has only one of worst_error and worst_tolerance"
    for failure in verdict.failures:
        yield from _check_failure(failure, verdict.family)


def _check_failure(failure: Failure, family: str) -> Iterator[str]:
    saved = failure.saved
    if saved.law.partition(".")[0] != family:
        yield f"has a saved case for {saved.law!r}"
    if saved.profile not in PROFILES:
        yield f"has the unknown profile {saved.profile!r}"
    case = saved.trial.case
    for each in (case, *saved.preceding_cases, *(call.case for call in failure.calls)):
        if (case_family := _get_case_family(each)) != family:
            yield f"has a saved case of the family {case_family!r}"
    if isinstance(case, UndecodedCase):
        if not all(call.text for call in failure.calls):
            yield f"has the unknown family {family!r}, and no text for its calls"
    elif sorted(saved.trial.feature_order) != list(range(case.feature_count)):
        yield f"has an order that is no permutation of its {case.feature_count} features"
    if not failure.calls or not all(call.expected for call in failure.calls):
        yield "has a failure with no call or no expected answer"
    if (both := failure.comparison) and not (
        len(both.labels) == len(both.actual) == len(both.expected) > 0
    ):
        yield "has sides of different lengths"


def _get_case_family(case: Case | UndecodedCase) -> object:
    if isinstance(case, RowReference):
        return _get_case_family(case.skeleton)
    return case.family if isinstance(case, UndecodedCase) else case.__struct_config__.tag
