"""Relevance maps for images. `family.py` registers the family and its laws."""

from conformance.core.decorator import Decorator
from conformance.families.relevance.claims import RelevanceClaims

relevance = Decorator(
    "relevance",
    RelevanceClaims,
    parameters=("model", "image", "baseline"),
    returns="signed scores, shaped like the image",
)
