"""LIME on tabular data. `family.py` registers the family and its laws."""

from conformance.core.decorator import Decorator
from conformance.families.lime_tabular.claims import LimeTabularClaims

lime_tabular = Decorator(
    "lime_tabular",
    LimeTabularClaims,
    parameters=("model", "x", "data", "categorical"),
    returns="(intercept, weights, local prediction)",
)
