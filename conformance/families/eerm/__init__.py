"""Explainable empirical risk minimisation. `family.py` registers the family and its laws."""

from conformance.core.decorator import Decorator
from conformance.families.eerm.claims import EermClaims

eerm = Decorator(
    "eerm", EermClaims, parameters=("X", "y", "user", "alpha"), returns="the fitted predictions"
)
