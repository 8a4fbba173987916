"""Selects the calls of a failure that a reproduction script can judge one by one."""

from collections.abc import Sequence

from conformance.core.claims import Claims
from conformance.core.records import Call, Failure


def compute_call_error(call: Call) -> float:
    """Return the largest difference between the actual and the expected values of `call`."""
    pairs = zip(call.actual or call.expected, call.expected, strict=False)
    return max(abs(actual - expected) for actual, expected in pairs)


def select_visible_calls(failure: Failure, claims: Claims) -> Sequence[Call]:
    """Return the calls that show `failure` when compared with the oracle, or none if they do not.

    For a sampled explainer that is only the call with the largest error, as each takes many runs.
    """
    if failure.call_error:
        return failure.calls[-1:]
    if not any(call.is_wrong for call in failure.calls):
        return ()
    if not claims.sampled:
        return failure.calls
    return [max(failure.calls, key=lambda c: (c.is_wrong, compute_call_error(c) - c.tolerance))]
