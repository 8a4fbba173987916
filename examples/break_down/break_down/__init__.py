"""Break-down attributions: each feature gets the change of the mean output when it is fixed.

The features are fixed at `x` one after the other, in a given order, starting from the background.
"""

from typing import Annotated

import msgspec

import conformance


class BreakDownClaims(conformance.Claims, frozen=True, kw_only=True):
    max_features: Annotated[int, msgspec.Meta(ge=1)] = 12


break_down = conformance.Decorator(
    "break_down",
    BreakDownClaims,
    parameters=("model", "x", "background", "order"),
    returns="one attribution for each feature, in column order",
)
