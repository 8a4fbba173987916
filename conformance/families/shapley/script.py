"""Selects the calls that the reproduction script of a Shapley failure makes."""

from collections.abc import Sequence

from conformance.core.claims import Claims
from conformance.core.records import Call, Failure
from conformance.core.scripts import select_visible_calls


def select_calls(failure: Failure, claims: Claims) -> Sequence[Call]:
    """Return the visible calls. For an error, also return the calls that preceded it."""
    return failure.calls if failure.call_error else select_visible_calls(failure, claims)
