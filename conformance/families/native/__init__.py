"""Explainers that read a fitted library model. `family.py` registers the family and its laws."""

from conformance.core.decorator import Decorator
from conformance.families.native.claims import NativeClaims

native = Decorator(
    "native",
    NativeClaims,
    parameters=("model", "x", "background"),
    returns="(base value, Shapley values) of a fitted library model",
)
