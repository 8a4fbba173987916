"""Counterfactual explanations. `family.py` registers the family and its laws."""

from conformance.core.decorator import Decorator
from conformance.families.counterfactual.claims import CounterfactualClaims

counterfactual = Decorator(
    "counterfactual",
    CounterfactualClaims,
    parameters=("model", "x", "threshold", "lower", "upper"),
    returns="a point that reaches the threshold, or None",
)
