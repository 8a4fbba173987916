"""Attributions of PyTorch modules. `family.py` registers the family and its laws."""

from conformance.core.decorator import Decorator
from conformance.families.network.claims import NetworkClaims

network = Decorator(
    "network",
    NetworkClaims,
    parameters=("model", "inputs", "baselines", "targets"),
    returns="attributions for a batch of a PyTorch module's inputs",
)
