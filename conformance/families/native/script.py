"""Selects the failures that repro.py.jinja can show."""

from collections.abc import Sequence
from pathlib import Path

from conformance.core.family import ScriptTemplate
from conformance.core.records import Call, Failure
from conformance.families.native.case import MAX_ORACLE_FEATURES, NativeCase
from conformance.families.native.claims import NativeClaims


def _select_calls(failure: Failure, claims: NativeClaims) -> Sequence[Call]:
    """The template repeats the law's own comparison, on one run of the first selected call."""
    case = failure.calls[-1].case
    assert isinstance(case, NativeCase)
    if case.spec.X and case.feature_count > MAX_ORACLE_FEATURES:
        return ()  # the template enumerates every permutation of the features
    if failure.call_error:
        return failure.calls[-1:]
    if claims.sampled or failure.saved.law.endswith(("_unchanged", ".independence")):
        return ()
    return failure.calls


SCRIPT_TEMPLATE = ScriptTemplate(
    path=Path(__file__).with_name("repro.py.jinja"), select_calls=_select_calls
)
