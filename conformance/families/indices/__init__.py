"""Interaction indices, and Owen, grouped and Banzhaf values, of the interventional game.

`family.py` registers the four families and their laws.
"""

from conformance.core.decorator import Decorator
from conformance.families.indices.claims import InteractionClaims, OwenClaims
from conformance.families.shapley.claims import GameClaims

_PARAMETERS = ("model", "x", "background")
_GROUP_PARAMETERS = (*_PARAMETERS, "groups")

interactions = Decorator(
    "interactions",
    InteractionClaims,
    parameters=_PARAMETERS,
    returns="the matrix of Shapley interactions",
)
owen = Decorator(
    "owen", OwenClaims, parameters=_GROUP_PARAMETERS, returns="the Owen value of each feature"
)
grouped = Decorator(
    "grouped", GameClaims, parameters=_GROUP_PARAMETERS, returns="the Shapley value of each group"
)
banzhaf = Decorator("banzhaf", GameClaims, parameters=_PARAMETERS, returns="the Banzhaf values")
