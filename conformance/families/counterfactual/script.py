"""The reproduction script of a counterfactual failure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from conformance.core.family import ScriptTemplate
from conformance.core.records import Call, Failure
from conformance.families.counterfactual.case import CounterfactualCase
from conformance.families.counterfactual.claims import CounterfactualClaims
from conformance.families.counterfactual.oracle import is_feasible


def select_calls(failure: Failure, claims: CounterfactualClaims) -> Sequence[Call]:
    """Return the call that errored, or the first call whose point is infeasible.

    The script has no oracle, so it cannot show a missing point or a point that is not the nearest.
    """
    if failure.call_error:
        return failure.calls[-1:]
    return [call for call in failure.calls if _has_infeasible_point(call)][:1]


def _has_infeasible_point(call: Call) -> bool:
    assert isinstance(call.case, CounterfactualCase)
    if call.actual is None or not call.extras[0]:
        return False
    return not is_feasible(call.case, np.array(call.actual), call.tolerance)


SCRIPT_TEMPLATE = ScriptTemplate(
    path=Path(__file__).with_name("repro.py.jinja"), select_calls=select_calls
)
