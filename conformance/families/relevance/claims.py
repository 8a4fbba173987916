"""What a relevance explainer may claim. docs/families.md describes each claim."""

from collections.abc import Sequence

from conformance.core.claims import Bias, Claims
from conformance.models.model import ModelFamily


class RelevanceClaims(Claims, frozen=True, kw_only=True):
    MODELS = ("linear", "additive", "single_index")

    models: Sequence[ModelFamily] | None = None
    bias: Bias | None = None
