"""Local linear surrogates. `family.py` registers the family and its laws."""

from conformance.core.decorator import Decorator
from conformance.families.surrogate.claims import SurrogateClaims

surrogate = Decorator(
    "surrogate",
    SurrogateClaims,
    parameters=("model", "x", "width"),
    returns="(intercept, slopes) of a local linear fit",
)
