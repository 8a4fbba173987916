"""The reproduction script of a network failure."""

from collections.abc import Sequence
from pathlib import Path

from conformance.core.family import ScriptTemplate
from conformance.core.records import Call, Failure
from conformance.families.network.claims import NetworkClaims
from conformance.registry import find_law


def select_calls(failure: Failure, claims: NetworkClaims) -> Sequence[Call]:
    """Return the calls of `failure`, or none if the template cannot recompute its comparison."""
    if failure.call_error:
        return failure.calls[-1:]
    if (law := find_law(failure.saved.law)) is None:
        return ()
    return () if law.checks_call_state and law.name != "repeatability" else failure.calls


SCRIPT_TEMPLATE = ScriptTemplate(
    path=Path(__file__).with_name("repro.py.jinja"), select_calls=select_calls
)
