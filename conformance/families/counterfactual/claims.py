"""What a counterfactual explainer may claim. docs/families.md describes each claim."""

import math
from collections.abc import Sequence
from typing import Any, Literal, override

from conformance.core.claims import (
    DEFAULT_BIAS,
    DEFAULT_MAX_FEATURES,
    Claims,
    Count,
    Magnitude,
    MinFeatures,
)
from conformance.models.model import ModelFamily

Norm = Literal[0, 1, 2, "inf"]  # "inf" is a string because JSON has no infinity

_NORMS_BY_FLOAT: dict[float, Norm] = {0.0: 0, 1.0: 1, 2.0: 2, math.inf: "inf"}


class CounterfactualClaims(Claims, frozen=True, kw_only=True):
    MODELS = ("linear", "single_index", "tree_ensemble")

    models: Sequence[ModelFamily] | None = None
    min_features: MinFeatures | None = None
    max_features: Count = DEFAULT_MAX_FEATURES
    minimal: bool = False
    norm: Norm = 2
    resolution: Magnitude = 1e-6
    discrete: bool = False
    data: bool = False

    @property
    @override
    def allowed_bias(self) -> float:
        """Zero, because every law holds on each run and none judges a mean."""
        return 0.0

    @property
    @override
    def relative_inexactness(self) -> float:
        return DEFAULT_BIAS if self.sampled else 0.0

    @classmethod
    @override
    def normalize_claim(cls, name: str, value: Any) -> Any:
        value = super().normalize_claim(name, value)
        if name == "norm" and isinstance(value, float):
            return _NORMS_BY_FLOAT.get(value, value)
        return value

    @override
    def list_required_parameters(self) -> dict[str, str]:
        parameters: dict[str, str] = {}
        if self.discrete:
            parameters |= {"integers": "discrete=True", "categories": "discrete=True"}
        if self.data:
            parameters["data"] = "data=True"
        return parameters
