"""LIME on texts and images. `family.py` registers both families and their laws.

A segment is a word of a text or a superpixel of an image.
"""

from conformance.core.decorator import Decorator
from conformance.families.lime_segments.claims import LimeSegmentClaims

lime_text = Decorator(
    "lime_text",
    LimeSegmentClaims,
    parameters=("model", "text"),
    returns="(intercept, weights by word, local prediction)",
)
lime_image = Decorator(
    "lime_image",
    LimeSegmentClaims,
    parameters=("model", "image", "segments"),
    returns="(intercept, weights by segment, local prediction)",
)
