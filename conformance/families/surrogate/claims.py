"""What a surrogate explainer may claim. docs/families.md describes each claim."""

from collections.abc import Sequence
from typing import Literal

from conformance.core.claims import DEFAULT_MAX_FEATURES, Bias, Claims, Count, MinFeatures
from conformance.models.model import ModelFamily


class SurrogateClaims(Claims, frozen=True, kw_only=True):
    MODELS = ("linear", "additive", "polynomial", "single_index")

    models: Sequence[ModelFamily] | None = None
    min_features: MinFeatures | None = None
    max_features: Count = DEFAULT_MAX_FEATURES
    kernel: Literal["gaussian"] | None = None
    bias: Bias | None = None
    budget: str | None = None
