"""Interventional Shapley values. `family.py` registers the family and its laws."""

from conformance.core.decorator import Decorator
from conformance.families.shapley.claims import ShapleyClaims

shapley = Decorator(
    "shapley",
    ShapleyClaims,
    parameters=("model", "x", "background"),
    returns="the interventional Shapley values",
)
